#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenfold/diff.h>
#include <tenfold/text.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "cli/commands.h"
#include "cli/module_totals.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

std::string change(const std::string& from, const std::string& to) {
  return from == to ? from : from + " -> " + to;
}

/// A NaN or an infinity that faces another value leaves no figure, and is the worst of errors.
SortKey error_key(const Difference& each, std::optional<double> error) {
  return each.max_abs && std::isinf(*each.max_abs) ? SortKey(std::nan("")) : number_key(error);
}

std::vector<SortColumn<Difference>> diff_columns() {
  using Row = const Difference&;
  const auto negated = [](std::optional<double> number) {
    return number ? std::optional(-*number) : std::nullopt;
  };
  return {{"rel_error", [](Row each) { return error_key(each, each.rel_error); }},
          {"max_abs", [](Row each) { return error_key(each, each.max_abs); }},
          {"cosine", [=](Row each) { return error_key(each, negated(each.cosine)); }},
          {"elements", [](Row each) { return number_key(each.count); }},
          {"count", [](Row each) { return number_key(each.count); }},
          {"name", [](Row each) { return each.name; }},
          {"dtype", [](Row each) { return type_of(each.a); }},
          {"shape", [](Row each) { return static_cast<double>(each.a.size()); }},
          {"differs_in", [](Row each) { return std::string(to_string(each.reason)); }}};
}

std::string diff_as_table(const Diff& diff, std::optional<std::size_t> top) {
  Table table({{"NAME"},
               {"DIFFERS IN"},
               {"DTYPE"},
               {"SHAPE"},
               {"ELEMENTS", true},
               {"FIRST AT"},
               {"MAX ABS", true},
               {"REL ERROR", true},
               {"COSINE", true}});
  for (const Difference& each : diff.different) {
    table.add({each.name, std::string(to_string(each.reason)),
               change(type_of(each.a), type_of(each.b)),
               change(to_string(each.a.shape()), to_string(each.b.shape())),
               each.count ? std::to_string(*each.count) : "", place(each.first_index, each.a),
               figure(each.max_abs), figure(each.rel_error),
               each.cosine ? fmt::format("{:.6f}", *each.cosine) : ""});
  }
  std::size_t rows = diff.different.size();
  for (const auto& [side, words] :
       {std::pair(&diff.only_a, "only in A"), std::pair(&diff.only_b, "only in B")}) {
    for (const auto& [name, tensor] : *side) {
      if (!top || rows++ < *top)
        table.add({name, words, type_of(tensor), to_string(tensor.shape()), "", "", "", "", ""});
    }
  }
  return table.render();
}

std::string describe_counts(const Diff& diff, bool has_tolerance) {
  const bool has_other_dtypes = std::ranges::any_of(diff.different, [](const Difference& each) {
    return each.reason == Difference::Reason::dtype && each.max_abs;
  });
  std::string text = fmt::format(
      "\n{} different, {} only in A, {} only in B, {} the same{}\n", diff.different.size(),
      diff.only_a.size(), diff.only_b.size(), diff.same.size(),
      has_other_dtypes && !has_tolerance ? "; pass --atol or --rtol to compare across dtypes" : "");
  if (!diff.only_cast) return text;
  std::set<std::string> casts;
  for (const Difference& each : diff.different)
    casts.insert(change(type_of(each.a), type_of(each.b)));
  return text + fmt::format("equal but for a cast: {}\n", fmt::join(casts, ", "));
}

/// The table shows a NaN only as an infinite error, so these lines count them.
std::string describe_nans(const Diff& diff, const Execution& execution) {
  std::string lines;
  for (const Difference& each : diff.different) {
    if (!each.max_abs || !std::isinf(*each.max_abs)) continue;
    Archive pair;
    pair.add("A", each.a);
    pair.add("B", each.b);
    const auto sides = stats(pair, execution).tensors;
    if (sides[0].nan + sides[1].nan != 0)
      lines += fmt::format("{} has {} NaN in A and {} in B\n", printable(each.name), sides[0].nan,
                           sides[1].nan);
  }
  return lines;
}

/// For the usual reasons why two forms of one model look unlike.
std::string advice_on(const Diff& diff, const Archive& a, const Archive& b,
                      const Arguments& arguments) {
  if (diff.same.empty() && diff.different.empty()) {
    if (!arguments.open.select.empty()) return "no name is in both; --select applies to A and B\n";
    return "no name is in both; use --rename, or first convert one to the other's kind of model\n";
  }
  try {
    if (!arguments.open.dequantize && quantization_of(a) != quantization_of(b))
      return "pass --dequantize to compare quantized weights by their values\n";
  } catch (const Error& error) {
    if (const auto& warn = arguments.open.execution.warn) warn(error.what());
  }
  return "";
}

std::string describe_others(std::string_view what, const std::vector<std::string>& names,
                            bool counts) {
  if (names.empty()) return "";
  return fmt::format("{} differ: {}{}\n", what, first_few(names, counts ? names.size() : 5),
                     counts ? "" : "; pass --metadata to have them count");
}

}  // namespace

Exit diff(const Arguments& arguments, Console& console) {
  ranked({}, diff_columns(), arguments.ranking);  // A wrong column is an error before the work.
  const OpenOptions whole{.limits = arguments.open.limits,
                          .execution = arguments.open.execution,
                          .dequantize = arguments.open.dequantize,
                          .select = arguments.open.select};
  // Dequantized weights are float32, so they are compared by value.
  const auto atol = whole.dequantize ? std::optional(arguments.atol.value_or(0)) : arguments.atol;
  const Archive a = open(arguments.source, whole);
  const Archive b = open(arguments.other, whole);
  const Diff result = tenfold::diff(a, b,
                                    {atol, arguments.rtol, arguments.rename, arguments.open.include,
                                     arguments.open.exclude, whole.execution, arguments.metadata});
  if (!arguments.html.empty())
    save_html(result, arguments.html,
              fmt::format("A: {} · B: {}", display_name(arguments.source),
                          display_name(arguments.other)));
  // Formats differ in their metadata as a rule, so it is named only when it counts.
  const std::string others =
      describe_others("plain values", result.values, arguments.metadata) +
      (arguments.metadata ? describe_others("metadata keys", result.metadata, true) : "");
  Diff shown = result;
  shown.different = ranked(result.different, diff_columns(), arguments.ranking);
  if (arguments.json) {
    console.result(to_json(shown) + '\n');
  } else if (result.only_a.empty() && result.only_b.empty() && result.different.empty()) {
    const std::string text =
        fmt::format("equal: {}\n{}", count_of(result.same.size(), "tensor"), others);
    result.equal() ? console.success(text) : console.result(text);
  } else {
    console.result(diff_as_table(shown, arguments.ranking.top) + module_totals(result) +
                   describe_counts(result, atol || arguments.rtol) +
                   describe_nans(shown, whole.execution) + others +
                   advice_on(result, a, b, arguments));
  }
  return result.equal() ? Exit::ok : Exit::found_fault;
}

}  // namespace tenfold::cli
