#include "analyse/sides.h"

#include <tenfold/error.h>

#include <algorithm>
#include <set>

#include "core/dtype.h"
#include "model/layout.h"
#include "passes/rename.h"
#include "passes/select.h"

namespace tenfold::analyse {
namespace {

bool rounds_to(const Tensor& exact, const Tensor& rounded, const Execution& execution) try {
  if (bit_width(exact.dtype()) < bit_width(rounded.dtype())) return false;
  std::array<Archive, 2> pair;
  pair[0].add("", exact.astype(rounded.dtype(), Casting::round));
  pair[1].add("", rounded);
  return diff(pair[0], pair[1], {.execution = execution}).equal();
} catch (const CastError&) {
  return false;
}

}  // namespace

std::array<Archive, 2> chosen_sides(const Archive& a, const Archive& b,
                                    const DiffOptions& options) {
  std::vector<Rename> renames;
  std::ranges::transform(options.rename, std::back_inserter(renames), parse_rename);
  renames.insert(renames.end(), options.renames.begin(), options.renames.end());
  passes::Renamer renamer(renames);
  const auto matching = [&](const Archive& side) {
    return passes::keep_matching(side, options.include, options.exclude);
  };
  std::array sides{passes::rename(matching(a), renamer), b};
  renamer.warn_of_unmatched(options.execution);
  if (options.include.empty() && options.exclude.empty()) return sides;

  std::set<std::string> partnered;
  for (const auto& entry : a) partnered.insert(renamer.apply(entry.name));
  std::array named{a, b};
  named[1].remove_if([&](const Archive::Entry& entry) { return partnered.contains(entry.name); });
  passes::require_matches(named, options.include, options.exclude, options.execution);
  const Archive alone = matching(named[1]);
  sides[1].remove_if([&](const Archive::Entry& entry) {
    return !sides[0].contains(entry.name) && !alone.contains(entry.name);
  });
  return sides;
}

bool is_only_cast(const Diff& diff, const Execution& execution) {
  const auto may_be_cast = [](const Difference& each) {
    const auto is_floats = [](const Tensor& side) {
      return is_dense(side) && is_floating(side.dtype());
    };
    return is_floats(each.a) && is_floats(each.b) && each.a.shape() == each.b.shape() &&
           each.a.dtype() != each.b.dtype();
  };
  const Execution quiet{.threads = execution.threads, .cancelled = execution.cancelled};
  const auto is_cast = [&](const Difference& each) {
    return rounds_to(each.a, each.b, quiet) || rounds_to(each.b, each.a, quiet);
  };
  return !diff.different.empty() && diff.only_a.empty() && diff.only_b.empty() &&
         std::ranges::all_of(diff.different, may_be_cast) &&
         std::ranges::all_of(diff.different, is_cast);
}

}  // namespace tenfold::analyse
