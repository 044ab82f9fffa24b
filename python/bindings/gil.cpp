#include "gil.h"

#include <atomic>
#include <functional>
#include <thread>

namespace tenfold::python {
namespace {

std::atomic<std::thread::id> exiting_thread;

[[noreturn]] void sleep_for_good() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void sleep_if_too_late() {
  if (Py_IsInitialized() == 0 && exiting_thread != std::this_thread::get_id()) sleep_for_good();
}

/// Runs `take`, which waits for the GIL. The exit may begin meanwhile. This has a frame of its own
/// so that the unwinding stops here, before it reaches a destructor.
[[gnu::noinline]] void take_gil(const std::function<void()>& take) {
  struct Guard {
    bool has_returned = false;
    ~Guard() {
      if (!has_returned) sleep_for_good();
    }
  } guard;
  sleep_if_too_late();
  take();
  guard.has_returned = true;
}

}  // namespace

void watch_for_exit() {
  const auto note_thread = [] { exiting_thread = std::this_thread::get_id(); };
  note_thread();
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function(note_thread));
}

WithoutGil::~WithoutGil() {
  take_gil([this] { PyEval_RestoreThread(state_); });
}

WithGil::WithGil() {
  take_gil([this] { state_ = PyGILState_Ensure(); });
}

WithGil::~WithGil() {
  // Python code that ran meanwhile may have let go of the GIL, and been ended when it asked again.
  sleep_if_too_late();
  PyGILState_Release(state_);
}

}  // namespace tenfold::python
