#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace tenfold::kernels {

/// Looks up the values of codes of up to eight bits. Code `k` is at bit `k * bits` of little-endian
/// bytes, and may cross from one into the next.
class CodeBook {
 public:
  /// `values` has one for each code. With `high_first`, the first of two 4-bit codes is a byte's
  /// high half.
  CodeBook(std::span<const float> values, unsigned bits, bool high_first);

  /// Fills `out` from the first codes of `codes`.
  void look_up(const std::byte* codes, std::span<float> out) const;

 private:
  std::span<const float> values_;
  unsigned bits_;
  /// For 4-bit codes, the two values of each byte.
  std::array<std::array<float, 2>, 256> pairs_{};
};

}  // namespace tenfold::kernels
