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
#include "io/sink.h"
#include "stores/store.h"

namespace tenfold::formats {

/// Reads a file of any format but an index. A format that holds others opens its members with this.
using MemberReader =
    std::function<Archive(const stores::StoredFile& member, const OpenOptions& options)>;

/// What every reader is given: a folder, and the caller's limits and hooks. For a format that is a
/// folder, it is that one. For a format that is a file, it is the folder that the file is in.
class ReadContext {
 public:
  /// `label` starts each warning. `options` outlives the context.
  ReadContext(stores::StorePtr folder, std::string label, const OpenOptions& options,
              MemberReader read_member)
      : folder_(std::move(folder)),
        label_(std::move(label)),
        options_(options),
        read_member_(std::move(read_member)) {}

  /// The folder and the reader may both be kept, to open files when their bytes are first wanted.
  const stores::StorePtr& folder() const { return folder_; }
  const MemberReader& member_reader() const { return read_member_; }
  /// The path of the folder or the file, as messages give it.
  const std::string& label() const { return label_; }
  const OpenOptions& options() const { return options_; }
  const Limits& limits() const { return options_.limits; }

  /// The tensors of a file in the folder, whatever its format.
  Archive read_member(std::string_view name) const;
  /// Reads a header, once it is known to lie inside `source` and within the limit.
  /// `padding` zeros follow it, for a parser that reads ahead.
  Buffer read_header(const ByteSource& source, std::uint64_t offset, std::uint64_t size,
                     std::size_t padding = 0) const;
  /// Adds a tensor, within the limits on their rank and number.
  void add(Archive& archive, std::string name, Tensor tensor) const;
  /// Says that something is left out. That is an error if the caller asked for `strict`.
  void warn(std::string_view message) const;

 private:
  stores::StorePtr folder_;
  std::string label_;
  const OpenOptions& options_;
  MemberReader read_member_;
};

/// A file that is being opened.
class InputFile : public ReadContext {
 public:
  InputFile(const stores::StoredFile& file, const OpenOptions& options,
            MemberReader read_member = {});

  /// The whole file.
  const SourcePtr& source() const { return source_; }
  /// The first bytes: enough to tell any format by.
  std::span<const std::byte> head() const { return head_.bytes(); }
  /// The name for a tensor that has none.
  std::string stem() const { return name_.empty() ? "array" : name_.stem().native(); }
  /// Without its folder; empty for memory.
  const std::filesystem::path& name() const { return name_; }

  /// Null unless the file is a zip. The directory is read once, for all the formats that ask.
  const codecs::zip::Reader* zip() const;
  /// Null unless the file starts as a JSON object does. It too is parsed once.
  const Value* json() const;

  /// Throws if holding so many elements in memory at open is out of proportion to the file.
  void require_holdable(std::uint64_t elements) const;

 private:
  SourcePtr source_;
  Buffer head_;
  std::filesystem::path name_;
  mutable std::optional<codecs::zip::Reader> zip_;
  mutable std::optional<Value> json_;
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
  /// The names that a file must refer to its sidecars by. While an older model is being replaced,
  /// these are interim names.
  using Names = std::span<const std::string>;

  /// Unknown if it depends on compression.
  std::optional<std::uint64_t> size{};
  std::vector<TensorOffset> tensors{};
  /// The bytes that `write` will stream.
  std::uint64_t work = 0;
  /// What has no place in the file, in words that follow "cannot hold".
  std::vector<std::string> losses{};
  /// Called after the sidecars are written, and perhaps more than once.
  std::function<void(io::Sink&, io::Job&, Names)> write{};
  /// Further files that this one refers to, such as shards or external data. They have no sidecars
  /// of their own.
  std::vector<FilePlan> sidecars{};
  /// For a format that is a folder, its files, named from that folder. The one that it opens by is
  /// last. The folder itself then has no `write`, and the save adds up its `size` and `work`.
  std::vector<FilePlan> members{};
  /// The file's name, without its folder. A format may leave it empty for the name that it was
  /// given.
  std::string name{};

