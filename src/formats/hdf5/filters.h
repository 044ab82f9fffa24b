/// The filters that a chunk passed through when it was written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// One filter of a pipeline, as the file describes it.
struct Filter {
  std::uint64_t id = 0;
  /// Empty if the file gives none.
  std::string name{};
  /// Its parameters, as 32-bit fields.
  Buffer values{};
};

/// Throws that a chunk is not what the filter writes.
[[noreturn]] void reject_chunk(std::string_view filter);

/// A dataset's filters, in the order in which they were applied.
class Pipeline {
 public:
  Pipeline() = default;
  /// Parses a filter pipeline message.
  explicit Pipeline(Fields message);

  bool empty() const { return filters_.empty(); }
  /// Whether one of the filters is fletcher32.
  bool has_checksum() const;
  /// Returns an error message that names the first filter Tenfold lacks, or nullopt if it has all.
  std::optional<std::string> obstacle() const;

  /// Decodes a stored chunk, and rejects it unless that gives `size` bytes. Bit `i` of `skipped`
  /// says that filter `i` was not applied. Call it only if there is no `obstacle`.
  Buffer undo(Buffer stored, std::uint32_t skipped, std::uint64_t size) const;

 private:
  std::vector<Filter> filters_;
};

}  // namespace tenfold::formats::hdf5
