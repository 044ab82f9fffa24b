#include "passes/select.h"

#include <fnmatch.h>
#include <tenfold/open.h>

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

void passes::require_matches(std::span<const Archive> archives,
                             const std::vector<std::string>& include) {
  for (const std::string& pattern : include) {
    const auto has_match = [&](const Archive& archive) {
      return std::ranges::any_of(archive,
                                 [&](const auto& entry) { return matches(pattern, entry.name); });
    };
    if (std::ranges::none_of(archives, has_match)) {
      fail(ErrorKind::tensor_not_found,
           "no tensor's name matches {}; a pattern covers the whole name, as in '*.weight'",
           quote(pattern));
    }
  }
}

Archive passes::keep_matching(Archive archive, const std::vector<std::string>& include,
                              const std::vector<std::string>& exclude) {
  if (include.empty() && exclude.empty()) return archive;
  archive.remove_if([&](const Archive::Entry& entry) {
    const auto hit = [&](const std::string& pattern) { return matches(pattern, entry.name); };
    return (!include.empty() && std::ranges::none_of(include, hit)) ||
           std::ranges::any_of(exclude, hit);
  });
  return archive;
}

Archive select(Archive archive, const std::vector<std::string>& include,
               const std::vector<std::string>& exclude) {
  passes::require_matches(std::span(&archive, 1), include);
  return passes::keep_matching(std::move(archive), include, exclude);
}

}  // namespace tenfold