  /// The work of this file and its sidecars.
  std::uint64_t total_work() const;
};

/// Why a format cannot hold a tensor.
struct Objection {
  /// Follows "cannot hold". Tensors with the same objection are listed together.
  std::string what;
  /// An option that would help, besides leaving the tensor out.
  std::optional<Remedy> remedy{};
};

/// How a format splits a model into files.
enum class Sharding : std::uint8_t {
  none,
  /// Each shard is an ordinary file, and an index.json lists them.
  index_json,
  /// The format's own root file lists the shards, which are its plan's sidecars.
  own,
  /// There is no root. The first shard stands for the model, and the others are found by their
  /// names.
  numbered,
};

/// One row of the table in table.cpp.
struct Format {
  /// Empty for an index, which lists files of other formats, and whose archive takes their id.
  std::string_view id{};
  /// Lowercase, with the dot. The first is the usual one.
  std::vector<std::string_view> extensions{};
  /// The files that stand for a whole model in its folder, best first. For a format that is a
  /// folder, those that mark it.
  std::vector<std::string_view> model_names{};
  /// Shell patterns for other files that it reads, but that often hold no tensors. A folder opens
  /// by one only if it has no other model.
  std::vector<std::string_view> possible_names{};
  /// The methods that `SaveOptions::compress` may name; the first is the default.
  std::vector<std::string_view> compressions{};
  Sharding sharding = Sharding::none;
  /// Whether its programs name a model's tensors in a way of their own, not as its library does.
  bool has_own_names = false;
  /// Whether it takes `SaveOptions::external_data`.
  bool has_external_data = false;
  /// Whether it takes `SaveOptions::base` and `append`.
  bool can_extend = false;
  /// Whether the format has ties of its own, as torch has shared storages and HDF5 has hard links.
  bool holds_ties = false;
  /// Whether it nests tensors in a tree itself, and so needs no metadata for that.
  bool holds_tree = false;
  /// Whether it always has checksums of its own, and so needs none in its metadata.
  bool has_checksums = false;
  /// Whether its readers look at the types of metadata. A new key set to "7" is then a number.
  bool needs_typed_metadata = false;
  /// What else it has a place for: the file's metadata, a tensor's attributes, and nested tensors.
  bool holds_metadata = false;
  bool holds_attributes = false;
  bool holds_nested = false;

  /// For a format that is a file: whether this is one, and its tensors. `detect` goes by the
  /// content. The name counts only for a format that has no magic number.
  bool (*detect)(const InputFile& file) = nullptr;
  Archive (*read)(const InputFile& file) = nullptr;
  /// For a format that is a zip: whether this one is plainly as the format's library writes it. It
  /// is then not searched for a zipped folder, which is slow if it has many members.
  bool (*is_own_zip)(const codecs::zip::Reader& zip) = nullptr;
  /// `detect` and `read` for a format that is a folder. That may be local, on a server, or zipped.
  bool (*detect_folder)(const stores::Store& folder) = nullptr;
  Archive (*read_folder)(const ReadContext& context) = nullptr;

  /// Why the format cannot hold this tensor, or nothing if it can. Null for a format that is only
  /// read.
  std::optional<Objection> (*objection_to)(std::string_view name, const Tensor& tensor) = nullptr;
  /// Lays out a file. It may rely on `objection_to` having accepted every tensor.
  FilePlan (*plan)(const Archive& archive, const OutputFile& file) = nullptr;
  /// Whether the programs that run such a file need this tensor in float32, whatever type the
  /// others get. Null if they take any.
  bool (*needs_float32)(const Attributes& metadata, const Archive::Entry& entry) = nullptr;
  /// Makes the keys that say which types the tensors have true to them. Null if it has no such
  /// keys.
  void (*describe_types)(Archive& archive) = nullptr;
};

/// The objections that formats of plain arrays share: other layouts, and types that they lack.
Objection objection_to_type(const Tensor& tensor);

/// Text as it is and any other value as JSON, for formats that hold only strings.
std::vector<std::pair<std::string, std::string>> metadata_as_text(const Attributes& metadata,
                                                                  std::vector<std::string>& losses);

}  // namespace tenfold::formats
