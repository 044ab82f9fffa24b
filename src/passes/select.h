#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include <span>
#include <string>
#include <vector>

namespace tenfold::passes {

/// Throws for a pattern that matches no name in any of the archives.
/// It also throws if the patterns leave no tensor at all. One in `exclude` that matches nothing is
/// a warning.
void require_matches(std::span<const Archive> archives, const std::vector<std::string>& include,
                     const std::vector<std::string>& exclude, const Execution& execution = {});

/// Keeps the tensors whose names match a pattern in `include`, or all if it is empty, and none in
/// `exclude`.
Archive keep_matching(Archive archive, const std::vector<std::string>& include,
                      const std::vector<std::string>& exclude);

/// Whether a shell pattern matches a tensor's whole name. A pattern that is a tensor's name means
/// that tensor alone, so "w[0]" does not match "w0".
bool matches(const std::string& pattern, const std::string& name, const Archive& archive);

}  // namespace tenfold::passes
