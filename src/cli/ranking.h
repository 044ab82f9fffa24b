/// --sort and --top.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tenfold::cli {

struct Ranking {
  /// A column's title, in lower case and with "_" for a space.
  std::string column;
  std::optional<std::size_t> top;

  bool is_asked() const { return !column.empty() || top; }
};

/// Text goes from A to Z, and numbers from the largest down, with NaN above all. Rows without a
/// value come last.
using SortKey = std::variant<std::monostate, double, std::string>;

template <class Row>
struct SortColumn {
  std::string name;
  std::function<SortKey(const Row&)> key;
};

template <class Number>
SortKey number_key(const std::optional<Number>& number) {
  return number ? SortKey(static_cast<double>(*number)) : SortKey();
}

/// The position of the column that the ranking names, or 0 if it names none. Throws if there is no
/// such column.
std::size_t find_column(const std::vector<std::string>& names, const Ranking& ranking);
/// The positions of the rows to show, in order.
std::vector<std::size_t> ranked_positions(const std::vector<SortKey>& keys, const Ranking& ranking);

/// Sorts the rows and keeps the first. --top alone goes by the first of the columns.
template <class Row>
std::vector<Row> ranked(std::vector<Row> rows, const std::vector<SortColumn<Row>>& columns,
                        const Ranking& ranking) {
  if (!ranking.is_asked()) return rows;
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &SortColumn<Row>::name);
  std::vector<SortKey> keys(rows.size());
  std::ranges::transform(rows, keys.begin(), columns[find_column(names, ranking)].key);
  std::vector<Row> shown;
  for (const std::size_t position : ranked_positions(keys, ranking))
    shown.push_back(std::move(rows[position]));
  return shown;
}

}  // namespace tenfold::cli
