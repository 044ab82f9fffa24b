// Checks that boxes cover an array exactly once, without comparing every pair of them. The element
// counts must add up, and so must randomised fingerprints of the boxes, which catch an overlap that
// is balanced by a gap.
#include "transforms/tiling.h"

#include <map>
#include <random>
#include <vector>

#include "core/checked.h"
#include "core/shape.h"

namespace tenfold::transforms {
namespace {

/// Gives each coordinate on each axis a random number, and a box the product of the differences
/// between those of its ends, modulo a prime. These add up as boxes do, so two sets of boxes that
/// cover the elements differently have the same sum only by a chance of one in 2^61 for each axis.
class Fingerprints {
 public:
  static constexpr std::uint64_t prime = (std::uint64_t{1} << 61) - 1;

  explicit Fingerprints(std::size_t rank) : numbers_(rank) {}

  std::uint64_t of(const Shape& start, const Shape& shape) {
    __uint128_t product = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::uint64_t low = number(axis, start[axis]);
      product = product * (prime + number(axis, start[axis] + shape[axis]) - low) % prime;
    }
    return static_cast<std::uint64_t>(product);
  }

 private:
  std::uint64_t number(std::size_t axis, std::uint64_t coordinate) {
    return numbers_[axis].try_emplace(coordinate, random_() % prime).first->second;
  }

  /// Seeded at random, since a file could be crafted to pass with any fixed seed.
  std::mt19937_64 random_{std::random_device()()};
  std::vector<std::map<std::uint64_t, std::uint64_t>> numbers_;
};

bool lies_inside(const Piece& piece, const Shape& shape) {
  if (piece.start.size() != shape.size() || piece.shape.size() != shape.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (piece.shape[axis] == 0 || !fits(piece.start[axis], piece.shape[axis], shape[axis]))
      return false;
  }
  return true;
}

}  // namespace

void check_tiling(const Shape& shape, std::span<const Piece> pieces) {
  const std::uint64_t total = element_count(shape);
  std::uint64_t count = 0;
  for (const Piece& piece : pieces) {
    if (!lies_inside(piece, shape)) {
      fail(ErrorKind::invalid_argument,
           "the piece of shape {} at {} is empty or not inside the shape {}",
           to_string(piece.shape), to_string(piece.start), to_string(shape));
    }
    count = checked_add(count, element_count(piece.shape));
  }
  if (count != total) {
    fail(ErrorKind::invalid_argument, "its pieces have {} elements, but the shape {} has {}", count,
         to_string(shape), total);
  }
  if (pieces.size() < 2) return;

  Fingerprints fingerprints(shape.size());
  std::uint64_t sum = 0;
  for (const Piece& piece : pieces)
    sum = (sum + fingerprints.of(piece.start, piece.shape)) % Fingerprints::prime;
  if (sum != fingerprints.of(Shape(shape.size()), shape))
    fail(ErrorKind::invalid_argument, "its pieces overlap, and leave a gap");
}

std::optional<Piece> box_of(const Strided& strided, const Shape& shape, std::uint64_t item_size) {
  if (strided.item_size != item_size || strided.offset % item_size != 0) return std::nullopt;
  const Strides strides = row_major_strides(shape, item_size);
  Piece box{{}, Shape(shape.size(), 1)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    box.start.push_back(strided.offset / static_cast<std::uint64_t>(strides[axis]) % shape[axis]);
  std::size_t axis = 0;
  for (std::size_t i = 0; i < strided.shape.size(); ++i) {
    if (strided.shape[i] == 1) continue;
    while (axis < shape.size() && strides[axis] != strided.strides[i]) ++axis;
    if (axis == shape.size() || !fits(box.start[axis], strided.shape[i], shape[axis]))
      return std::nullopt;
    box.shape[axis++] = strided.shape[i];
  }
  return box;
}

}  // namespace tenfold::transforms
