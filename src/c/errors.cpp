#include <new>

#include "c/handles.h"

namespace tenfold::c {
namespace {

struct LastError {
  std::optional<Error> error;
  const char* message = "";
  std::uint64_t index = 0;
};

thread_local LastError last;

tenfold_status record(const Error& error) {
  last.error = error;
  last.error->reword(as_field);
  last.message = last.error->what();
  // The statuses follow the kinds, after TENFOLD_OK.
  static_assert(static_cast<int>(ErrorKind::cancelled) + 1 == TENFOLD_CANCELLED);
  return static_cast<tenfold_status>(static_cast<int>(error.kind()) + 1);
}

}  // namespace

std::string as_field(const Remedy& remedy) {
  // Only this option has another name in C.
  if (remedy.option == "force") return "keep_existing=0";
  return remedy.option + '=' + (remedy.value.empty() ? "..." : remedy.value);
}

tenfold_status record_failure() noexcept try {
  try {
    throw;
  } catch (const CastError& error) {
    last.index = error.index();
    return record(error);
  } catch (const Error& error) {
    return record(error);
  }
} catch (const std::bad_alloc&) {
  last = {.error = {}, .message = "out of memory"};
  return TENFOLD_OUT_OF_MEMORY;
} catch (...) {
  last = {.error = {}, .message = "internal error"};
  return TENFOLD_INTERNAL;
}

}  // namespace tenfold::c

using tenfold::c::last;

// The view is of a string literal, so a NUL follows it.
const char* tenfold_version() { return tenfold::version().data(); }

const char* tenfold_error_message() { return last.message; }

const char* tenfold_error_file() {
  return last.error && !last.error->file().empty() ? last.error->file().c_str() : nullptr;
}

const char* tenfold_error_tensor() {
  if (!last.error) return nullptr;
  const auto& tensor = last.error->tensor();
  return tensor ? tensor->c_str() : nullptr;
}

uint64_t tenfold_error_index() { return last.index; }
