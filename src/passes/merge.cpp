#include <tenfold/merge.h>

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"
#include "model/payload.h"
#include "model/records.h"
#include "passes/checksums.h"
#include "passes/metadata.h"
#include "passes/names.h"
#include "passes/ties.h"

namespace tenfold {
namespace {

void add_source(Archive& merged, const Archive& source, std::size_t number,
                std::vector<std::string>& losses) {
  std::vector<std::string> keys;
  auto tree = fitted_tree(merged);
  if (auto other = fitted_tree(source); tree && other) {
    join_trees(*tree, *std::move(other),
               [&](Node&, const Node&, const std::string& path) { keys.push_back(path); });
    recorded_tree(merged) =
        std::make_shared<const Tree>(*std::move(tree), recorded_tree(merged)->position);
  } else if (const auto& theirs = recorded_tree(source); theirs && !recorded_tree(merged)) {
    const std::size_t before = std::min(theirs->position, source.metadata().size());
    recorded_tree(merged) =
        std::make_shared<const Tree>(theirs->root, merged.metadata().size() + before);
  }
  add_ties(recorded_ties(merged), recorded_ties(source));
  for (const auto& [name, tensor] : source) {
    if (merged.contains(name)) {
      throw make_error(ErrorKind::invalid_argument,
                       "source {} has this name, and so has an earlier one", number)
          .suggest("; pass {}, or rename it first", {{"exclude"}})
          .in_tensor(name);
    }
    merged.add(name, tensor);
  }
  for (const auto& [key, value] : source.metadata()) {
    const Value* earlier = merged.metadata().find(key);
    if (earlier == nullptr) merged.metadata().set(key, value);
    if (earlier != nullptr && *earlier != value) keys.push_back(key);
  }
  if (!keys.empty())
    losses.push_back(fmt::format("source {} has other values for {}; the first are kept", number,
                                 quote_some(keys)));
  Payload::edit(merged).absorb(source);
  if (source.payload() && !source.payload()->description.empty())
    losses.push_back(
        fmt::format("merging leaves out of source {} {}", number, source.payload()->description));
}

}  // namespace

Archive merge(std::vector<Archive> sources, const MergeOptions& options) {
  if (sources.empty()) fail(ErrorKind::invalid_argument, "there is no source");
  const bool drops_checksums =
      std::ranges::count(options.meta, fmt::format("{}=", passes::checksums_key)) != 0;
  for (Archive& source : sources) {
    decode_records(source);
    if (drops_checksums) source = passes::forget_checksums(std::move(source));
    if (std::ranges::count(options.meta, fmt::format("{}=", tree_key)) != 0) {
      source.metadata().erase(tree_key);
      recorded_tree(source) = nullptr;
    }
    if (std::ranges::count(options.meta, fmt::format("{}=", ties_key)) != 0)
      source = passes::forget_ties(std::move(source));
  }
  passes::select_in_each(sources, options.include, options.exclude);
  passes::rename(sources, options.rename, options.execution);

  Archive merged = std::move(sources[0]);
  std::vector<std::string> losses;
  for (std::size_t i = 1; i < sources.size(); ++i) add_source(merged, sources[i], i + 1, losses);
  if (sources.size() > 1) set_format(merged, "");
  for (const std::string& loss : losses) {
    if (options.strict) fail_strict(loss);
    warn(options.execution, loss);
  }
  const bool guesses_types =
      !options.format.empty() && formats::by_id(options.format).needs_typed_metadata;
  for (const std::string& assignment : options.meta)
    passes::assign(merged.metadata(), assignment, guesses_types);
  return merged;
}

}  // namespace tenfold
