#include "convert/trained_weights.h"

#include <algorithm>

#include "architectures/expected.h"
#include "architectures/torchtitan.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"
#include "model/ties.h"
#include "open/opener.h"
#include "open/repository.h"
#include "passes/head.h"
#include "passes/wrappers.h"

namespace tenfold {
namespace {

bool has_foreign_names(const Archive& archive) {
  return !archive.format().empty() && formats::by_id(archive.format()).has_own_names;
}

/// The dense weights that came with the model; nothing if it has none that its library names.
std::optional<Archive> original_weights(const ModelSource& model,
                                        const ConvertOptions& options) try {
  const auto files = opening::conventional_model(*model.folder);
  if (!files) return std::nullopt;
  Archive weights = opening::Opener().open(*model.folder, *files, model.label,
                                           {.limits = options.limits, .dequantize = true});
  const bool is_usable =
      !weights.empty() && !has_foreign_names(weights) && opening::empty_weights(weights).empty();
  return is_usable ? std::optional(std::move(weights)) : std::nullopt;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::cancelled) throw;
  return std::nullopt;  // Only the config is needed, so a clone without its large files will do.
}

/// With nothing to compare them with, only what cannot be a model's weights is refused.
void refuse_plain_misfits(const Archive& tensors) {
  if (has_foreign_names(tensors))
    throw make_error(ErrorKind::invalid_argument,
                     "the weights are in {}, which does not name them as the model's library does",
                     tensors.format())
        .suggest("; to move just the tensors, pass {}", {{"tensors_only", "true"}});
  for (const auto& entry : tensors) {
    if (entry.name.ends_with(".exp_avg"))
      throw Error(ErrorKind::invalid_argument, "it is an optimizer's state, not a model's weight")
          .suggest("; pass {} with the model's branch", {{"select"}})
          .in_tensor(entry.name);
  }
}

/// Checkpoints store a tied head twice. The record holds only if the two turn out to be equal.
void record_tied_head(Archive& weights, const Config& config) {
  const auto names = passes::find_vocabulary(weights, config);
  Ties& ties = recorded_ties(weights);
  if (names && passes::ties_head(config) && weights.contains(names->head) &&
      !ties.contains(names->head) && !ties.contains(names->embedding))
    add_ties(ties, {{names->embedding, 0}, {names->head, 0}});
}

}  // namespace

Archive fit_to_model(Archive tensors, const ModelSource& model, const ConvertOptions& options) {
  const Config config = Config::read(*model.folder, "config.json").value_or(Config());
  tensors = passes::without_wrappers(std::move(tensors));
  if (architectures::has_torchtitan_names(tensors))
    tensors = architectures::from_torchtitan(std::move(tensors), config, options.save.execution);
  // Each of these has a better message later.
  if (config.empty() || tensors.empty() || !quantization_of(tensors).empty() ||
      !opening::empty_weights(tensors).empty())
    return tensors;

  auto expected = architectures::expected_by_config(config, tensors);
  if (const auto original = expected ? std::nullopt : original_weights(model, options))
    expected = architectures::expected_like(*original, config, tensors);
  if (expected) {
    architectures::require_fit(tensors, *expected);
  } else {
    refuse_plain_misfits(tensors);
    warn(options.save.execution, fmt::format("{}: it has no weights to compare with, so the "
                                             "tensors' names and shapes are not checked",
                                             model.label));
  }
  record_tied_head(tensors, config);
  return tensors;
}

}  // namespace tenfold
