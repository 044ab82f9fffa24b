#include "model/payload.h"

#include <tenfold/open.h>

#include <algorithm>

#include "core/fail.h"

namespace tenfold {

Payload& Payload::edit(Archive& archive) {
  const auto& old = archive.payload();
  const std::shared_ptr<Payload> copy(old ? new Payload(*old) : new Payload);
  if (!copy->original_) copy->original_ = old;
  archive.set_payload(copy);
  return *copy;
}

void Payload::add_fault(std::string message) {
  checks.push_back({[message = std::move(message)]() -> SourcePtr { reject("{}", message); }});
}

void Payload::absorb(const Archive& other) {
  const auto& theirs = other.payload();
  if (!theirs) return;
  had_checksums |= theirs->had_checksums;
  imports.insert(theirs->imports.begin(), theirs->imports.end());
  quantized.insert(theirs->quantized.begin(), theirs->quantized.end());
  groups.insert(groups.end(), theirs->groups.begin(), theirs->groups.end());
  // A check may point into its payload.
  for (const Check& check : theirs->checks)
    checks.push_back({[theirs, &check] { return check.open(); }, check.tensors, check.covers_more});
}

void Payload::check_too(Archive& archive, const Archive& input) {
  const auto& theirs = input.payload();
  if (!theirs || theirs->checks.empty()) return;
  Payload& payload = edit(archive);
  std::vector<std::string> names;
  for (const auto& entry : archive) names.push_back(entry.name);
  const auto is_input = [&](const std::string& name) { return input.contains(name); };
  for (const Check& check : theirs->checks) {
    if (!check.tensors.empty() && !check.covers_more &&
        std::ranges::all_of(check.tensors, is_input))
      payload.checks.push_back({[theirs, &check] { return check.open(); }, names});
  }
}

std::vector<std::string> imports_of(const Archive& archive) {
  if (!archive.payload()) return {};
  return {archive.payload()->imports.begin(), archive.payload()->imports.end()};
}

}  // namespace tenfold
