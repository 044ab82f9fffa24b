// Eight elements fill exactly `bits` bytes, and are moved within one word in three halving steps.
#include "kernels/bit_packing.h"

#include <cstdint>
#include <cstring>

namespace tenfold::kernels {
namespace {

/// The low `count` bits of each field of `width` bits.
constexpr std::uint64_t low_bits_of_each(unsigned count, unsigned width) {
  std::uint64_t mask = 0;
  for (unsigned at = 0; at < 64; at += width) mask |= ((std::uint64_t{1} << count) - 1) << at;
  return mask;
}

template <unsigned Bits, unsigned Group = 4>
std::uint64_t spread(std::uint64_t word) {
  constexpr std::uint64_t low = low_bits_of_each(Group * Bits, Group * 16);
  word = (word & low) | (word >> Group * Bits & low) << Group * 8;
  if constexpr (Group > 1) word = spread<Bits, Group / 2>(word);
  return word;
}

template <unsigned Bits, unsigned Group = 1>
std::uint64_t gather(std::uint64_t word) {
  constexpr std::uint64_t low = low_bits_of_each(Group * Bits, Group * 16);
  word = (word & low) | (word >> Group * 8 & low) << Group * Bits;
  if constexpr (Group < 4) word = gather<Bits, Group * 2>(word);
  return word;
}

/// Turns each `In` bytes into `Out` bytes. The last group of either may be short.
template <std::size_t In, std::size_t Out, std::uint64_t (*Move)(std::uint64_t)>
void move_groups(std::span<const std::byte> in, std::span<std::byte> out) {
  const auto move = [&](std::size_t in_size, std::size_t out_size) {
    std::uint64_t word = 0;
    std::memcpy(&word, in.data(), in_size);
    word = Move(word);
    std::memcpy(out.data(), &word, out_size);
    in = in.subspan(in_size);
    out = out.subspan(out_size);
  };
  while (in.size() >= In && out.size() >= Out) move(In, Out);
  if (!out.empty()) move(in.size() < In ? in.size() : In, out.size());
}

}  // namespace

void unpack_bits(std::span<const std::byte> packed, std::span<std::byte> elements, unsigned bits) {
  if (bits == 2) move_groups<2, 8, spread<2>>(packed, elements);
  if (bits == 4) move_groups<4, 8, spread<4>>(packed, elements);
  if (bits == 6) move_groups<6, 8, spread<6>>(packed, elements);
}

void pack_bits(std::span<const std::byte> elements, std::span<std::byte> packed, unsigned bits) {
  if (bits == 2) move_groups<8, 2, gather<2>>(elements, packed);
  if (bits == 4) move_groups<8, 4, gather<4>>(elements, packed);
  if (bits == 6) move_groups<8, 6, gather<6>>(elements, packed);
}

}  // namespace tenfold::kernels
