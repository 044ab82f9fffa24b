#include "kernels/integers.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace tenfold::kernels {
namespace {

/// Calls `body` with a zero of the unsigned type that an element is stored in.
template <class Body>
auto with_storage(DType dtype, Body body) {
  const unsigned size = item_size(dtype);
  if (size == 1) return body(std::uint8_t{});
  if (size == 2) return body(std::uint16_t{});
  if (size == 4) return body(std::uint32_t{});
  return body(std::uint64_t{});
}

}  // namespace

void load_integers(DType from, const std::byte* in, std::span<Integer> out) {
  const Category category = info(from).category;
  const unsigned spare = 64 - bit_width(from);
  with_storage(from, [&](auto stored) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      std::memcpy(&stored, in + i * sizeof(stored), sizeof(stored));
      const std::uint64_t top = std::uint64_t{stored} << spare;
      out[i] = category == Category::signed_integer
                   ? Integer{static_cast<std::int64_t>(top) >> spare}
               : category == Category::boolean ? Integer{top != 0}
                                               : Integer{top >> spare};
    }
  });
}

std::optional<std::size_t> store_integers(std::span<const Integer> in, DType to, std::byte* out,
                                          bool saturate) {
  const Integer span = Integer{1} << (to == DType::bool_ ? 1 : bit_width(to));
  const Integer low = info(to).category == Category::signed_integer ? -span / 2 : 0;
  const Integer high = low + span - 1;
  return with_storage(to, [&](auto stored) -> std::optional<std::size_t> {
    for (std::size_t i = 0; i < in.size(); ++i) {
      const Integer value = std::clamp(in[i], low, high);
      if (value != in[i] && !saturate) return i;
      stored = static_cast<decltype(stored)>(value & (span - 1));
      std::memcpy(out + i * sizeof(stored), &stored, sizeof(stored));
    }
    return std::nullopt;
  });
}

}  // namespace tenfold::kernels
