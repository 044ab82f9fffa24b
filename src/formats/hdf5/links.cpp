#include "formats/hdf5/links.h"

#include <algorithm>

#include "core/checked.h"
#include "formats/hdf5/btree.h"

namespace tenfold::formats::hdf5 {
namespace {

/// The old kind of group: a B-tree of symbol nodes, whose names are in a local heap.
std::vector<Link> read_symbol_table(Reader& reader, Fields message) {
  constexpr std::string_view local_heap = "a local heap";
  constexpr std::string_view symbol_node = "a symbol table node";
  constexpr std::uint64_t soft_link_cache = 2;
  const Widths widths = reader.widths();
  const Address tree = message.address();
  Fields heap =
      reader.record("HEAP", message.address(), 8 + 2 * widths.length + widths.address, local_heap);
  heap.version(0, 0);
  heap.take(3);
  const std::uint64_t heap_size = heap.length();
  heap.length();  // The free list.
  const Buffer names = reader.bytes(heap.address(), heap_size, local_heap);
  const auto text_at = [&](std::uint64_t offset) {
    Fields fields = reader.parse(names, local_heap);
    fields.take(offset);
    std::string text(fields.terminated());
    reader.charge(text.size());
    return text;
  };

  std::vector<Link> links;
  walk_btree1(reader, tree, NodeType::group, widths.length, [&](Fields&, Address node) {
    constexpr std::uint64_t prefix_size = 8;
    Fields prefix = reader.record("SNOD", node, prefix_size, symbol_node);
    prefix.version(1, 1);
    prefix.take(1);
    const std::uint64_t size = checked_mul(prefix.u16(), widths.length + widths.address + 24);
    for (Fields entry = reader.record("", node + prefix_size, size, symbol_node);
         !entry.at_end();) {
      Link link{.name = text_at(entry.length()), .address = entry.address()};
      const std::uint64_t cache = entry.u32();
      entry.take(4);
      const std::uint64_t path = entry.u32();
      entry.take(12);
      if (cache == soft_link_cache) {
        link.type = Link::Type::soft;
        link.path = text_at(path);
      }
      links.push_back(std::move(link));
    }
  });
  return links;
}

Link parse_link(const Reader& reader, Buffer message) {
  Fields fields = reader.parse(std::move(message), "a link");
  fields.version(1, 1);
  const std::uint64_t flags = fields.u8();
  Link link;
  if ((flags & link_flags::type) != 0) link.type = fields.read<Link::Type>();
  if ((flags & link_flags::order) != 0) link.creation_order = fields.number(8);
  if ((flags & link_flags::charset) != 0) fields.take(1);
  link.name = fields.text(fields.number(std::uint64_t{1} << (flags & link_flags::name_width)));
  if (link.type == Link::Type::hard) link.address = fields.address();
  if (link.type == Link::Type::soft) link.path = fields.text(fields.u16());
  if (link.type == Link::Type::external) {
    fields.take(3);  // The length of the rest, and a byte of version and flags.
    link.file = fields.terminated();
    link.path = fields.terminated();
  }
  return link;
}

/// The new kind: link messages, in the header if they are few and otherwise in a fractal heap.
std::vector<Link> read_link_messages(HeaderReader& reader, const ObjectHeader& header) {
  Fields info = reader.open(header, MessageType::link_info, "a group's link info");
  info.version(0, 0);
  if ((info.u8() & order_flags::tracked) != 0) info.take(8);
  std::vector<Link> links;
  if (const Address address = info.address(); address != undefined) {
    const FractalHeap heap(reader, address);
    walk_btree2(reader, info.address(), RecordType::link_name, [&](Fields& record) {
      record.u32();  // The name's hash.
      links.push_back(parse_link(reader, heap.at(record.slice(link_id_size))));
    });
    return links;
  }
  for (const Message& message : header.messages) {
    if (message.type == MessageType::link) links.push_back(parse_link(reader, message.body));
  }
  return links;
}

}  // namespace

bool is_group(const ObjectHeader& header) {
  return header.find(MessageType::link_info) != nullptr ||
         header.find(MessageType::symbol_table) != nullptr;
}

std::vector<Link> read_links(HeaderReader& reader, const ObjectHeader& header) {
  std::vector<Link> links =
      header.find(MessageType::link_info) != nullptr
          ? read_link_messages(reader, header)
          : read_symbol_table(reader,
                              reader.open(header, MessageType::symbol_table, "a symbol table"));
  for (const Link& link : links) {
    if (!is_link_name(link.name)) reject("a link has the impossible name {}", quote(link.name));
  }
  if (!std::ranges::is_sorted(links, {}, &Link::name)) std::ranges::sort(links, {}, &Link::name);
  if (const auto twice = std::ranges::adjacent_find(links, {}, &Link::name); twice != links.end())
    reject("a group has two links named {}", quote(twice->name));
  return links;
}

}  // namespace tenfold::formats::hdf5
