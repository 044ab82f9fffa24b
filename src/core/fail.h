#pragma once

#include <fmt/format.h>
#include <tenfold/error.h>
#include <tenfold/execution.h>

#include <string>
#include <string_view>
#include <utility>

namespace tenfold {

/// An error with a formatted message, for a caller that adds a remedy before it throws.
template <class... Args>
Error make_error(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  return {kind, fmt::format(message, std::forward<Args>(args)...)};
}

/// Throws an `Error` of this kind with a formatted message.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw make_error(kind, message, std::forward<Args>(args)...);
}

/// Throws `invalid_file`, for a file that breaks a rule of its format. To "reject" a file, in
/// comments, is to throw this kind of error.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorKind::invalid_file, message, std::forward<Args>(args)...);
}

/// Throws `invalid_file` for a file that has `size` bytes but should have `expected`.
[[noreturn]] void reject_truncated(std::uint64_t size, std::uint64_t expected);

/// Throws for `errno`, as in "path: cannot open it: Permission denied".
[[noreturn]] void fail_system(std::string_view action, std::string_view path);

/// Throws `ErrorKind::loss` for a loss that would be only a warning without the option `strict`.
[[noreturn]] void fail_strict(std::string loss);

/// Runs `body`, and names the tensor in any error from it.
template <class Body>
decltype(auto) in_tensor(std::string_view name, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (Error& error) {
    error.in_tensor(name);
    throw;
  }
}

/// Runs `body`, and names the file in any error from it.
template <class Body>
decltype(auto) in_file(std::string_view name, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (Error& error) {
    error.in_file(name);
    throw;
  }
}

/// Passes the message, made printable, to the caller's `warn` hook if there is one.
void warn(const Execution& execution, std::string_view message);

/// Returns a remedy as text, in the caller's wording or, if `wording` is empty, as "option=value".
std::string spell(const Remedy& remedy, const Wording& wording);

}  // namespace tenfold
