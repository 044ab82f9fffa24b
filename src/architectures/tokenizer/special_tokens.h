/// Which tokens start, end and pad a text, and the chat templates that use them.
#pragma once

#include <tenfold/execution.h>
#include <tenfold/value.h>

#include <string>

#include "architectures/tokenizer/vocabulary.h"

namespace tenfold::architectures {

/// A file that is absent is empty.
struct TokenizerFiles {
  /// tokenizer.json, without its vocabulary.
  Config tokenizer;
  Config tokenizer_config;
  Config config;
  Config generation_config;
};

/// Sets the special tokens' ids, and which of them are added to a text. `adds_bos` is what
/// llama.cpp assumes for such a tokenizer.
void describe_special_tokens(const TokenizerFiles& files, const std::vector<Token>& tokens,
                             std::string_view turn_end, bool adds_bos, Attributes& keys,
                             const Execution& execution);

void describe_chat_templates(const stores::Store& folder, const Config& tokenizer_config,
                             Attributes& keys);

}  // namespace tenfold::architectures
