/// What a format implements. A reader parses a header and describes tensors; a planner lays a file
/// out and says how to stream it. Neither opens files, casts values or starts threads.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/open.h>
#include <tenfold/save.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codecs/zip_reader.h"
#include "io/job.h"
#include "io/resolver.h"
#include "io/sink.h"

namespace tenfold::formats {

/// A file that is being opened.
class InputFile {
 public:
  /// `path` is empty for a file in memory.
  InputFile(SourcePtr source, const std::filesystem::path& path, const OpenOptions& options);

  const SourcePtr& source() const { return source_; }
  /// The first bytes: enough to tell any format by.
  std::span<const std::byte> head() const { return head_.bytes(); }
  /// The name for a tensor that has none.
  std::string stem() const { return name_.empty() ? "array" : name_.stem().native(); }
  /// Without its folder; empty for memory.
  const std::filesystem::path& name() const { return name_; }
  const io::Resolver& resolver() const { return resolver_; }
  const Limits& limits() const { return options_.limits; }

  /// Null unless the file is a zip. The directory is read once, for all the formats that ask.
  const codecs::zip::Reader* zip() const;

  /// Reads a header, once it is known to lie inside `source` and within the limit.
  /// `padding` zeros follow it, for a parser that reads ahead.
  Buffer read_header(const ByteSource& source, std::uint64_t offset, std::uint64_t size,
                     std::size_t padding = 0) const;
  /// Adds a tensor, within the limits on their rank and number.
  void add(Archive& archive, std::string name, Tensor tensor) const;
  /// Throws if holding so many elements in memory at open is out of proportion to the file.
  void require_holdable(std::uint64_t elements) const;
  /// For something that is left out.
  void warn(std::string_view message) const;

 private:
  SourcePtr source_;
  Buffer head_;
  std::filesystem::path name_;
  io::Resolver resolver_;
  const OpenOptions& options_;
  mutable std::optional<codecs::zip::Reader> zip_;
};

/// Replaces the placeholders in a header by the checksums of the tensors, once those are written.
/// The header's size stays the same.
using FillIn = std::function<void(std::string& header, io::Job& job)>;

/// Writes a header that holds metadata, and then calls `write_tensors`. If there is a `fill_in`,
/// the header is then written again with the checksums in it.
void write_with_header(io::Sink& sink, io::Job& job, std::string_view header, const FillIn& fill_in,
                       const std::function<void()>& write_tensors);

/// A file that is being saved.
struct OutputFile {
  /// Without its folder; empty for memory, where there can be no sidecars.
  std::filesystem::path name;
  /// `compress` is empty or one of the format's `compressions`.
  const SaveOptions& options;
  /// The files that `options.base` and `options.append` refer to, or null.
  SourcePtr base{};
  SourcePtr previous{};
  /// Empty unless the metadata has placeholders for checksums.
  FillIn fill_in{};
};

/// One file, laid out but not yet written. The archive outlives it.
struct FilePlan {
  struct TensorOffset {
    const Archive::Entry* entry;
    std::optional<std::uint64_t> offset{};
  };
  /// What the sidecars are called, which is not always what they will finally be called.
  using Names = std::span<const std::string>;

  std::optional<std::uint64_t> size{};
  std::vector<TensorOffset> tensors{};
  /// The bytes that `write` will stream.
  std::uint64_t work = 0;
  /// What has no place in the file, in words that follow "cannot hold".
  std::vector<std::string> losses{};
  /// Called after the sidecars are written, and perhaps more than once.
  std::function<void(io::Sink&, io::Job&, Names)> write{};
  /// The files beside it that it refers to, and the name of this one if it is such a file.
  std::vector<FilePlan> sidecars{};
  std::string name{};

  /// With that of the sidecars.
  std::uint64_t total_work() const;
};

/// Why a format cannot hold a tensor.
struct Objection {
  /// Follows "cannot hold". Tensors with the same objection are listed together.
  std::string what;
  /// An option that would help, besides leaving the tensor out.
  std::optional<Remedy> remedy{};
};

enum class Sharding : std::uint8_t {
  none,
  index_json,  ///< Each shard is an ordinary file, and an index lists them.
  own,         ///< The format's plan has the shards as sidecars.
  numbered,    ///< The same, but there is no root: the first shard leads to the others by their
               ///< names.
};

struct Format {
  std::string_view id;
  /// Lowercase, with the dot. The first is the usual one.
  std::vector<std::string_view> extensions;
  /// The files that stand for a whole model in its folder, best first.
  std::vector<std::string_view> model_names{};
  /// The methods that `SaveOptions::compress` may name; the first is the default.
  std::vector<std::string_view> compressions{};
  Sharding sharding = Sharding::none;
  /// Whether it takes `SaveOptions::external_data`; and `base` and `append`.
  bool has_external_data = false;
  bool can_extend = false;
  /// Whether the format has ties of its own, as torch has shared storages and HDF5 has hard links.
  bool holds_ties = false;
  /// Whether it nests tensors in a tree itself, and so needs no metadata for that.
  bool holds_tree = false;
  bool has_checksums = false;
  /// Whether its readers look at the types of metadata, so that "7" from a command line is a
  /// number.
  bool needs_typed_metadata = false;
  bool holds_metadata = false;
  bool holds_attributes = false;
  bool holds_nested = false;

  /// Goes by the content. The name counts only for a format that has no magic number.
  bool (*detect)(const InputFile& file);
  Archive (*read)(const InputFile& file);
  /// These two are null for a format that is only read. No tensor that is planned met an objection.
  std::optional<Objection> (*objection_to)(std::string_view name, const Tensor& tensor) = nullptr;
  FilePlan (*plan)(const Archive& archive, const OutputFile& file) = nullptr;
};

/// The objections that formats of plain arrays share: other layouts, and types that they lack.
Objection objection_to_type(const Tensor& tensor);

/// Text as it is and any other value as JSON, for formats that hold only strings.
std::vector<std::pair<std::string, std::string>> metadata_as_text(const Attributes& metadata,
                                                                  std::vector<std::string>& losses);

}  // namespace tenfold::formats
