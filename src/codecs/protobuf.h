/// Protobuf's wire format over a `ByteSource`, so that a model is scanned without reading its
/// weights.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::codecs::protobuf {

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

/// Where one field is in the file. A message is represented by the field that contains it.
struct Field {
  std::uint64_t number = 0;
  WireType type = WireType::bytes;
  std::uint64_t begin = 0;    ///< The offset of the tag.
  std::uint64_t content = 0;  ///< The offset after the tag and any length.
  std::uint64_t end = 0;
  std::uint64_t value = 0;  ///< The number in a varint field; otherwise 0.

  std::uint64_t size() const { return end - content; }
  /// Whether it has this number and is length-delimited, as messages and strings are.
  bool is_message(std::uint64_t wanted) const {
    return number == wanted && type == WireType::bytes;
  }
};

/// Reads fields through a small window on the source. Throws if the encoding is damaged.
class WireReader {
 public:
  explicit WireReader(SourcePtr source) : source_(std::move(source)) {}

  const SourcePtr& source() const { return source_; }
  /// The whole source as one message.
  Field whole() const { return {.end = source_->size()}; }

  /// Parses the field whose tag is at `offset`. It does not check that the field ends in the
  /// source.
  Field field_at(std::uint64_t offset);
  /// Returns the message's fields in order.
  std::vector<Field> fields(const Field& message);

  /// Calls `visit` with each of the message's fields in order. Throws if one overruns the message.
  template <class Visit>
  void for_each(const Field& message, Visit visit) {
    for (std::uint64_t at = message.content; at < message.end;) {
      const Field field = inside(field_at(at), message);
      at = field.end;
      visit(field);
    }
  }

  /// Calls `visit` with each number in a varint field, or in a packed run of varints.
  template <class Visit>
  void for_each_varint(const Field& field, Visit visit) {
    Field each = field;
    for (each.end = field.content; each.end < field.end;) {
      const std::uint64_t value = varint(each.end);
      inside(each, field);
      visit(value);
    }
  }

  /// Returns a copy of the field's content.
  std::string text(const Field& field);

 private:
  std::uint64_t varint(std::uint64_t& at);
  std::span<const std::byte> window_at(std::uint64_t offset);
  Field inside(const Field& field, const Field& message) const;

  SourcePtr source_;
  Buffer window_;
  std::uint64_t window_offset_ = 0;
};

/// Returns the content of the message's last field with this number, or "" if there is none.
std::string text_field(WireReader& wire, const Field& message, std::uint64_t number);

/// A message that is being written: new bytes, and sources that are streamed later.
class Message {
 public:
  /// The message's encoding is its segments in order. Each but the last has a source.
  struct Segment {
    std::string bytes{};
    /// Follows the bytes, if there is one.
    SourcePtr source{};
    /// The name of the tensor whose data the source is; may be null.
    const std::string* tensor = nullptr;
  };

  std::uint64_t size() const { return size_; }
  const std::vector<Segment>& pieces() const { return pieces_; }

  /// These three append a field with this number, and return the message for chaining.
  Message& varint(std::uint64_t number, std::uint64_t value);
  Message& text(std::uint64_t number, std::string_view content);
  Message& message(std::uint64_t number, const Message& content);
  /// Appends the source's bytes with no tag. They are not read until the message is written.
  Message& splice(const SourcePtr& source, const std::string* tensor = nullptr);

 private:
  void append(std::string_view bytes);
  void append_varint(std::uint64_t value);

  std::vector<Segment> pieces_{1};
  std::uint64_t size_ = 0;
};

}  // namespace tenfold::codecs::protobuf
