#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tenfold::kernels {

/// Gives this thread the default floating-point environment until the end of the scope. Another
/// library in the process may have turned on flush-to-zero or another rounding mode.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    if (!is_changed_) return;
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() {
    if (is_changed_) std::fesetenv(&saved_);
  }

 private:
#ifdef __x86_64__
  /// On x86, saving the whole environment takes longer than converting a row. The low six bits are
  /// only the flags that operations raise.
  bool is_changed_ = (_mm_getcsr() | 0x3f) != 0x1fbf;
#else
  bool is_changed_ = true;
#endif
  std::fenv_t saved_{};
};

}  // namespace tenfold::kernels
