// Casts between any two numeric types without a loop for each pair. Elements are converted a tile
// at a time through three intermediate types: `Integer`, double and float. Rounding twice could
// give another result than rounding once. So on the way to a narrower float, each step but the last
// rounds to odd: it truncates, and sets the lowest bit if anything was lost.
#include "kernels/cast.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/dtype.h"
#include "kernels/float_environment.h"
#include "kernels/integers.h"
#include "kernels/simd.h"
#include "kernels/small_float.h"

namespace tenfold::kernels {
namespace {

constexpr std::size_t tile = 2048;

using Fault = std::optional<CastFault>;

/// Room for one tile, left uninitialised.
template <class T>
class Tile {
 public:
  Tile() {}  // NOLINT(modernize-use-equals-default)
  std::span<T> first(std::size_t count) { return {values_.data(), count}; }
  std::byte* bytes() { return reinterpret_cast<std::byte*>(values_.data()); }

 private:
  alignas(64) std::array<T, tile> values_;
};

Fault out_of_range_at(std::optional<std::size_t> index) {
  return index ? Fault({*index, CastReason::out_of_range}) : std::nullopt;
}

Fault earlier(Fault a, Fault b) { return !a || (b && b->index < a->index) ? b : a; }

float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const std::uint32_t overshoot = std::abs(nearest) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1);
}

Fault floats_to_small(std::span<const float> in, DType to, std::byte* out, Casting casting) {
  const Fault fault = out_of_range_at(narrow(in, to, out, casting == Casting::saturate));
  if (casting != Casting::exact) return fault;
  Tile<float> storage;
  const auto back = storage.first(fault ? fault->index : in.size());
  widen(to, out, back);
  if (std::memcmp(back.data(), in.data(), back.size_bytes()) == 0) return fault;
  for (std::size_t i = 0; i < back.size(); ++i) {
    if (back[i] != in[i] && !std::isnan(in[i])) return CastFault{i, CastReason::inexact};
  }
  return fault;
}

Fault doubles_to_floats(std::span<const double> in, float* out, Casting casting) {
  for (std::size_t i = 0; i < in.size(); ++i) {
    out[i] = static_cast<float>(in[i]);
    if (std::isinf(out[i]) && !std::isinf(in[i])) {
      if (casting != Casting::saturate) return out_of_range_at(i);
      out[i] = std::copysign(std::numeric_limits<float>::max(), out[i]);
    } else if (casting == Casting::exact && out[i] != in[i] && !std::isnan(in[i])) {
      return CastFault{i, CastReason::inexact};
    }
  }
  return std::nullopt;
}

Fault doubles_to_integers(std::span<const double> in, DType to, std::byte* out, Casting casting) {
  Tile<Integer> storage;
  const auto integers = storage.first(in.size());
  std::size_t count = 0;
  for (; count < in.size(); ++count) {
    const double whole = std::rint(in[count]);
    if (std::isnan(whole) || (casting == Casting::exact && whole != in[count])) break;
    integers[count] = std::abs(whole) < 0x1p63
                          ? static_cast<std::int64_t>(whole)
                          : static_cast<Integer>(std::clamp(whole, -0x1p65, 0x1p65));
  }
  const auto past = store_integers(integers.first(count), to, out, casting == Casting::saturate);
  if (past || count == in.size()) return out_of_range_at(past);
  return CastFault{count, CastReason::non_integral};
}

Fault from_doubles(std::span<const double> in, DType to, std::byte* out, Casting casting) {
  if (is_integer(to)) return doubles_to_integers(in, to, out, casting);
  if (to == DType::float32) return doubles_to_floats(in, reinterpret_cast<float*>(out), casting);
  if (to == DType::float64) {
    std::memcpy(out, in.data(), in.size_bytes());
    return std::nullopt;
  }
  Tile<float> storage;
  const auto floats = storage.first(in.size());
  std::ranges::transform(in, floats.begin(), round_to_odd);
  return floats_to_small(floats, to, out, casting);
}

Fault from_floats(std::span<const float> in, DType to, std::byte* out, Casting casting) {
  if (is_floating(to) && bit_width(to) < 32) return floats_to_small(in, to, out, casting);
  Tile<double> storage;
  const auto doubles = storage.first(in.size());
  std::ranges::copy(in, doubles.begin());
  return from_doubles(doubles, to, out, casting);
}

Fault from_integers(std::span<const Integer> in, DType to, std::byte* out, Casting casting) {
  if (is_integer(to))
    return out_of_range_at(store_integers(in, to, out, casting == Casting::saturate));
  Tile<double> storage;
  const auto doubles = storage.first(in.size());
  for (std::size_t i = 0; i < in.size(); ++i) {
    auto magnitude = static_cast<std::uint64_t>(in[i] < 0 ? -in[i] : in[i]);
    const std::uint64_t last_kept = std::max<std::uint64_t>(std::bit_floor(magnitude) >> 52, 1);
    if ((magnitude & (last_kept - 1)) != 0) {
      if (to != DType::float64) {
        magnitude = (magnitude & ~(last_kept - 1)) | last_kept;
      } else if (casting == Casting::exact) {
        return CastFault{i, CastReason::inexact};
      }
    }
    doubles[i] = in[i] < 0 ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
  }
  return from_doubles(doubles, to, out, casting);
}

