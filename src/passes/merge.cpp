#include <tenfold/merge.h>

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"
#include "model/payload.h"
#include "model/tree.h"
#include "passes/checksums.h"
#include "passes/metadata.h"
#include "passes/names.h"
#include "passes/ties.h"

namespace tenfold {
namespace {

void add_source(Archive& merged, const Archive& source, std::size_t number,
                std::vector<std::string>& losses) {
  std::vector<std::string> keys;
  auto tree = stored_tree(merged);
  if (auto other = stored_tree(source); tree && other) {
    join_trees(*tree, *std::move(other),
               [&](Node&, const Node&, const std::string& path) { keys.push_back(path); });
    merged.metadata().set(std::string(tree_key), to_json(to_value(*tree)));
  }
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
    if (earlier != nullptr && *earlier != value && key != tree_key) keys.push_back(key);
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
    if (drops_checksums) passes::forget_checksums(source);
    if (std::ranges::count(options.meta, fmt::format("{}=", tree_key)) != 0)
      source.metadata().erase(tree_key);
    if (sources.size() > 1) source = passes::with_true_ties(source).value_or(source);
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
