// Each object gets a version 2 header in a single block. Its links, and likewise its attributes,
// are messages in that header if they are few and small (compact storage). Otherwise they go in a
// fractal heap, with a B-tree that indexes them by the hash of their names and, for links, a second
// one by creation order (dense storage). The heap and the trees are placed first, since the header
// holds their addresses.
#include "formats/hdf5/writer/object.h"

#include <algorithm>
#include <tuple>

#include "formats/hdf5/writer/dense.h"
#include "formats/hdf5/writer/type.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Whether the messages go in the header. The limit on their number is HDF5's default.
bool is_compact(const NamedMessages& messages) {
  return messages.bodies.size() <= 8 && std::ranges::all_of(messages.bodies, [](const auto& body) {
           return body.size() <= largest_message;
         });
}

/// Places a B-tree that has the record `record(i, hash)` for each `names[i]`, sorted by hash.
template <class MakeRecord>
Address place_name_index(Image& image, RecordType type, std::span<const std::string_view> names,
                         MakeRecord record) {
  std::vector<std::tuple<std::uint32_t, std::string_view, std::size_t>> keys;
  keys.reserve(names.size());
  for (const std::string_view name : names)
    keys.emplace_back(lookup3(bytes_of(name)), name, keys.size());
  std::ranges::sort(keys);
  std::vector<std::string> records;
  records.reserve(keys.size());
  for (const auto& [hash, name, i] : keys) records.push_back(record(i, hash));
  return place_btree2(image, type, records);
}

/// Returns the flag bits that give the width of a field for `size`: 0 to 3, for 1, 2, 4 or 8 bytes.
unsigned width_code(std::uint64_t size) {
  return static_cast<unsigned>(std::countr_zero(std::bit_ceil(width_for(size))));
}

class HeaderBuilder {
 public:
  HeaderBuilder(Image& image, const NamedMessages& attributes)
      : image_(image), attributes_(attributes), tracks_order_(attributes.names.size() < 0xffff) {}

  void add(MessageType type, std::string_view body, std::uint64_t order = 0) {
    messages_.u8(type).u16(body.size()).u8(0).number(tracks_order_ ? 2 : 0, order).text(body);
  }

  Address place() {
    if (!attributes_.names.empty()) add_attributes();
    const unsigned code = width_code(messages_.size());
    Record header("OHDR");
    header.u8(2).u8(code | (tracks_order_ ? header_flags::attribute_order : 0));
    header.number(std::uint64_t{1} << code, messages_.size());
    return image_.place(header.text(messages_.take()).seal().take());
  }

 private:
  void add_attributes() {
    const std::span bodies(attributes_.bodies);
    Record info;
    info.u8(0)
        .u8(tracks_order_ ? order_flags::tracked : 0)
        .number(tracks_order_ ? 2 : 0, bodies.size());
    if (is_compact(attributes_)) {
      add(MessageType::attribute_info, info.u64(undefined).u64(undefined).take());
      for (std::size_t i = 0; i < bodies.size(); ++i) add(MessageType::attribute, bodies[i], i);
      return;
    }
    const PlacedHeap heap = place_fractal_heap(image_, bodies, attribute_id_size);
    const Address by_name = place_name_index(
        image_, RecordType::attribute_name, attributes_.names, [&](std::size_t i, auto hash) {
          return Record(heap.ids[i]).u8(0).u32(tracks_order_ ? i : 0xffff).u32(hash).take();
        });
    add(MessageType::attribute_info, info.u64(heap.header).u64(by_name).take());
  }

  Image& image_;
  const NamedMessages& attributes_;
  /// False if there are too many attributes for a creation order, which has 16 bits.
  bool tracks_order_;
  Record messages_;
};

