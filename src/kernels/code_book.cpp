#include "kernels/code_book.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace tenfold::kernels {

CodeBook::CodeBook(std::span<const float> values, unsigned bits, bool high_first)
    : values_(values), bits_(bits) {
  for (std::size_t byte = 0; bits == 4 && byte < pairs_.size(); ++byte) {
    pairs_[byte] = {values[byte & 15], values[byte >> 4]};
    if (high_first) std::ranges::reverse(pairs_[byte]);
  }
}

void CodeBook::look_up(const std::byte* codes, std::span<float> out) const {
  float* const to = out.data();
  const std::size_t count = out.size();
  if (bits_ == 4) {
    const auto pair = [&](std::size_t i) {
      return pairs_[static_cast<std::size_t>(codes[i])].data();
    };
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count / 2; ++i) std::memcpy(to + 2 * i, pair(i), 2 * sizeof(float));
    if (count % 2 != 0) to[count - 1] = *pair(count / 2);
    return;
  }
  // Eight codes fill whole bytes, whatever their width.
  const std::uint64_t mask = (1U << bits_) - 1;
  for (std::size_t first = 0; first < count; first += 8, codes += bits_) {
    const std::size_t here = std::min<std::size_t>(8, count - first);
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < (here * bits_ + 7) / 8; ++i)
      word |= static_cast<std::uint64_t>(codes[i]) << 8 * i;
    for (std::size_t i = 0; i < here; ++i, word >>= bits_) to[first + i] = values_[word & mask];
  }
}

}  // namespace tenfold::kernels
