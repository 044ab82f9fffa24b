#include "kernels/planes.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace tenfold::kernels {
namespace {

/// `Size` is the element size, or 0 to take the argument. Compilers vectorise the known sizes,
/// which are too narrow for the tiles of the general transpose.
template <bool Undo, std::size_t Size>
void move_planes(const std::byte* __restrict in, std::byte* __restrict out, std::size_t count,
                 std::size_t item_size) {
  const std::size_t size = Size != 0 ? Size : item_size;
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t plane = 0; plane < size; ++plane) {
      const std::size_t plain = i * size + plane;
      const std::size_t shuffled = plane * count + i;
      out[Undo ? plain : shuffled] = in[Undo ? shuffled : plain];
    }
  }
}

template <bool Undo>
void reorder(std::span<const std::byte> in, std::span<std::byte> out, std::size_t item_size) {
  const auto move = item_size == 2   ? move_planes<Undo, 2>
                    : item_size == 4 ? move_planes<Undo, 4>
                    : item_size == 8 ? move_planes<Undo, 8>
                                     : move_planes<Undo, 0>;
  const std::size_t count = in.size() / item_size;
  move(in.data(), out.data(), count, item_size);
  std::ranges::copy(in.subspan(count * item_size), out.subspan(count * item_size).begin());
}

template <class Word, int rotation>
void split_words(const std::byte* __restrict in, std::span<std::byte* const> planes,
                 std::size_t count) {
  for (std::size_t plane = 0; plane < sizeof(Word); ++plane) {
    std::byte* __restrict out = planes[plane];
    for (std::size_t i = 0; i < count; ++i) {
      Word word = 0;
      std::memcpy(&word, in + i * sizeof(Word), sizeof(Word));
      out[i] = static_cast<std::byte>(
          static_cast<Word>(word << rotation | word >> (8 * sizeof(Word) - 1) * rotation) >>
          8 * plane);
    }
  }
}

template <class Word, int rotation>
void join_words(std::span<const std::byte* const> given, std::byte* __restrict out,
                std::size_t count) {
  std::array<const std::byte*, sizeof(Word)> planes{};
  std::ranges::copy(given, planes.begin());
  for (std::size_t i = 0; i < count; ++i) {
    Word word = 0;
    for (std::size_t plane = 0; plane < sizeof(Word); ++plane)
      word |= static_cast<Word>(static_cast<Word>(planes[plane][i]) << 8 * plane);
    word = static_cast<Word>(word >> rotation | word << (8 * sizeof(Word) - 1) * rotation);
    std::memcpy(out + i * sizeof(Word), &word, sizeof(Word));
  }
}

}  // namespace

void unshuffle_bits(std::span<const std::byte> in, std::span<std::byte> out,
                    std::size_t item_size) {
  const std::size_t plane_size = in.size() / item_size / 8;
  for (std::size_t byte = 0; byte < item_size; ++byte) {
    const std::byte* const planes = in.data() + byte * 8 * plane_size;
    for (std::size_t group = 0; group < plane_size; ++group) {
      // Eight planes by eight elements are a square of bits, which is transposed in three swaps.
      std::uint64_t square = 0;
      for (std::size_t bit = 0; bit < 8; ++bit)
        square |= static_cast<std::uint64_t>(planes[bit * plane_size + group]) << 8 * bit;
      const auto swap = [&](unsigned distance, std::uint64_t mask) {
        const std::uint64_t different = (square ^ square >> distance) & mask;
        square ^= different | different << distance;
      };
      swap(7, 0x00aa00aa00aa00aa);
      swap(14, 0x0000cccc0000cccc);
      swap(28, 0x00000000f0f0f0f0);
      for (std::size_t element = 0; element < 8; ++element)
        out[(8 * group + element) * item_size + byte] =
            static_cast<std::byte>(square >> 8 * element);
    }
  }
}

void split_planes(std::span<const std::byte> elements, std::span<std::byte* const> planes,
                  bool rotate) {
  static constexpr std::array loops{split_words<std::uint8_t, 0>,  split_words<std::uint8_t, 1>,
                                    split_words<std::uint16_t, 0>, split_words<std::uint16_t, 1>,
                                    split_words<std::uint32_t, 0>, split_words<std::uint32_t, 1>};
  loops.at(planes.size() / 2 * 2 + (rotate ? 1 : 0))(elements.data(), planes,
                                                     elements.size() / planes.size());
}

void join_planes(std::span<const std::byte* const> planes, std::span<std::byte> elements,
                 bool rotate) {
  static constexpr std::array loops{join_words<std::uint8_t, 0>,  join_words<std::uint8_t, 1>,
                                    join_words<std::uint16_t, 0>, join_words<std::uint16_t, 1>,
                                    join_words<std::uint32_t, 0>, join_words<std::uint32_t, 1>};
  loops.at(planes.size() / 2 * 2 + (rotate ? 1 : 0))(planes, elements.data(),
                                                     elements.size() / planes.size());
}

void shuffle(std::span<const std::byte> in, std::span<std::byte> out, std::size_t item_size) {
  reorder<false>(in, out, item_size);
}

void unshuffle(std::span<const std::byte> in, std::span<std::byte> out, std::size_t item_size) {
  reorder<true>(in, out, item_size);
}

}  // namespace tenfold::kernels
