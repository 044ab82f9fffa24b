#include "formats/hdf5/checksums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tenfold::formats::hdf5 {

std::uint32_t lookup3(std::span<const std::byte> bytes) {
  std::uint32_t a = 0xdeadbeef + static_cast<std::uint32_t>(bytes.size());
  std::uint32_t b = a;
  std::uint32_t c = a;
  if (bytes.empty()) return c;

  std::array<std::uint32_t, 3> words{};
  const auto absorb = [&](std::size_t size) {
    words = {};
    std::memcpy(words.data(), bytes.data(), size);
    bytes = bytes.subspan(size);
    a += words[0];
    b += words[1];
    c += words[2];
  };
  const auto mix = [](std::uint32_t& x, std::uint32_t y, std::uint32_t& z, int turn) {
    x = (x - z) ^ std::rotl(z, turn);
    z += y;
  };
  const auto finish = [](std::uint32_t& x, std::uint32_t y, int turn) {
    x = (x ^ y) - std::rotl(y, turn);
  };

  while (bytes.size() > sizeof(words)) {
    absorb(sizeof(words));
    mix(a, b, c, 4);
    mix(b, c, a, 6);
    mix(c, a, b, 8);
    mix(a, b, c, 16);
    mix(b, c, a, 19);
    mix(c, a, b, 4);
  }
  absorb(bytes.size());
  finish(c, b, 14);
  finish(a, c, 11);
  finish(b, a, 25);
  finish(c, b, 16);
  finish(a, c, 4);
  finish(b, a, 14);
  finish(c, b, 24);
  return c;
}

std::uint32_t fletcher32(std::span<const std::byte> bytes) {
  // Ones' complement arithmetic: a nonzero multiple of 0xffff reduces to 0xffff, not to zero.
  const auto reduce = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; };
  constexpr std::size_t longest_run = 1 << 20;  // Its sums fit in 64 bits.
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  while (!bytes.empty()) {
    const auto run = bytes.first(std::min(bytes.size(), longest_run));
    bytes = bytes.subspan(run.size());
    for (std::size_t i = 0; i < run.size(); i += 2) {
      low += std::to_integer<std::uint64_t>(run[i]) << 8;
      if (i + 1 < run.size()) low += std::to_integer<std::uint64_t>(run[i + 1]);
      high += low;
    }
    low = reduce(low);
    high = reduce(high);
  }
  return static_cast<std::uint32_t>(high << 16 | low);
}

}  // namespace tenfold::formats::hdf5
