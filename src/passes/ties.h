#pragma once

#include <tenfold/archive.h>

#include <optional>
#include <string_view>
#include <vector>

namespace tenfold::passes {

/// The archive with just those tensors tied that a model would edit as one; nothing if that is so
/// already. A checkpoint's tree says which they are. Failing that, of the equal tensors that a
/// format has merged, the constant ones are taken to be equal by chance.
std::optional<Archive> with_true_ties(const Archive& archive);

/// For each dense tensor, the position of the first that it is tied to, if that is an earlier one.
/// `overlaps` says that an earlier one has the same bytes, perhaps under another type or shape.
struct Tie {
  std::optional<std::size_t> to{};
  bool overlaps = false;
};
std::vector<Tie> find_ties(const Archive& archive, std::string_view action);

/// Its text is a JSON object from each name that is tied to the first name of its tie.
constexpr std::string_view ties_key = "tenfold.ties/1";

/// For a format that merges equal tensors. Where the source knows its ties, and `with_true_ties`
/// would guess them wrongly, they go in the metadata.
void record_ties(Archive& archive);

}  // namespace tenfold::passes
