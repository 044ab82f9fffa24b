/// The layouts in which a pickle names its storages by tuples: a zip or its unzipped folder, and
/// the legacy sequence of pickles and storages.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/format.h"
#include "formats/torch/storage.h"
#include "io/memory.h"

namespace tenfold::formats::torch {

/// Returns the zip's folder that holds `member`, with its slash, or "" if that is at the top.
/// Returns nullopt if there is no such member.
std::optional<std::string> find_root(const codecs::zip::Reader& zip, std::string_view member);

/// The layout since torch 1.6, which TorchScript archives and exported programs also use.
class Container {
 public:
  /// The members below `root` in a zip. For a file that is no zip, they are the files beside it.
  /// `file` must outlive the container.
  Container(const InputFile& file, const std::string& root);

  /// Opens a member by its path from the root folder. Returns null if there is none.
  SourcePtr member(const std::string& name) const;
  /// The same for a member that tensors are read from. Each is opened once.
  SourcePtr data(const std::string& name);
  bool is_big_endian() const { return big_endian_; }

  /// Pairs a pickle with the storages in the folder `name`. The container must outlive the result.
  Document document(std::unique_ptr<const pickle::Pickle> pickle, const std::string& name);
  /// The same for `name`.pkl, which must exist.
  Document document(const std::string& name);
  /// Returns checks for the CRCs that checking each tensor would miss: those of the pickles, and of
  /// storages that a tensor reads through a view with no checksum of its own.
  std::vector<Payload::Check> checks(const Archive& archive) const;

 private:
  SourcePtr open_entry(std::size_t position) const;

  const InputFile& file_;
  io::Arena arena_;
  /// Each member's position in the zip's directory.
  std::pmr::unordered_map<std::string_view, std::size_t> positions_{&arena_};
  bool big_endian_ = false;
  bool has_crcs_ = true;
  /// What `data` has opened: a zip's members by position, or else files by name.
  std::vector<SourcePtr> opened_members_;
  std::map<std::string, SourcePtr> opened_files_;
};

/// Whether the file's first bytes are those of the layout before torch 1.6.
bool has_legacy_magic(std::string_view head);
/// Parses bytes in that layout and locates their storages. Warns if bytes follow the last one.
Document read_legacy(const SourcePtr& source, const ReadContext& context);

}  // namespace tenfold::formats::torch