std::string encode_link(const HardLink& link, std::uint64_t order) {
  const unsigned code = width_code(link.name.size());
  Record message;
  message.u8(1)
      .u8(code | link_flags::order | link_flags::charset)
      .u64(order)
      .u8(is_utf8(link.name));
  return message.number(std::uint64_t{1} << code, link.name.size())
      .text(link.name)
      .u64(link.target)
      .take();
}

/// Adds the addresses of the heap and of its two indexes to `info`.
void place_dense_links(Image& image, const NamedMessages& links, Record& info) {
  const PlacedHeap heap = place_fractal_heap(image, links.bodies, link_id_size);
  const Address by_name = place_name_index(
      image, RecordType::link_name, links.names,
      [&](std::size_t i, auto hash) { return Record().u32(hash).text(heap.ids[i]).take(); });
  std::vector<std::string> in_order;
  in_order.reserve(heap.ids.size());
  for (const std::string& id : heap.ids)
    in_order.push_back(Record().u64(in_order.size()).text(id).take());
  info.u64(heap.header).u64(by_name).u64(place_btree2(image, RecordType::link_order, in_order));
}

void add_contiguous_layout(HeaderBuilder& header, const DatasetRecord& dataset) {
  constexpr unsigned allocate_late_and_fill_if_set = 0x0a;
  header.add(MessageType::fill_value, Record().u8(3).u8(allocate_late_and_fill_if_set).take());
  header.add(MessageType::layout,
             Record().u8(3).u8(LayoutClass::contiguous).u64(dataset.data).u64(dataset.size).take());
}

void add_chunked_layout(HeaderBuilder& header, const DatasetRecord& dataset) {
  constexpr unsigned allocate_by_chunk_and_fill_if_set = 0x0b;
  constexpr unsigned optional = 0x01;
  constexpr unsigned deflate_level = 6;
  header.add(MessageType::fill_value, Record().u8(3).u8(allocate_by_chunk_and_fill_if_set).take());
  Record filters;
  filters.u8(2).u8(2);
  filters.u16(filter_ids::shuffle).u16(optional).u16(1).u32(dataset.item_size);
  filters.u16(filter_ids::deflate).u16(optional).u16(1).u32(deflate_level);
  header.add(MessageType::filter_pipeline, filters.take());
  Record layout;
  layout.u8(3).u8(LayoutClass::chunked).u8(dataset.shape.size() + 1).u64(dataset.data);
  for (const std::uint64_t length : dataset.chunk_shape) layout.u32(length);
  header.add(MessageType::layout, layout.u32(dataset.item_size).take());
}

}  // namespace

Address place_dataset(Image& image, const DatasetRecord& dataset) {
  HeaderBuilder header(image, dataset.attributes);
  header.add(MessageType::dataspace, encode_dataspace(dataset.shape));
  header.add(MessageType::datatype, dataset.type);
  (dataset.chunk_shape.empty() ? add_contiguous_layout : add_chunked_layout)(header, dataset);
  if (dataset.link_count > 1)
    header.add(MessageType::reference_count, Record().u8(0).u32(dataset.link_count).take());
  return header.place();
}

Address place_group(Image& image, std::span<const HardLink> links,
                    const NamedMessages& attributes) {
  NamedMessages messages;
  for (const HardLink& link : links) {
    messages.bodies.push_back(encode_link(link, messages.names.size()));
    messages.names.push_back(link.name);
  }
  const bool compact = is_compact(messages);
  Record info;
  info.u8(0).u8(order_flags::tracked | order_flags::indexed).u64(links.size());
  if (compact) {
    info.u64(undefined).u64(undefined).u64(undefined);
  } else {
    place_dense_links(image, messages, info);
  }

  HeaderBuilder header(image, attributes);
  header.add(MessageType::link_info, info.take());
  header.add(MessageType::group_info, Record().u8(0).u8(0).take());
  if (compact) {
    for (const std::string& body : messages.bodies) header.add(MessageType::link, body);
  }
  return header.place();
}

}  // namespace tenfold::formats::hdf5
