/// Tied tensors are one tensor under several names, such as a model's embedding and its output
/// layer: an edit to one must reach the other. Equal values alone never make a tie.
///
/// Most ties show in the tensors themselves, which are then the same storage. A format such as
/// safetensors stores each name separately, so its file can only record the tie. Another program
/// may have changed one of the tensors since, so a recorded tie holds only while the bytes are
/// equal.
#pragma once

#include <tenfold/archive.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tenfold {

/// Names with the same number are tied.
using Ties = std::map<std::string, std::size_t, std::less<>>;

/// Adds ties under numbers that are not yet in use.
void add_ties(Ties& ties, const Ties& more);

/// What to do about ties that are only recorded.
enum class RecordedTies : std::uint8_t {
  ignore,
  trust,   ///< For writing the record again, which reads no data.
  verify,  ///< Compares the tensors' bytes.
};

struct Tie {
  /// The position of the first tensor that this one is tied to, or its own.
  std::size_t first;
  /// Whether an earlier tensor is the same stored bytes, tied or not.
  bool overlaps = false;
};

/// One for each tensor, in order. Strings, nested tensors and empty ones are never tied.
std::vector<Tie> find_ties(const Archive& archive, RecordedTies recorded);

/// Every tie, by name. Those that are recorded are trusted.
Ties all_ties(const Archive& archive);

}  // namespace tenfold
