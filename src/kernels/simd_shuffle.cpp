// Byte swapping and matrix transposition. A swap is one table lookup for each vector. A transpose
// is cut into tiles that fit the cache, and each tile into squares of 16 bytes a side, which are
// transposed in registers by interleaving their rows; the edges go element by element. Highway
// compiles this file once for each instruction set; the part under `HWY_ONCE` picks the build.
#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_shuffle.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

void swap_any(std::byte* bytes, std::size_t size, unsigned width) {
  std::size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<std::uint8_t> tag;
  alignas(16) std::array<std::uint8_t, 16> order{};
  for (unsigned i = 0; i < order.size(); ++i)
    order.at(i) = static_cast<std::uint8_t>(i ^ (width - 1));
  const auto shuffle = hn::LoadDup128(tag, order.data());
  for (; done + hn::Lanes(tag) <= size; done += hn::Lanes(tag)) {
    auto* at = reinterpret_cast<std::uint8_t*>(bytes + done);
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(tag, at), shuffle), tag, at);
  }
#endif
  for (; done < size; done += width) std::reverse(bytes + done, bytes + done + width);
}

template <class T, class Byte>
HWY_INLINE Rows<Byte> from_element(Rows<Byte> matrix, std::size_t row, std::size_t column) {
  return {matrix.data + static_cast<std::ptrdiff_t>(row) * matrix.stride + column * sizeof(T),
          matrix.stride};
}

template <class T>
HWY_INLINE void transpose_elements(Rows<const std::byte> in, Rows<std::byte> out, std::size_t rows,
                                   std::size_t columns) {
  for (std::size_t column = 0; column < columns; ++column) {
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(from_element<T>(out, column, row).data, from_element<T>(in, row, column).data,
                  sizeof(T));
    }
  }
}

/// A square of 16 bytes a side.
template <class T>
HWY_INLINE void transpose_square(Rows<const std::byte> in, Rows<std::byte> out) {
  constexpr std::size_t side = 16 / sizeof(T);
#if HWY_TARGET == HWY_SCALAR
  transpose_elements<T>(in, out, side, side);
#else
  const hn::Full128<T> tag;
  const hn::Full128<std::uint8_t> bytes;
  std::array<hn::Vec<hn::Full128<T> >, side> rows{};
  for (std::size_t i = 0; i < side; ++i) {
    const auto* from = reinterpret_cast<const std::uint8_t*>(from_element<T>(in, i, 0).data);
    rows[i] = hn::BitCast(tag, hn::LoadU(bytes, from));
  }
  // Each perfect shuffle moves one bit of the row number into the column number.
  for (std::size_t round = 1; round < side; round *= 2) {
    const auto before = rows;
    for (std::size_t i = 0; i < side / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(tag, before[i], before[i + side / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(tag, before[i], before[i + side / 2]);
    }
  }
  for (std::size_t i = 0; i < side; ++i) {
    auto* to = reinterpret_cast<std::uint8_t*>(from_element<T>(out, i, 0).data);
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes, to);
  }
#endif
}

template <class T>
void transpose_tile(Rows<const std::byte> in, Rows<std::byte> out, std::size_t rows,
                    std::size_t columns) {
  constexpr std::size_t side = 16 / sizeof(T);
  for (std::size_t column = 0; column < columns; column += side) {
    for (std::size_t row = 0; row < rows; row += side) {
      const auto from = from_element<T>(in, row, column);
      const auto to = from_element<T>(out, column, row);
      if (row + side <= rows && column + side <= columns) {
        transpose_square<T>(from, to);
      } else {
        transpose_elements<T>(from, to, std::min(side, rows - row),
                              std::min(side, columns - column));
      }
    }
  }
}

/// Goes tile by tile, so that each cache line on either side is finished while it is near.
template <class T>
void transpose_as(Rows<const std::byte> in, Rows<std::byte> out, std::size_t rows,
                  std::size_t columns) {
  constexpr std::size_t tile = 64;
  for (std::size_t column = 0; column < columns; column += tile) {
    for (std::size_t row = 0; row < rows; row += tile) {
      transpose_tile<T>(from_element<T>(in, row, column), from_element<T>(out, column, row),
                        std::min(tile, rows - row), std::min(tile, columns - column));
    }
  }
}

void transpose_any(Rows<const std::byte> in, Rows<std::byte> out, std::size_t rows,
                   std::size_t columns, unsigned item_size) {
  const auto as = item_size == 1   ? transpose_as<std::uint8_t>
                  : item_size == 2 ? transpose_as<std::uint16_t>
                  : item_size == 4 ? transpose_as<std::uint32_t>
                                   : transpose_as<std::uint64_t>;
  as(in, out, rows, columns);
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(swap_any);
HWY_EXPORT(transpose_any);

void swap_bytes(std::byte* bytes, std::size_t size, unsigned width) {
  HWY_DYNAMIC_DISPATCH(swap_any)(bytes, size, width);
}

void transpose(Rows<const std::byte> in, Rows<std::byte> out, std::size_t rows, std::size_t columns,
               unsigned item_size) {
  HWY_DYNAMIC_DISPATCH(transpose_any)(in, out, rows, columns, item_size);
}

}  // namespace tenfold::kernels::simd
#endif
