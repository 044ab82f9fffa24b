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
  const std::string& stem() const { return stem_; }
  const io::Resolver& resolver() const { return resolver_; }
  const Limits& limits() const { return options_.limits; }

  /// Null unless the file is a zip. The directory is read once, for all the formats that ask.
  const codecs::zip::Reader* zip() const;

  /// Reads a header, once it is known to lie inside `source` and within the limit.
  Buffer read_header(const ByteSource& source, std::uint64_t offset, std::uint64_t size) const;
  /// Adds a tensor, within the limits on their rank and number.
  void add(Archive& archive, std::string name, Tensor tensor) const;
  void warn(std::string_view message) const;

 private:
  SourcePtr source_;
  Buffer head_;
  std::string stem_;
  io::Resolver resolver_;
  const OpenOptions& options_;
  mutable std::optional<codecs::zip::Reader> zip_;
};

/// One file, laid out but not yet written.
struct FilePlan {
  std::optional<std::uint64_t> size{};
  /// Where each tensor starts, in the archive's order.
  std::vector<std::optional<std::uint64_t>> offsets{};
  /// The bytes that `write` will stream.
  std::uint64_t work = 0;
  /// What has no place in the file, in words that follow "cannot hold".
  std::vector<std::string> losses{};
  /// The archive outlives it.
  std::function<void(io::Sink&, io::Job&)> write{};
};

/// Why a format cannot hold a tensor.
struct Objection {
  /// Follows "cannot hold". Tensors with the same objection are listed together.
  std::string what;
  /// A flag that would help, besides --exclude.
  std::string remedy{};
};

struct Format {
  std::string_view id;
  /// Lowercase, with the dot. The first is the usual one.
  std::vector<std::string_view> extensions;
  /// The files that stand for a whole model in its folder, best first.
  std::vector<std::string_view> model_names{};
  /// The methods that `SaveOptions::compress` may name; the first is the default.
  std::vector<std::string_view> compressions{};
  /// Whether large models are split into files that an index.json lists.
  bool has_index = false;
  bool holds_metadata = false;
  bool holds_attributes = false;

  /// Looks at the content alone.
  bool (*detect)(const InputFile& file);
  Archive (*read)(const InputFile& file);
  std::optional<Objection> (*object)(std::string_view name, const Tensor& tensor);
  /// No tensor met an objection, and `options.compress` is empty or one of `compressions`.
  FilePlan (*plan)(const Archive& archive, const SaveOptions& options);
};

/// The objections that formats of plain arrays share: other layouts, and types that they lack.
Objection object_to_type(const Tensor& tensor);

}  // namespace tenfold::formats
