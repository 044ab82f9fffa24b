/// The process itself, through POSIX.
#pragma once

#include <optional>
#include <string>

namespace tenfold::os {

/// Has `handler` called in each child that is forked from now on.
void call_after_fork(void (*handler)());

/// A shared library that is loaded at run time, and stays for good.
class Library {
 public:
  explicit Library(const char* name);

  /// Why it did not load; empty if it did.
  const std::string& failure() const { return failure_; }

  /// Returns whether the library has such a function.
  template <class Function>
  bool find(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
    return function != nullptr;
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
  std::string failure_;
};

bool standard_error_is_terminal();
/// The columns of standard output, if it is a terminal.
std::optional<unsigned> terminal_width();

}  // namespace tenfold::os
