#include "codecs/protobuf.h"

#include <algorithm>

#include "core/checked.h"
#include "core/text.h"
#include "io/source.h"

namespace tenfold::codecs::protobuf {

std::span<const std::byte> WireReader::window_at(std::uint64_t offset) {
  if (offset >= source_->size()) reject_truncated(source_->size(), offset + 1);
  if (offset - window_offset_ >= window_.size()) {
    window_ = io::fetch(*source_, offset, std::min<std::uint64_t>(8192, source_->size() - offset));
    window_offset_ = offset;
  }
  return window_.bytes().subspan(offset - window_offset_);
}

std::uint64_t WireReader::varint(std::uint64_t& at) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint64_t>(window_at(at++)[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw Error(ErrorKind::invalid_file, "the protobuf is damaged: a number has more than ten bytes",
              at);
}

Field WireReader::field_at(std::uint64_t offset) {
  Field field{.begin = offset, .content = offset};
  const std::uint64_t tag = varint(field.content);
  field.number = tag >> 3;
  field.type = static_cast<WireType>(tag & 7);
  field.end = field.content;
  if (field.type == WireType::varint) {
    field.value = varint(field.end);
  } else if (field.type == WireType::bytes) {
    const std::uint64_t length = varint(field.content);
    field.end = checked_add(field.content, length);
  } else if (field.type == WireType::fixed32 || field.type == WireType::fixed64) {
    field.end += field.type == WireType::fixed32 ? 4 : 8;
  }
  if (field.number == 0 || (field.end == field.content && field.type != WireType::bytes)) {
    throw Error(ErrorKind::invalid_file,
                fmt::format("the protobuf is damaged: byte {} starts no field", offset), offset);
  }
  return field;
}

Field WireReader::inside(const Field& field, const Field& message) const {
  if (field.end <= message.end) return field;
  if (message.number == 0) reject_truncated(source_->size(), field.end);
  throw Error(ErrorKind::invalid_file,
              fmt::format("the protobuf is damaged: the field at byte {} overruns its message",
                          field.begin),
              field.begin);
}

std::vector<Field> WireReader::fields(const Field& message) {
  std::vector<Field> all;
  for_each(message, [&](const Field& field) { all.push_back(field); });
  return all;
}

std::string WireReader::text(const Field& field) {
  std::string result;
  while (result.size() < field.size())
    result +=
        as_text(window_at(field.content + result.size())).substr(0, field.size() - result.size());
  return result;
}

void Message::append(std::string_view bytes) {
  pieces_.back().bytes += bytes;
  size_ += bytes.size();
}

void Message::append_varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  append(bytes + static_cast<char>(value));
}

std::string text_field(WireReader& wire, const Field& message, std::uint64_t number) {
  std::string text;
  wire.for_each(message, [&](const Field& field) {
    if (field.is_message(number)) text = wire.text(field);
  });
  return text;
}

Message& Message::varint(std::uint64_t number, std::uint64_t value) {
  append_varint(number << 3);
  append_varint(value);
  return *this;
}

Message& Message::text(std::uint64_t number, std::string_view content) {
  Message plain;
  plain.append(content);
  return message(number, plain);
}

Message& Message::message(std::uint64_t number, const Message& content) {
  append_varint(number << 3 | static_cast<unsigned>(WireType::bytes));
  append_varint(content.size());
  for (const Segment& piece : content.pieces()) {
    append(piece.bytes);
    if (piece.source) splice(piece.source, piece.tensor);
  }
  return *this;
}

Message& Message::splice(const SourcePtr& source, const std::string* tensor) {
  pieces_.back().source = source;
  pieces_.back().tensor = tensor;
  pieces_.emplace_back();
  size_ = checked_add(size_, source->size());
  return *this;
}

}  // namespace tenfold::codecs::protobuf
