/// A model folder's tokenizer as GGUF's keys.
#pragma once

#include <tenfold/execution.h>
#include <tenfold/value.h>

#include <cstdint>
#include <string_view>

#include "stores/store.h"

namespace tenfold::architectures {

/// What differs between families.
struct TokenizerRules {
  /// Whether the file repeats the tokenizer config's `add_prefix_space`, whatever the tokenizer's
  /// kind.
  bool states_space_prefix = false;
  /// Whether the file says if BOS is added even where llama.cpp would assume the same.
  bool states_bos = false;
  bool never_has_space_prefix = false;
  /// Whether tokenizer.json's added tokens also change the types of SentencePiece's own special
  /// pieces.
  bool retypes_pieces = false;
  /// A token that ends a turn, though configs do not list it.
  std::string_view turn_end{};
};

/// Sets the keys under `tokenizer.`, with one token for each of the embedding's `rows`. It may
/// adjust `general.name`, by which llama.cpp chooses a rule. Throws if llama.cpp has no such
/// tokenizer.
void describe_tokenizer(const stores::Store& folder, const TokenizerRules& rules,
                        std::uint32_t rows, Attributes& keys, const Execution& execution);

}  // namespace tenfold::architectures
