/// The two layouts of a torch file: a zip, and the legacy sequence of pickles and storages.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "codecs/pickle.h"
#include "formats/format.h"
#include "formats/torch/spec.h"

namespace tenfold::formats::torch {

namespace pickle = codecs::pickle;

/// A flat run of elements outside the pickle. A tensor is a view of one.
struct Storage {
  SourcePtr bytes;
  /// The element type: uint8 for an untyped storage, and null if the storage's class is unknown.
  const Type* type;
  /// Without its module, as in "FloatStorage".
  std::string_view class_name;
  bool big_endian;
};

/// A pickle, with the storages that it refers to.
struct Document {
  std::unique_ptr<const pickle::Pickle> pickle;
  /// Returns the storage that a persistent id names. Throws if the file lacks it.
  std::function<Storage(const pickle::Object& id)> storage;
};

/// Returns the zip's folder that holds data.pkl, with its slash, or "" if data.pkl is at the top.
/// Returns nullopt if there is no data.pkl.
std::optional<std::string> find_root(const codecs::zip::Reader& zip);

/// The layout since torch 1.6, which TorchScript archives also use.
class ZipContainer {
 public:
  /// `file` must be a zip that `find_root` accepts, and must outlive the container.
  explicit ZipContainer(const InputFile& file);

  /// Opens a member by its path from the root folder. Returns null if there is none.
  SourcePtr member(std::string_view name) const;
  /// Parses `name`.pkl, which must exist and whose storages are in the folder `name`. The container
  /// must outlive the result.
  Document document(const std::string& name);
  /// Returns checks for the CRCs that checking each tensor would miss: those of the pickles, and of
  /// storages that a tensor reads through a view with no checksum of its own.
  std::vector<Payload::Check> checks(const Archive& archive) const;

 private:
  const InputFile& file_;
  std::unordered_map<std::string_view, const codecs::zip::Entry*> entries_;
  bool big_endian_ = false;
  bool has_crcs_ = true;
  std::unordered_map<const codecs::zip::Entry*, SourcePtr> opened_;
};

/// Whether the file's first bytes are those of the layout before torch 1.6.
bool has_legacy_magic(std::string_view head);
/// Parses a file in that layout and locates its storages. Warns if bytes follow the last one.
Document read_legacy(const InputFile& file);

}  // namespace tenfold::formats::torch
