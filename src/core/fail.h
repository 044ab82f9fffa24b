#pragma once

#include <fmt/core.h>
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

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw make_error(kind, message, std::forward<Args>(args)...);
}

/// The file breaks a rule of its format.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorKind::invalid_file, message, std::forward<Args>(args)...);
}

/// The file has `size` bytes and says that it has `expected`.
[[noreturn]] void reject_truncated(std::uint64_t size, std::uint64_t expected);

/// Throws for something that would be left out, where the caller asked for `strict`.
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

/// Gives the caller's hook, if there is one, a printable line.
void warn(const Execution& execution, std::string_view message);

/// A remedy as text: in the caller's wording, or in the library's if that is empty.
std::string spell(const Remedy& remedy, const Wording& wording);

}  // namespace tenfold
