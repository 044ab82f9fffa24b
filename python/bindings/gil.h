/// Giving up and taking the GIL, safely also while the interpreter exits.
///
/// Python ends a daemon thread that asks for the GIL after that has begun, by unwinding its stack.
/// C++ frames cannot survive that, so such a thread sleeps until the process ends instead.
#pragma once

#include <nanobind/nanobind.h>

namespace tenfold::python {

/// Arranges to learn which thread ends the interpreter. Call it when the module is imported.
void watch_for_exit();

/// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

/// Holds the GIL while it lives, on any thread.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  PyGILState_STATE state_{};
};

}  // namespace tenfold::python
