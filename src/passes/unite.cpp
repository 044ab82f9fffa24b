#include "passes/unite.h"

#include <algorithm>

#include "core/text.h"
#include "model/payload.h"
#include "model/records.h"

namespace tenfold::passes {
namespace {

/// Stores the trees that have been joined so far in the archive.
void settle(std::optional<TreeJoiner>& joiner, Archive& united) {
  if (!joiner) return;
  const std::size_t position =
      recorded_tree(united) ? recorded_tree(united)->position : Tree().position;
  recorded_tree(united) = std::make_shared<const Tree>(joiner->tree(), position);
  joiner.reset();
}

/// Returns the paths at which the two trees have different values. While source after source has a
/// tree, the result stays in `joiner`.
std::vector<std::string> add_tree(Archive& united, std::optional<TreeJoiner>& joiner,
                                  const Archive& source) {
  std::vector<std::string> clashes;
  auto other = fitted_tree(source);
  if (!other) settle(joiner, united);
  if (auto tree = other && !joiner ? fitted_tree(united) : std::nullopt)
    joiner.emplace(*std::move(tree));
  if (other && joiner) {
    joiner->add(*std::move(other),
                [&](Node&, const Node&, const std::string& path) { clashes.push_back(path); });
  } else if (const auto& theirs = recorded_tree(source); theirs && !recorded_tree(united)) {
    const std::size_t before = std::min(theirs->position, source.metadata().size());
    recorded_tree(united) =
        std::make_shared<const Tree>(theirs->root, united.metadata().size() + before);
  }
  return clashes;
}

/// `number` counts the sources from 1, for messages.
void add_source(Archive& united, std::optional<TreeJoiner>& joiner, const Archive& source,
                std::size_t number, Losses& losses) {
  std::vector<std::string> clashes = add_tree(united, joiner, source);
  for (const auto& [name, tensor] : source) {
    if (united.contains(name)) {
      throw make_error(ErrorKind::invalid_argument,
                       "source {} has this name, and so has an earlier one", number)
          .suggest("; pass {}, or rename it first", {{"exclude"}})
          .in_tensor(name);
    }
    united.add(name, tensor);
  }
  add_ties(recorded_ties(united), recorded_ties(source));
  for (const auto& [key, value] : source.metadata()) {
    const Value* earlier = united.metadata().find(key);
    if (earlier == nullptr) united.metadata().set(key, value);
    if (earlier != nullptr && *earlier != value) clashes.push_back(key);
  }
  if (!clashes.empty())
    losses.push_back(fmt::format("source {} has other values for {}; the first are kept", number,
                                 quote_some(clashes)));
  if (source.payload() && !source.payload()->description.empty())
    losses.push_back(
        fmt::format("merging leaves out of source {} {}", number, source.payload()->description));
}

}  // namespace

Archive unite(std::vector<Archive> sources, Losses& losses) {
  if (sources.empty()) fail(ErrorKind::invalid_argument, "there is no source");
  Archive united = std::move(sources[0]);
  if (sources.size() == 1) return united;
  Payload& payload = Payload::edit(united);
  std::optional<TreeJoiner> joiner;
  for (std::size_t i = 1; i < sources.size(); ++i) {
    add_source(united, joiner, sources[i], i + 1, losses);
    payload.absorb(sources[i]);
  }
  settle(joiner, united);
  set_format(united, "");
  return united;
}

}  // namespace tenfold::passes
