#include "os/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace tenfold::os {

void call_after_fork(void (*handler)()) { ::pthread_atfork(nullptr, nullptr, handler); }

Library::Library(const char* name) : handle_(::dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) failure_ = ::dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is.
}

void* Library::symbol(const char* name) const { return ::dlsym(handle_, name); }

bool standard_error_is_terminal() { return ::isatty(STDERR_FILENO) != 0; }

std::optional<unsigned> terminal_width() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

}  // namespace tenfold::os
