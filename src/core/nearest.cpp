#include "core/nearest.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/text.h"

namespace tenfold {
namespace {

/// How many characters must be added, dropped, changed or swapped with a neighbour; or `bound` if
/// that is less.
std::size_t slips_between(std::string_view a, std::string_view b, std::size_t bound) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) >= bound) return bound;
  // Names in a model mostly start alike.
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.remove_prefix(same);
  b.remove_prefix(same);
  // Each row has the distances from a start of `a` to every start of `b`.
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  std::vector<std::size_t> before = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], before[j - 2] + 1);
    }
    if (std::ranges::min(row) >= bound) return bound;
  }
  return std::min(row.back(), bound);
}

bool is_end_of(std::string_view part, std::string_view name) {
  if (name.size() <= part.size()) return false;
  const auto is_separator = [](char c) { return c == '.' || c == '/'; };
  return (name.starts_with(part) && is_separator(name[part.size()])) ||
         (name.ends_with(part) && is_separator(name[name.size() - part.size() - 1]));
}

}  // namespace

Nearest::Nearest(std::string_view typed)
    : typed_(typed),
      bound_(typed.size() > 256 ? 0 : 1 + std::min<std::size_t>((typed.size() + 1) / 3, 3)) {}

void Nearest::consider(std::string_view name) {
  if (bound_ == 0) return;
  const std::size_t slips = is_end_of(typed_, name) ? 1 : slips_between(typed_, name, bound_);
  if (slips >= bound_) return;
  best_ = name;
  bound_ = slips;
}

std::string Nearest::advice() const {
  return best_.empty() ? "" : "; did you mean " + quote(best_) + '?';
}

}  // namespace tenfold
