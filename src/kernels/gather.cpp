// Copies strided elements in the fastest of three ways. If the input is contiguous along the last
// axis, each row is one `memcpy`. If it is contiguous along another axis and the elements have 1,
// 2, 4 or 8 bytes, those two axes go through the SIMD transpose. Otherwise the elements are copied
// one by one.
#include "kernels/gather.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "kernels/simd.h"

namespace tenfold::kernels {
namespace {

template <class Body>
void for_each_position(const std::byte* in, std::byte* out, std::span<const Axis> axes,
                       const Body& body) {
  if (axes.empty()) {
    body(in, out);
    return;
  }
  const Axis axis = axes.front();
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(axis.length); ++i) {
    for_each_position(in + i * axis.in_stride, out + i * axis.out_stride, axes.subspan(1), body);
  }
}

/// `Size` is the element size, or 0 to take it from the axis.
template <std::size_t Size>
void copy_row(const std::byte* in, std::byte* out, Axis row) {
  const std::size_t size = Size != 0 ? Size : static_cast<std::size_t>(row.out_stride);
  for (std::size_t i = 0; i < row.length; ++i) {
    std::memcpy(out + i * size, in + static_cast<std::int64_t>(i) * row.in_stride, size);
  }
}

}  // namespace

void gather(const std::byte* in, std::byte* out, std::vector<Axis> axes, std::size_t item_size) {
  const auto item = static_cast<std::int64_t>(item_size);
  const Axis row = axes.back();
  axes.pop_back();
  if (row.in_stride == item) {
    for_each_position(in, out, axes,
                      [&](auto* from, auto* to) { std::memcpy(to, from, row.length * item_size); });
    return;
  }
  const auto contiguous = std::ranges::find(axes, item, &Axis::in_stride);
  if (contiguous != axes.end() && item_size <= 8 && std::has_single_bit(item_size)) {
    const Axis column = *contiguous;
    axes.erase(contiguous);
    for_each_position(in, out, axes, [&](auto* from, auto* to) {
      simd::transpose({from, row.in_stride}, {to, column.out_stride}, row.length, column.length,
                      static_cast<unsigned>(item_size));
    });
    return;
  }
  const auto copy = item == 1   ? copy_row<1>
                    : item == 2 ? copy_row<2>
                    : item == 4 ? copy_row<4>
                    : item == 8 ? copy_row<8>
                                : copy_row<0>;
  for_each_position(in, out, axes, [&](auto* from, auto* to) { copy(from, to, row); });
}

}  // namespace tenfold::kernels
