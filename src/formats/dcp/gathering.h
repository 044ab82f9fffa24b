/// Collecting each tensor's slices from the ranks' files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/format.h"
#include "transforms/tiling.h"

namespace tenfold::formats::dcp {

class Gathering {
 public:
  /// Notes a tensor, which must agree with what earlier ranks said of it. Without a `shape`, it is
  /// as large as its slices make it.
  void declare(const std::string& name, const std::optional<Shape>& shape);
  /// Adds a slice of a tensor that was declared. One that is empty, or a replica, adds only its
  /// type.
  void add(const std::string& name, DType dtype, transforms::Piece piece);
  /// The same for a slice that is a tensor of a file.
  void add(const std::string& name, const Shape& start, const Tensor& slice);
  /// For a tensor that every rank has whole. The first is kept, with a warning if the second
  /// differs.
  void add_copy(const std::string& name, const Tensor& tensor);

  /// The whole tensors, in the order in which they came. Throws for a gap or an overlap.
  Archive finish(const ReadContext& context) &&;

 private:
  struct Gathered {
    std::optional<Shape> shape;
    std::optional<DType> dtype{};
    /// The furthest that any slice reaches on each axis.
    Shape reach{};
    std::map<std::pair<Shape, Shape>, SourcePtr> pieces{};
    std::optional<Tensor> copy{};
    bool was_compared = false;
  };

  std::vector<std::string> order_;
  std::vector<std::string> unlike_copies_;
  std::map<std::string, Gathered> tensors_;
};

/// Throws, naming the first that is missing, unless the ranks run from 0 without a gap, and there
/// are at least `least` of them.
void require_all_ranks(const std::set<std::uint64_t>& ranks, std::uint64_t least);

/// Takes the digits that `text` starts with off it. Nothing if there are none, or over nine.
std::optional<std::uint64_t> take_number(std::string_view& text);

}  // namespace tenfold::formats::dcp
