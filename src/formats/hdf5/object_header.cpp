// An object header starts with one block of messages, and a continuation message points to a
// further block. Version 1 headers have no signature or checksum; version 2 headers have both, and
// flags that decide which fields are present. A shared message is only a reference: the real one is
// in another object's header, or in a fractal heap that is found through the shared message table
// in the superblock extension.
#include "formats/hdf5/object_header.h"

#include <algorithm>
#include <set>

#include "core/checked.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::string_view object_header = "an object header";

Fields first_block_v1(Reader& reader, Address address) {
  constexpr std::uint64_t prefix_size = 16;
  Fields prefix = reader.record("\1", address, prefix_size, object_header);
  prefix.take(7);  // The numbers of messages and of links.
  return reader.record("", address + prefix_size, prefix.u32(), object_header);
}

Fields first_block_v2(Reader& reader, Address address, std::uint64_t flags) {
  const std::uint64_t skipped = 2 + ((flags & header_flags::times) != 0 ? 16U : 0U) +
                                ((flags & header_flags::phase_change) != 0 ? 4U : 0U);
  const std::uint64_t width = std::uint64_t{1} << (flags & header_flags::size_width);
  const std::uint64_t prefix_size = 4 + skipped + width;
  Fields prefix = reader.record("OHDR", address, prefix_size, object_header);
  prefix.take(skipped);
  Fields block =
      reader.sealed("OHDR", address, checked_add(prefix_size, prefix.number(width)), object_header);
  block.version(2, 2);
  block.take(skipped - 1 + width);
  return block;
}

void read_messages(Fields block, bool is_v2, ObjectHeader& header) {
  // What is left at the end may be too short for even an empty message.
  const std::uint64_t prefix_size = !is_v2 ? 8 : header.tracks_attribute_order ? 6 : 4;
  while (block.rest().size() >= prefix_size) {
    const auto type = static_cast<MessageType>(is_v2 ? block.u8() : block.u16());
    const std::uint64_t size = block.u16();
    const bool is_shared = (block.u8() & Message::shared_flag) != 0;
    if (!is_v2) block.take(3);
    const std::uint64_t order = header.tracks_attribute_order ? block.u16() : 0;
    Buffer body = block.slice(size);
    if (type != MessageType::nil)
      header.messages.push_back({type, std::move(body), is_shared, order});
  }
}

}  // namespace

const Message* ObjectHeader::find(MessageType type) const {
  const auto found = std::ranges::find(messages, type, &Message::type);
  return found == messages.end() ? nullptr : &*found;
}

ObjectHeader HeaderReader::header(Address address) {
  Fields start = record("", address, 6, object_header);
  const bool is_v2 = start.text(5).starts_with("OHDR");
  const std::uint64_t flags = is_v2 ? start.u8() : 0;
  ObjectHeader header{{}, (flags & header_flags::attribute_order) != 0};
  header.messages.reserve(8);
  read_messages(is_v2 ? first_block_v2(*this, address, flags) : first_block_v1(*this, address),
                is_v2, header);

  std::set<Address> seen;
  for (std::size_t i = 0; i < header.messages.size(); ++i) {
    if (header.messages[i].type != MessageType::continuation) continue;
    Fields fields = parse(header.messages[i].body, "a continuation message");
    const Address next = fields.address();
    const std::uint64_t size = fields.length();
    if (!seen.insert(next).second || size < checksum_size)
      reject("{} at address {} has an impossible continuation", object_header, address);
    read_messages(is_v2 ? sealed("OCHK", next, size - checksum_size, object_header)
                        : record("", next, size, object_header),
                  is_v2, header);
  }
  return header;
}

Fields HeaderReader::open(const Message& message, std::string_view what) {
  return parse(message.is_shared ? shared_body(message, what) : message.body, what);
}

Fields HeaderReader::open(const ObjectHeader& header, MessageType type, std::string_view what) {
  const Message* message = header.find(type);
  if (message == nullptr) reject("{} is missing", what);
  return open(*message, what);
}

Buffer HeaderReader::shared_body(const Message& message, std::string_view what) {
  constexpr std::uint64_t in_heap = 1;
  constexpr std::uint64_t id_size = 8;
  Fields fields = parse(message.body, "a shared message");
  const std::uint64_t version = fields.version(1, 3);
  if (fields.u8() == in_heap && version == 3)
    return shared_heap(message.type).at(fields.slice(id_size));
  if (version == 1) fields.take(6 + widths().length);
  const ObjectHeader owner = header(fields.address());
  const Message* found = owner.find(message.type);
  if (found == nullptr || found->is_shared) reject("{} is not in the object that shares it", what);
  return found->body;
}

const FractalHeap& HeaderReader::shared_heap(MessageType type) {
  constexpr std::string_view what = "the shared message table";
  if (const auto known = shared_heaps_.find(type); known != shared_heaps_.end())
    return known->second;
  const ObjectHeader extension = header(file().extension);
  const Message* message = extension.find(MessageType::shared_message_table);
  if (message == nullptr) reject("{} is missing", what);
  Fields fields = parse(message->body, what);
  fields.version(0, 0);
  const Address address = fields.address();
  Fields table = sealed("SMTB", address, 4 + fields.u8() * (14 + 2 * widths().address), what);

  const MessageType filed_as = type == MessageType::old_fill_value ? MessageType::fill_value : type;
  while (!table.at_end()) {
    table.version(0, 0);
    table.take(1);
    const std::uint64_t types = table.u16();
    table.take(10 + widths().address);  // The index, which only finds duplicates.
    const Address heap = table.address();
    if ((types >> static_cast<unsigned>(filed_as) & 1) != 0)
      return shared_heaps_.try_emplace(type, *this, heap).first->second;
  }
  reject("{} has no place for messages of type {}", what, static_cast<unsigned>(type));
}

}  // namespace tenfold::formats::hdf5
