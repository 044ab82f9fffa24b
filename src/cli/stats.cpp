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

/// A figure of the finite values. A NaN or an infinity among the others outranks it.
SortKey figure_key(const TensorStats& stats, std::optional<double> figure) {
  return stats.nan != 0   ? SortKey(std::nan(""))
         : stats.inf != 0 ? SortKey(HUGE_VAL)
                          : number_key(figure);
}

std::optional<double> number_in(const Value& value, double sign) {
  return value.kind() != Value::Kind::null ? std::optional(sign * value.as_double()) : std::nullopt;
}

std::vector<SortColumn<TensorStats>> stats_columns() {
  using Row = const TensorStats&;
  return {{"max", [](Row each) { return figure_key(each, number_in(each.max, 1)); }},
          {"min", [](Row each) { return figure_key(each, number_in(each.min, -1)); }},
          {"mean", [](Row each) { return figure_key(each, each.mean); }},
          {"std", [](Row each) { return figure_key(each, each.std); }},
          {"zeros", [](Row each) { return static_cast<double>(each.zeros); }},
          {"nan", [](Row each) { return static_cast<double>(each.nan); }},
          {"inf", [](Row each) { return static_cast<double>(each.inf); }},
          {"name", [](Row each) { return each.name; }},
          {"dtype", [](Row each) { return type_of(each.tensor); }},
          {"shape", [](Row each) { return static_cast<double>(each.tensor.size()); }},
          {"size", [](Row each) { return static_cast<double>(each.tensor.nbytes()); }}};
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
  for (const TensorStats& each : stats.tensors) {
    const auto unless_none = [](std::uint64_t count) {
      return count == 0 ? "" : std::to_string(count);
    };
    table.add({each.name, type_of(each.tensor), to_string(each.tensor.shape()), extreme(each.min),
               extreme(each.max), figure(each.mean), figure(each.std), unless_none(each.zeros),
               unless_none(each.nan), unless_none(each.inf),
               place(each.first_nonfinite, each.tensor),
               each.skipped.empty() ? sparkline(each.histogram) : each.skipped});
  }
  return table.render();
}

}  // namespace

Exit stats(const Arguments& arguments, Console& console) {
  ranked({}, stats_columns(), arguments.ranking);  // A wrong column is an error before the work.
  const Stats result =
      tenfold::stats(open(arguments.source, arguments.open), arguments.open.execution);
  if (!arguments.html.empty()) save_html(result, arguments.html, display_name(arguments.source));
  std::vector<std::string> faulty;
  for (const TensorStats& each : result.tensors) {
    if (each.first_nonfinite) faulty.push_back(each.name);
  }
  const Stats shown{ranked(result.tensors, stats_columns(), arguments.ranking)};
  const std::string verdict =
      faulty.empty() ? "none with NaN or Inf"
                     : fmt::format("{} with NaN or Inf: {}", faulty.size(), first_few(faulty, 20));
  console.result(arguments.json ? to_json(shown) + '\n'
                                : fmt::format("{}\n{}, {}\n", as_table(shown),
                                              count_of(result.tensors.size(), "tensor"), verdict));
  return arguments.check && !faulty.empty() ? Exit::found_fault : Exit::ok;
}

}  // namespace tenfold::cli
