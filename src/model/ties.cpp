#include "model/ties.h"

#include <tenfold/tree.h>

#include <algorithm>

#include "io/identity.h"
#include "io/read.h"
#include "model/layout.h"
#include "model/records.h"

namespace tenfold {
namespace {

bool can_be_tied(const Tensor& tensor) {
  return !tensor.parts().empty() && tensor.dtype() != DType::string;
}

std::vector<Tie> ties_by_storage(std::span<const Archive::Entry> entries) {
  const SourcePtr nothing = make_source({});
  std::vector<io::Input> inputs;
  inputs.reserve(entries.size());
  for (const auto& [name, tensor] : entries) {
    // Borrowed, since counting references is much of what a small tensor costs.
    const SourcePtr& source = can_be_tied(tensor) ? tensor.parts()[0].source : nothing;
    inputs.push_back({SourcePtr(SourcePtr(), source.get()), name});
  }
  const auto storages = io::first_of_same_storage(inputs);

  // The same storage may be seen in several shapes or types, which are not tied to each other.
  std::map<std::pair<std::size_t, const void*>, std::vector<std::size_t>> views;
  const auto views_like = [&](std::size_t i) -> auto& {
    return views[{storages[i], inputs[i].identity().owner}];
  };
  std::vector<Tie> ties;
  ties.reserve(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Tie& tie = ties.emplace_back(i, storages[i] != i && inputs[i].source->size() != 0);
    if (!tie.overlaps) continue;
    if (auto& of_first = views_like(storages[i]); of_first.empty()) of_first.push_back(storages[i]);
    auto& others = views_like(i);
    const auto tied = std::ranges::find_if(
        others, [&](std::size_t j) { return entries[i].tensor.is_tied_to(entries[j].tensor); });
    if (tied != others.end()) {
      tie.first = *tied;
    } else {
      others.push_back(i);
    }
  }
  return ties;
}

bool record_holds(const Archive::Entry& a, const Archive::Entry& b, RecordedTies recorded) {
  if (!can_be_tied(a.tensor) || a.tensor.nbytes() == 0 || a.tensor.dtype() != b.tensor.dtype() ||
      a.tensor.shape() != b.tensor.shape() || a.tensor.layout() != b.tensor.layout() ||
      a.tensor.attributes() != b.tensor.attributes())
    return false;
  const auto is_equal = [&](const Part& left, const Part& right) {
    return left.name == right.name && describe_type(left) == describe_type(right) &&
           (recorded == RecordedTies::trust ||
            io::same_bytes({left.source, a.name}, {right.source, b.name}));
  };
  return std::ranges::equal(a.tensor.parts(), b.tensor.parts(), is_equal);
}

}  // namespace

void add_ties(Ties& ties, const Ties& more) {
  if (more.empty()) return;
  std::size_t unused = 0;
  for (const auto& [name, number] : ties) unused = std::max(unused, number + 1);
  for (const auto& [name, number] : more) ties[name] = unused + number;
}

std::vector<Tie> find_ties(const Archive& archive, RecordedTies recorded) {
  const std::span entries(archive.begin(), archive.size());
  std::vector<Tie> ties = ties_by_storage(entries);
  if (recorded == RecordedTies::ignore) return ties;
  Ties record = recorded_ties(archive);
  add_ties(record, ties_in(archive.metadata()));
  if (record.empty()) return ties;

  const auto first_of = [&](std::size_t i) {
    while (ties[i].first != i) i = ties[i].first;
    return i;
  };
  std::map<std::size_t, std::size_t> first_by_number;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto found = record.find(entries[i].name);
    if (found == record.end()) continue;
    const std::size_t a = first_of(first_by_number.try_emplace(found->second, i).first->second);
    const std::size_t b = first_of(i);
    if (a != b && record_holds(entries[a], entries[b], recorded))
      ties[std::max(a, b)].first = std::min(a, b);
  }
  for (Tie& tie : ties) tie.first = ties[tie.first].first;
  return ties;
}

Attributes ties_of(const Archive& archive) {
  const std::span entries(archive.begin(), archive.size());
  const std::vector<Tie> found = find_ties(archive, RecordedTies::trust);
  Attributes ties;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (found[i].first != i) ties.set(entries[i].name, entries[found[i].first].name);
  }
  return ties;
}

Ties all_ties(const Archive& archive) {
  const std::span entries(archive.begin(), archive.size());
  const std::vector<Tie> found = find_ties(archive, RecordedTies::trust);
  Ties ties;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (const std::size_t first = found[i].first; first != i)
      ties[entries[first].name] = ties[entries[i].name] = first;
  }
  return ties;
}

}  // namespace tenfold
