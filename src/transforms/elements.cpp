#include "transforms/elements.h"

#include <array>
#include <cstring>

#include "core/checked.h"
#include "core/dtype.h"
#include "io/transform.h"
#include "kernels/bit_packing.h"
#include "kernels/simd.h"

namespace tenfold::transforms {
namespace {

/// Reads the inner bytes, then edits them where they lie.
template <class Edit>
class Edited final : public io::Transform {
 public:
  Edited(const SourcePtr& inner, io::Operation operation, unsigned block_size, Edit edit)
      : Transform({inner}, std::move(operation), inner->size(), block_size), edit_(edit) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
    edit_(out, offset + out.size() == size());
  }

  Edit edit_;
};

template <class Edit>
SourcePtr edited(const SourcePtr& inner, io::Operation operation, unsigned block_size, Edit edit) {
  return std::make_shared<Edited<Edit>>(inner, std::move(operation), block_size, edit);
}

// Eight elements of `bits` bits fill `bits` bytes, so that is the block on either side.

class Unpacked final : public io::Transform {
 public:
  Unpacked(SourcePtr inner, unsigned bits, std::uint64_t count)
      : Transform({std::move(inner)}, io::Operation("unpack", bits), count, 8), bits_(bits) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const Buffer packed = io::fetch(*inner(), offset / 8 * bits_, ceil_div(out.size() * bits_, 8));
    kernels::unpack_bits(packed.bytes(), out, bits_);
  }

  unsigned bits_;
};

class Packed final : public io::Transform {
 public:
  Packed(const SourcePtr& inner, DType dtype)
      : Transform({inner}, io::Operation("pack", bit_width(dtype)),
                  packed_size(dtype, inner->size()), bit_width(dtype)),
        bits_(bit_width(dtype)) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::uint64_t first = offset / bits_ * 8;
    const std::uint64_t count = std::min(ceil_div(out.size(), bits_) * 8, inner()->size() - first);
    kernels::pack_bits(io::fetch(*inner(), first, count).bytes(), out, bits_);
  }

  unsigned bits_;
};

}  // namespace

SourcePtr swap_bytes(SourcePtr source, unsigned width) {
  if (width <= 1) return source;
  return edited(source, io::Operation("swap bytes", width), width,
                [width](std::span<std::byte> bytes, bool) {
                  kernels::simd::swap_bytes(bytes.data(), bytes.size(), width);
                });
}

SourcePtr negate(SourcePtr source, DType dtype, bool real, bool imaginary) {
  if (!real && !(imaginary && is_complex(dtype))) return source;
  const unsigned size = item_size(component_type(dtype));
  const bool has_sign_bit = is_floating(component_type(dtype));
  const std::array wanted{real, is_complex(dtype) ? imaginary : real};
  return edited(source, io::Operation("negate", dtype, real, imaginary), item_size(dtype),
                [=](std::span<std::byte> bytes, bool) {
                  for (std::size_t i = 0; i < bytes.size() / size; ++i) {
                    if (!wanted.at(i % 2)) continue;
                    std::uint64_t bits = 0;
                    std::memcpy(&bits, &bytes[i * size], size);
                    bits = has_sign_bit ? bits ^ std::uint64_t{1} << (8 * size - 1) : 0 - bits;
                    std::memcpy(&bytes[i * size], &bits, size);
                  }
                });
}

SourcePtr unpack(SourcePtr source, DType dtype, std::uint64_t count) {
  if (!is_packed(dtype)) return source;
  return std::make_shared<Unpacked>(std::move(source), bit_width(dtype), count);
}

SourcePtr pack(SourcePtr source, DType dtype) {
  if (!is_packed(dtype)) return source;
  return std::make_shared<Packed>(source, dtype);
}

SourcePtr canonical_bits(const Part& part, std::uint64_t count) {
  if (part.dtype == DType::bool_) {
    return edited(part.source, io::Operation("0 or 1"), 1, [](std::span<std::byte> bytes, bool) {
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(byte != std::byte{0});
    });
  }
  const unsigned used = bits_in_last_byte(part.dtype, count);
  if (used == 0) return part.source;
  return edited(part.source, io::Operation("keep bits", used), 1,
                [used](std::span<std::byte> bytes, bool last) {
                  if (last) bytes.back() &= static_cast<std::byte>((1U << used) - 1);
                });
}

}  // namespace tenfold::transforms
