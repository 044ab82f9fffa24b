#include <nanobind/stl/string_view.h>

#include <chrono>

#include "bindings.h"

namespace tenfold::python {
void raise_in_python(const Error& error) {
  const auto* cast = dynamic_cast<const CastError*>(&error);
  const auto& tensor = error.tensor();
  const auto offset = error.offset();
  nb::dict details;
  details["file"] = error.file().empty() ? nb::none() : nb::object(to_name(error.file()));
  details["tensor"] = tensor ? nb::object(to_name(*tensor)) : nb::none();
  details["offset"] = offset ? nb::cast(*offset) : nb::none();
  if (cast != nullptr) {
    details["index"] = cast->index();
    details["reason"] = to_string(cast->reason());
  }
  const nb::object exception =
      nb::module_::import_("tenfold._errors")
          .attr("error_of")(to_string(error.kind()), error.what(), **details);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

std::string as_keyword(const Remedy& remedy) {
  if (remedy.option == "replace_read_only") return "force=True";
  if (remedy.value.empty()) return remedy.option + "=...";
  return remedy.option + (remedy.value == "true" ? "=True" : "=\"" + remedy.value + '"');
}

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (Error& error) {
      raise_in_python(error.reword(as_keyword));
    }
  });
}

Execution python_execution(unsigned threads, bool quiet) {
  using Clock = std::chrono::steady_clock;
  Execution execution{.threads = threads, .wording = as_keyword};
  execution.cancelled = [last = Clock::now()]() mutable {
    // Taking the GIL can mean waiting for another thread's turn to end, so it is done rarely.
    if (Clock::now() - last < std::chrono::milliseconds(50)) return false;
    const WithGil acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    last = Clock::now();
    return false;
  };
  if (quiet) return execution;
  execution.warn = [](std::string_view message) {
    const WithGil acquire;
    nb::module_::import_("tenfold._errors").attr("warn")(message);
  };
  return execution;
}

}  // namespace tenfold::python

NB_MODULE(_core, module) {
  using namespace tenfold::python;
  // Worker processes exit with archives still open, and that is no fault to report.
  nb::set_leak_warnings(false);
  module.attr("__version__") = tenfold::version();
  watch_for_exit();
  bind_errors();
  bind_buffers(module);
  bind_tensor(module);
  bind_archive(module);
  bind_save(module);
  bind_cuda(module);
  bind_streams(module);
  bind_reports(module);
}
