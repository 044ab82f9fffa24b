/// Every group and dataset is an object header: a list of typed messages.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/hdf5/fractal_heap.h"
#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

struct Message {
  /// The bit of a message's flags that sets `is_shared`.
  static constexpr unsigned shared_flag = 0x02;

  MessageType type;
  Buffer body;
  /// True if the body is only a reference to a message stored elsewhere.
  bool is_shared = false;
  /// Zero unless the header tracks the order of its attributes.
  std::uint64_t creation_order = 0;
};

struct ObjectHeader {
  std::vector<Message> messages;
  bool tracks_attribute_order = false;

  /// Returns the first message of a type, or null if there is none.
  const Message* find(MessageType type) const;
};

/// Reads object headers, and the messages that they share.
class HeaderReader : public Reader {
 public:
  using Reader::Reader;

  /// Reads the object header at `address`, with the messages of all its continuation blocks.
  ObjectHeader header(Address address);

  /// Returns the fields of a message, following the reference if it is shared.
  Fields open(const Message& message, std::string_view what);
  /// Opens the first message of a type, and rejects the header if it has none.
  Fields open(const ObjectHeader& header, MessageType type, std::string_view what);
  /// Returns the heap that holds the file's shared messages of a type, or rejects the file if it
  /// has none.
  const FractalHeap& shared_heap(MessageType type);

 private:
  Buffer shared_body(const Message& message, std::string_view what);

  std::map<MessageType, FractalHeap> shared_heaps_;
};

}  // namespace tenfold::formats::hdf5
