#include <fmt/format.h>
#include <tenfold/stats.h>
#include <tenfold/text.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

/// Two bins to a character. Any count at all shows, so that outliers do.
std::string sparkline(const Histogram& histogram) {
  static constexpr std::array bars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t per_bar = histogram.counts.size() > 16 ? 2 : 1;
  std::vector<std::uint64_t> counts((histogram.counts.size() + per_bar - 1) / per_bar);
  for (std::size_t i = 0; i < histogram.counts.size(); ++i)
    counts[i / per_bar] += histogram.counts[i];
  std::string line;
  for (const std::uint64_t count : counts)
    line += bars.at(
        count == 0 ? 0
                   : 1 + static_cast<std::size_t>(7 * static_cast<double>(count) /
                                                  static_cast<double>(std::ranges::max(counts))));
  return line;
}

std::string extreme(const Value& value) {
  return value.kind() == Value::Kind::floating  ? figure(value.as_double())
         : value.kind() == Value::Kind::integer ? to_json(value)
                                                : "";
}

std::string as_table(const Stats& stats) {
  Table table({{"NAME"},
               {"DTYPE"},
               {"SHAPE"},
               {"MIN", true},
               {"MAX", true},
               {"MEAN", true},
               {"STD", true},
               {"ZEROS", true},
               {"NAN", true},
               {"INF", true},
               {"FIRST AT"},
               {"VALUES"}});
  std::uint64_t faulty = 0;
  for (const TensorStats& each : stats.tensors) {
    const auto unless_none = [](std::uint64_t count) {
      return count == 0 ? "" : std::to_string(count);
    };
    table.add({each.name, type_of(each.tensor), to_string(each.tensor.shape()), extreme(each.min),
               extreme(each.max), figure(each.mean), figure(each.std), unless_none(each.zeros),
               unless_none(each.nan), unless_none(each.inf),
               place(each.first_nonfinite, each.tensor),
               each.skipped.empty() ? sparkline(each.histogram) : each.skipped});
    faulty += each.first_nonfinite ? 1U : 0U;
  }
  return table.render() + fmt::format("\n{}, {} with NaN or Inf\n",
                                      count_of(stats.tensors.size(), "tensor"),
                                      faulty == 0 ? "none" : std::to_string(faulty));
}

}  // namespace

Exit stats(const Arguments& arguments, Console& console) {
  const Stats result =
      tenfold::stats(open(arguments.source, arguments.open), arguments.open.execution);
  if (!arguments.html.empty()) save_html(result, arguments.html, display_name(arguments.source));
  console.result(arguments.json ? to_json(result) + '\n' : as_table(result));
  return Exit::ok;
}

}  // namespace tenfold::cli
