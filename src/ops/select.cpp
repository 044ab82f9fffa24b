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

Archive select(Archive archive, const std::vector<std::string>& include,
               const std::vector<std::string>& exclude) {
  if (include.empty() && exclude.empty()) return archive;
  for (const std::string& pattern : include) {
    if (std::ranges::none_of(archive,
                             [&](const auto& entry) { return matches(pattern, entry.name); })) {
      fail(ErrorKind::tensor_not_found,
           "no tensor's name matches {}; a pattern covers the whole name, as in '*.weight'",
           quote(pattern));
    }
  }
  archive.remove_if([&](const Archive::Entry& entry) {
    const auto hit = [&](const std::string& pattern) { return matches(pattern, entry.name); };
    return (!include.empty() && std::ranges::none_of(include, hit)) ||
           std::ranges::any_of(exclude, hit);
  });
  return archive;
}

}  // namespace tenfold
