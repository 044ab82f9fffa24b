#include "cli/module_totals.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/table.h"

namespace tenfold::cli {
namespace {

/// The name without its last part, and with "*" for each part that is a number.
std::string module_of(std::string_view name) {
  std::string module;
  for (std::size_t end = 0; (end = name.find_first_of("./")) != std::string_view::npos;) {
    const bool is_number = end != 0 && name.find_first_not_of("0123456789") == end;
    module.append(is_number ? "*" : name.substr(0, end)) += name[end];
    name.remove_prefix(end + 1);
  }
  return module.empty() ? "(top)" : module.substr(0, module.size() - 1);
}

struct Totals {
  std::uint64_t tensors = 0;
  std::uint64_t different = 0;
  std::uint64_t elements = 0;
  std::optional<double> max_abs;
  std::optional<double> rel_error;
};

}  // namespace

std::string module_totals(const Diff& diff) {
  std::map<std::string, Totals> modules;
  for (const Difference& each : diff.different) {
    Totals& totals = modules[module_of(each.name)];
    ++totals.tensors;
    ++totals.different;
    totals.elements += each.count.value_or(0);
    totals.max_abs = std::max(totals.max_abs, each.max_abs);
    totals.rel_error = std::max(totals.rel_error, each.rel_error);
  }
  if (modules.size() == diff.different.size() || (modules.size() == 1 && modules.contains("(top)")))
    return "";
  for (const auto& entry : diff.same) {
    if (const auto found = modules.find(module_of(entry.name)); found != modules.end())
      ++found->second.tensors;
  }
  Table table({{"MODULE"},
               {"DIFFERENT", true},
               {"ELEMENTS", true},
               {"MAX ABS", true},
               {"WORST REL ERROR", true}});
  for (const auto& [name, totals] : modules) {
    table.add({name, fmt::format("{} of {}", totals.different, totals.tensors),
               std::to_string(totals.elements), figure(totals.max_abs), figure(totals.rel_error)});
  }
  return '\n' + table.render();
}

}  // namespace tenfold::cli
