#include "passes/select.h"

#include <fnmatch.h>
#include <tenfold/open.h>

#include <algorithm>

#include "core/fail.h"
#include "core/nearest.h"
#include "core/text.h"
#include "transforms/spared.h"

namespace tenfold {

bool passes::matches(const std::string& pattern, const std::string& name, const Archive& archive) {
  return pattern == name ||
         (::fnmatch(pattern.c_str(), name.c_str(), 0) == 0 && !archive.contains(pattern));
}

namespace {

using passes::matches;

bool is_selected(const std::string& name, const Archive& archive,
                 const std::vector<std::string>& include, const std::vector<std::string>& exclude) {
  const auto hit = [&](const std::string& pattern) { return matches(pattern, name, archive); };
  return (include.empty() || std::ranges::any_of(include, hit)) &&
         std::ranges::none_of(exclude, hit);
}

std::string no_match(const std::string& pattern, std::span<const Archive> archives) {
  Nearest nearest(pattern);
  for (const Archive& archive : archives) {
    for (const auto& entry : archive) nearest.consider(entry.name);
  }
  return fmt::format(
      "no tensor's name matches {}; a pattern covers the whole name, as in '*.weight'{}",
      quote(pattern), nearest.advice());
}

}  // namespace

void passes::require_matches(std::span<const Archive> archives,
                             const std::vector<std::string>& include,
                             const std::vector<std::string>& exclude, const Execution& execution) {
  const auto matches_any = [&](const std::string& pattern) {
    return std::ranges::any_of(archives, [&](const Archive& archive) {
      return std::ranges::any_of(
          archive, [&](const auto& entry) { return matches(pattern, entry.name, archive); });
    });
  };
  for (const std::string& pattern : include) {
    if (!matches_any(pattern)) fail(ErrorKind::tensor_not_found, "{}", no_match(pattern, archives));
  }
  const auto keeps_any = [&](const Archive& archive) {
    return std::ranges::any_of(archive, [&](const auto& entry) {
      return is_selected(entry.name, archive, include, exclude);
    });
  };
  if (!std::ranges::all_of(archives, &Archive::empty) && std::ranges::none_of(archives, keeps_any))
    fail(ErrorKind::tensor_not_found, "the patterns leave out every tensor");
  for (const std::string& pattern : exclude) {
    if (!matches_any(pattern) && !std::ranges::all_of(archives, &Archive::empty))
      warn(execution, "nothing is excluded, since " + no_match(pattern, archives));
  }
}

Archive passes::keep_matching(Archive archive, const std::vector<std::string>& include,
                              const std::vector<std::string>& exclude) {
  if (include.empty() && exclude.empty()) return archive;
  transforms::remember_quantized(archive);
  // `remove_if` asks about every entry before it removes any.
  archive.remove_if([&](const Archive::Entry& entry) {
    return !is_selected(entry.name, archive, include, exclude);
  });
  return archive;
}

Archive select(Archive archive, const std::vector<std::string>& include,
               const std::vector<std::string>& exclude) {
  passes::require_matches(std::span(&archive, 1), include, exclude);
  return passes::keep_matching(std::move(archive), include, exclude);
}

}  // namespace tenfold
