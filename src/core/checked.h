/// Arithmetic on numbers that a file or a caller chose.
#pragma once

#include <cstdint>

#include "core/fail.h"

namespace tenfold {

[[noreturn]] inline void fail_overflow() {
  fail(ErrorKind::invalid_argument, "a size or offset does not fit in 64 bits");
}

/// Returns `a + b`. Throws `invalid_argument` on overflow.
template <class T>
T checked_add(T a, std::type_identity_t<T> b) {
  if (__builtin_add_overflow(a, b, &a)) fail_overflow();
  return a;
}

/// Returns `a * b`. Throws `invalid_argument` on overflow.
template <class T>
T checked_mul(T a, std::type_identity_t<T> b) {
  if (__builtin_mul_overflow(a, b, &a)) fail_overflow();
  return a;
}

constexpr std::uint64_t ceil_div(std::uint64_t a, std::uint64_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

/// Rounds up to a multiple of `alignment`, which need not be a power of two. Throws on overflow.
inline std::uint64_t align_up(std::uint64_t offset, std::uint64_t alignment) {
  return checked_mul(ceil_div(offset, alignment), alignment);
}

/// Whether `size` bytes from `offset` lie inside `total` bytes.
constexpr bool fits(std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
  return offset <= total && size <= total - offset;
}

/// Throws `invalid_argument` unless `size` bytes from `offset` lie inside `total` bytes.
inline void require_fits(std::uint64_t offset, std::uint64_t size, std::uint64_t total) {
  if (!fits(offset, size, total)) {
    fail(ErrorKind::invalid_argument, "{} bytes at offset {} are not inside the {} there are", size,
         offset, total);
  }
}

}  // namespace tenfold
