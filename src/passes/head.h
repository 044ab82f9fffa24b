/// A language model's token embedding and its output layer, the head. They are often one matrix,
/// which the model's files then hold once, and which only its config calls tied.
#pragma once

#include <tenfold/archive.h>

#include <cstdint>
#include <optional>
#include <string>

#include "model/config.h"

namespace tenfold::passes {

/// The names of the two weights.
struct Vocabulary {
  std::string embedding;
  /// Empty if the model has none. It is not among the weights if the config ties it.
  std::string head;
};

/// Nothing if the weights have no token embedding.
std::optional<Vocabulary> find_vocabulary(const Archive& weights, const Config& config);

/// Whether the config ties the two. transformers assumes so unless the family or the file says not.
bool ties_head(const Config& config);

/// The config of a model whose head has come to differ from its embedding. Throws for an
/// encoder-decoder or a masked language model, in which the flag ties or scales other things too.
Config with_own_head(const Config& config);

Config with_vocabulary_size(const Config& config, std::uint64_t size);

}  // namespace tenfold::passes
