#include "cli/ranking.h"

#include <fmt/ranges.h>
#include <tenfold/error.h>

#include <cctype>
#include <numeric>

namespace tenfold::cli {
namespace {

bool goes_before(const SortKey& a, const SortKey& b) {
  if (a.index() != b.index()) return a.index() > b.index();
  if (const auto* number = std::get_if<double>(&a)) {
    const double other = std::get<double>(b);
    return !std::isnan(other) && (std::isnan(*number) || *number > other);
  }
  return a < b;
}

}  // namespace

std::size_t find_column(const std::vector<std::string>& names, const Ranking& ranking) {
  if (ranking.column.empty()) return 0;
  std::string wanted = ranking.column;
  for (char& c : wanted)
    c = c == ' ' || c == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    throw Error(ErrorKind::invalid_argument,
                fmt::format("there is no column \"{}\" to sort by; choose {}", ranking.column,
                            fmt::join(names, ", ")));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::vector<std::size_t> ranked_positions(const std::vector<SortKey>& keys,
                                          const Ranking& ranking) {
  std::vector<std::size_t> positions(keys.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, goes_before,
                           [&](std::size_t i) -> const SortKey& { return keys[i]; });
  positions.resize(std::min(positions.size(), ranking.top.value_or(positions.size())));
  return positions;
}

}  // namespace tenfold::cli
