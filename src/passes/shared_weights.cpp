#include "passes/shared_weights.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "model/payload.h"
#include "model/ties.h"
#include "passes/head.h"

namespace tenfold::passes {
namespace {

/// How the names in the models' `_tied_weights_keys` end: output layers, and each stack's
/// embedding.
constexpr std::array<std::string_view, 9> head_endings{
    "lm_head.weight",           "lm_head.decoder.weight",
    "lm_head.decoder.bias",     "predictions.decoder.weight",
    "predictions.decoder.bias", "proj_out.weight",
    "vocab_projector.weight",   "embed_out.weight",
    "output_projection.weight"};
constexpr std::array<std::string_view, 2> embedding_endings{"encoder.embed_tokens.weight",
                                                            "decoder.embed_tokens.weight"};

bool ends_with_any(std::string_view name, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

/// T5's stacks share one embedding whatever the config says.
bool ties_stacks(const Config& config) {
  return ties_head(config) || config.text("model_type").ends_with("t5");
}

}  // namespace

bool may_be_shared(std::string_view name, const Config& config) {
  return ends_with_any(name, head_endings)
             ? ties_head(config)
             : ties_stacks(config) && ends_with_any(name, embedding_endings);
}

Archive drop_shared_weights(Archive archive, const Config& config) {
  std::map<std::size_t, std::vector<std::string>> groups;
  const std::vector<Tie> ties = find_ties(archive, RecordedTies::verify);
  auto tie = ties.begin();
  for (const auto& entry : archive) groups[tie++->first].push_back(entry.name);

  std::set<std::string> dropped;
  for (const auto& [first, names] : groups) {
    const auto is_head = [](const std::string& name) { return ends_with_any(name, head_endings); };
    const auto is_shared = [](const std::string& name) { return name.ends_with("shared.weight"); };
    for (const std::string& name : names) {
      if (may_be_shared(name, config) && (is_head(name) ? !std::ranges::all_of(names, is_head)
                                                        : std::ranges::any_of(names, is_shared)))
        dropped.insert(name);
    }
  }
  archive.remove_if([&](const Archive::Entry& entry) { return dropped.contains(entry.name); });
  if (!archive.payload()) return archive;
  for (Payload::Check& check : Payload::edit(archive).checks)
    std::erase_if(check.tensors, [&](const std::string& name) { return dropped.contains(name); });
  return archive;
}

}  // namespace tenfold::passes
