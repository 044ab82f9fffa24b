/// Tokens by their ids, and the files that they come from.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>
#include <vector>

#include "model/config.h"

namespace tenfold::architectures {

/// The values are GGUF's, and SentencePiece's.
enum class TokenType : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

/// The most bytes of a tokenizer's file, and the most tokens.
constexpr std::uint64_t most_tokenizer_bytes = 256 << 20;
constexpr std::uint64_t most_tokens = 1 << 22;

struct Token {
  std::string text{};
  float score = -10000;
  TokenType type = TokenType::unused;
};

struct Vocabulary {
  /// An id that has no token has one without text.
  std::vector<Token> tokens{};
  /// Whether it merges characters by their scores, as SentencePiece does. Otherwise it merges
  /// bytes.
  bool has_scores = true;
  /// Each is its two halves with a space between them. Only those of bytes are kept.
  Value::Array merges{};
  bool is_unigram = false;
  bool has_space_prefix = true;

  /// Makes room for the id. Throws past the limit.
  Token& at(std::uint64_t id);
};

/// A tokenizer.model.
Vocabulary read_sentencepiece(const SourcePtr& file);

struct TokenizerJson {
  /// All but the vocabulary and the merges.
  Config settings{};
  Vocabulary vocabulary{};
};

/// A tokenizer.json. Its vocabulary has no added tokens. It is left empty if a tokenizer.model has
/// the pieces, which is never so for byte-level BPE: that file is then tiktoken's.
TokenizerJson read_tokenizer_json(const SourcePtr& file, bool has_pieces);

/// llama.cpp's name for the way that a tokenizer.json cuts text before it merges bytes. Throws if
/// it has none.
std::string pre_tokenizer_of(const Config& settings);

/// The steps of a normalizer, a pre-tokenizer or a post-processor, with sequences flattened.
std::vector<Config> steps_of(const Config& stage);

}  // namespace tenfold::architectures
