/// Protobuf's wire format over a `ByteSource`, so that a model is scanned without reading its
/// weights.
#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::formats::onnx {

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

/// One field, by its place in the file. A message is the content of a field.
struct Field {
  std::uint64_t number = 0;
  WireType type = WireType::bytes;
  std::uint64_t begin = 0;    ///< Of the tag.
  std::uint64_t content = 0;  ///< After the tag and any length.
  std::uint64_t end = 0;
  std::uint64_t value = 0;  ///< Of a varint.

  std::uint64_t size() const { return end - content; }
  bool is_message(std::uint64_t wanted) const {
    return number == wanted && type == WireType::bytes;
  }
};

class WireReader {
 public:
  explicit WireReader(SourcePtr source) : source_(std::move(source)) {}

  const SourcePtr& source() const { return source_; }
  Field whole() const { return {.end = source_->size()}; }

  /// Its end is not checked against anything.
  Field field_at(std::uint64_t offset);
  std::vector<Field> fields(const Field& message);

  template <class Visit>
  void for_each(const Field& message, Visit visit) {
    for (std::uint64_t at = message.content; at < message.end;) {
      const Field field = inside(field_at(at), message);
      at = field.end;
      visit(field);
    }
  }

  /// Visits the numbers of a repeated field, packed or not.
  template <class Visit>
  void for_each_varint(const Field& field, Visit visit) {
    Field each = field;
    for (each.end = field.content; each.end < field.end;) {
      const std::uint64_t value = varint(each.end);
      inside(each, field);
      visit(value);
    }
  }

  std::string text(const Field& field);

 private:
  std::uint64_t varint(std::uint64_t& at);
  std::span<const std::byte> window_at(std::uint64_t offset);
  Field inside(const Field& field, const Field& message) const;

  SourcePtr source_;
  Buffer window_;
  std::uint64_t window_offset_ = 0;
};

/// The last field of this number as text; empty if there is none.
std::string text_field(WireReader& wire, const Field& message, std::uint64_t number);

/// A message that is being written: new bytes, and sources that are streamed later.
class Message {
 public:
  struct Segment {
    std::string bytes{};
    /// Follows the bytes, if there is one.
    SourcePtr source{};
    /// The tensor whose data the source is.
    const std::string* tensor = nullptr;
  };

  std::uint64_t size() const { return size_; }
  const std::vector<Segment>& pieces() const { return pieces_; }

  Message& varint(std::uint64_t number, std::uint64_t value);
  Message& text(std::uint64_t number, std::string_view content);
  Message& message(std::uint64_t number, const Message& content);
  /// Appends bytes as they are, with no tag.
  Message& splice(const SourcePtr& source, const std::string* tensor = nullptr);

 private:
  void append(std::string_view bytes);
  void append_varint(std::uint64_t value);

  std::vector<Segment> pieces_{1};
  std::uint64_t size_ = 0;
};

}  // namespace tenfold::formats::onnx
