#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "handle.h"

namespace tenfold::python {
namespace {

using Page = std::optional<std::filesystem::path>;

/// JSON has no way to spell a name that is not UTF-8, so the names come beside it.
nb::list names_in(const Archive& archive) {
  nb::list names;
  for (const auto& entry : archive) names.append(to_name(entry.name));
  return names;
}

std::string run_stats(const Archive& archive, unsigned threads, const Page& html,
                      nb::handle title) {
  const Execution execution = python_execution(threads);
  return released([&, text = from_name(title)] {
    const Stats result = stats(archive, execution);
    if (html) save_html(result, *html, text);
    return to_json(result);
  });
}

nb::tuple run_diff(const Archive& a, const Archive& b, const nb::dict& given) {
  const DiffOptions options{field<std::optional<double>>(given, "atol"),
                            field<std::optional<double>>(given, "rtol"),
                            {},
                            names_from(given["include"]),
                            names_from(given["exclude"]),
                            python_execution(field<unsigned>(given, "threads")),
                            field<bool>(given, "metadata"),
                            renames_from(given["rename"])};
  const Diff result =
      released([&, html = field<Page>(given, "html"), title = from_name(given["title"])] {
        Diff found = diff(a, b, options);
        if (html) save_html(found, *html, title);
        return found;
      });
  nb::list different;
  for (const Difference& each : result.different) different.append(to_name(each.name));
  return nb::make_tuple(to_json(result), names_in(result.only_a), names_in(result.only_b),
                        different);
}

/// Each row is its depth, label, times, elements, bytes, and its first tensor or None.
nb::list list_modules(const Archive& archive) {
  nb::list rows;
  for (const auto& [depth, label, times, elements, bytes, first] : module_tree(archive)) {
    rows.append(nb::make_tuple(depth, printable(label), times, elements, bytes,
                               first ? nb::cast(Handle{first->tensor, first->name}) : nb::none()));
  }
  return rows;
}

}  // namespace

void bind_reports(nb::module_& module) {
  module.def("module_tree", list_modules);
  module.def("format_size", format_size);
  module.def("printable", [](nb::handle text) { return printable(from_name(text)); });
  module.def("stats", run_stats, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("diff", run_diff);
  module.def("show", [](const Archive& archive, nb::handle expression) {
    return released([&, text = from_name(expression)] { return show(archive, text); });
  });
}

}  // namespace tenfold::python