/// Casts at most a tile of real elements. Both pointers must be aligned.
Fault cast_real(DType from, const std::byte* in, DType to, std::byte* out, std::size_t count,
                Casting casting) {
  if (from == to) {
    std::memcpy(out, in, count * item_size(to));
    return std::nullopt;
  }
  if (from == DType::float64)
    return from_doubles({reinterpret_cast<const double*>(in), count}, to, out, casting);
  if (from == DType::float32)
    return from_floats({reinterpret_cast<const float*>(in), count}, to, out, casting);
  if (is_integer(from)) {
    Tile<Integer> integers;
    load_integers(from, in, integers.first(count));
    return from_integers(integers.first(count), to, out, casting);
  }
  if (to == DType::float32) {
    widen(from, in, {reinterpret_cast<float*>(out), count});
    return std::nullopt;
  }
  Tile<float> floats;
  widen(from, in, floats.first(count));
  return from_floats(floats.first(count), to, out, casting);
}

/// Casts real or complex elements, whose components fit a tile. Both pointers must be aligned.
Fault cast_elements(DType from, const std::byte* in, DType to, std::byte* out, std::size_t count,
                    Casting casting) {
  const DType from_real = component_type(from);
  const DType to_real = component_type(to);
  if (is_complex(from) && is_complex(to)) {
    Fault fault = cast_real(from_real, in, to_real, out, 2 * count, casting);
    if (fault) fault->index /= 2;
    return fault;
  }
  Tile<double> reals;
  if (is_complex(from)) {
    const std::size_t half = item_size(from_real);
    Fault imaginary;
    for (std::size_t i = 0; i < count; ++i) {
      const std::byte* element = in + 2 * i * half;
      std::memcpy(reals.bytes() + i * half, element, half);
      const bool is_real = half == 4 ? reinterpret_cast<const float*>(element)[1] == 0
                                     : reinterpret_cast<const double*>(element)[1] == 0;
      if (!is_real && !imaginary) imaginary = CastFault{i, CastReason::inexact};
    }
    return earlier(imaginary, cast_real(from_real, reals.bytes(), to, out, count, casting));
  }
  if (!is_complex(to)) return cast_real(from, in, to, out, count, casting);
  const Fault fault = cast_real(from, in, to_real, reals.bytes(), count, casting);
  const std::size_t half = item_size(to_real);
  std::memset(out, 0, 2 * count * half);
  for (std::size_t i = 0; i < count; ++i)
    std::memcpy(out + 2 * i * half, reals.bytes() + i * half, half);
  return fault;
}

bool is_aligned(const std::byte* address, DType dtype) {
  return reinterpret_cast<std::uintptr_t>(address) % item_size(component_type(dtype)) == 0;
}

template <class T>
T element_as(DType dtype, const std::byte* element) {
  T value{};
  cast(dtype, {element, item_size(dtype)}, dtype_of<T>(),
       std::as_writable_bytes(std::span(&value, 1)), Casting::round);
  return value;
}

}  // namespace

std::optional<CastFault> cast(DType from, std::span<const std::byte> in, DType to,
                              std::span<std::byte> out, Casting casting) {
  const DefaultFloatEnvironment environment;
  if (to == DType::bfloat16 && is_floating(from) && bit_width(from) == 8 &&
      from != DType::float8_e8m0fnu) {
    simd::float8_to_bfloat16(SmallFloat(from), in.data(), out.data(), in.size());
    return std::nullopt;
  }
  const std::size_t in_size = item_size(from);
  const std::size_t out_size = item_size(to);
  const std::size_t total = in.size() / in_size;
  const std::size_t step = is_complex(from) || is_complex(to) ? tile / 2 : tile;
  const bool in_aligned = is_aligned(in.data(), from);
  const bool out_aligned = is_aligned(out.data(), to);
  Tile<double> staged_in;
  Tile<double> staged_out;
  for (std::size_t done = 0; done < total; done += step) {
    const std::size_t count = std::min(step, total - done);
    const std::byte* source = in.data() + done * in_size;
    std::byte* target = out.data() + done * out_size;
    if (!in_aligned) std::memcpy(staged_in.bytes(), source, count * in_size);
    const Fault fault = cast_elements(from, in_aligned ? source : staged_in.bytes(), to,
                                      out_aligned ? target : staged_out.bytes(), count, casting);
    if (fault) return CastFault{done + fault->index, fault->reason};
    if (!out_aligned) std::memcpy(target, staged_out.bytes(), count * out_size);
  }
  return std::nullopt;
}

std::string format_element(DType dtype, const std::byte* element) {
  if (is_complex(dtype)) {
    const DType real = component_type(dtype);
    const std::string imaginary = format_element(real, element + item_size(real));
    return fmt::format("{}{}{}j", format_element(real, element), imaginary[0] == '-' ? "" : "+",
                       imaginary);
  }
  if (dtype == DType::uint64) return fmt::format("{}", element_as<std::uint64_t>(dtype, element));
  if (is_integer(dtype)) return fmt::format("{}", element_as<std::int64_t>(dtype, element));
  if (dtype == DType::float64) return fmt::format("{}", element_as<double>(dtype, element));
  return fmt::format("{}", element_as<float>(dtype, element));
}

}  // namespace tenfold::kernels
