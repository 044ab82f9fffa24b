// A SentencePiece model is a protobuf message. Its field 1 is each piece, with its text, score and
// type. Field 2 has the trainer's settings, and field 3 the normalizer's.
#include "architectures/tokenizer/vocabulary.h"
#include "codecs/protobuf.h"
#include "core/cursor.h"
#include "io/source.h"

namespace tenfold::architectures {
namespace {

namespace protobuf = codecs::protobuf;

Token read_piece(protobuf::WireReader& wire, const protobuf::Field& piece) {
  Token token{.score = 0, .type = TokenType::normal};
  wire.for_each(piece, [&](const protobuf::Field& field) {
    if (field.is_message(1)) token.text = wire.text(field);
    if (field.number == 2)
      token.score = Cursor(bytes_of(wire.text(field)), "a score").read<float>();
    if (field.number != 3) return;
    if (field.value < 1 || field.value > 6) reject("a piece has the unknown type {}", field.value);
    // llama.cpp's converter leaves user-defined pieces to the lists of added tokens.
    if (static_cast<TokenType>(field.value) != TokenType::user_defined)
      token.type = static_cast<TokenType>(field.value);
  });
  if (token.text.empty() || !is_utf8(token.text))
    reject("it is no SentencePiece model, since a piece is not text");
  return token;
}

}  // namespace

Token& Vocabulary::at(std::uint64_t id) {
  if (id >= most_tokens)
    fail(ErrorKind::limit, "it has the token id {}; the limit is {} tokens", id, most_tokens);
  if (id >= tokens.size()) tokens.resize(id + 1);
  return tokens[id];
}

Vocabulary read_sentencepiece(const SourcePtr& file) {
  if (file->size() > most_tokenizer_bytes)
    fail(ErrorKind::limit, "it has {} bytes; the limit is {}", file->size(), most_tokenizer_bytes);
  protobuf::WireReader wire(make_source(io::fetch(*file, 0, file->size())));
  Vocabulary result{.is_unigram = true};
  wire.for_each(wire.whole(), [&](const protobuf::Field& part) {
    if (part.is_message(1)) result.at(result.tokens.size()) = read_piece(wire, part);
    if (!part.is_message(2) && !part.is_message(3)) return;
    wire.for_each(part, [&](const protobuf::Field& setting) {
      // In both messages it is the third: `model_type`, of which 2 is BPE, and `add_dummy_prefix`.
      if (setting.number == 3 && part.number == 2) result.is_unigram = setting.value != 2;
      if (setting.number == 3 && part.number == 3) result.has_space_prefix = setting.value != 0;
    });
  });
  if (result.tokens.empty()) reject("it is no SentencePiece model, since it has no pieces");
  return result;
}

}  // namespace tenfold::architectures
