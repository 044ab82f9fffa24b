#include "formats/hdf5/global_heap.h"

#include <algorithm>

#include "core/checked.h"

namespace tenfold::formats::hdf5 {
namespace {

std::string_view without_padding(std::string_view text, Datatype::Padding padding) {
  if (padding == Datatype::Padding::terminated) return text.substr(0, text.find('\0'));
  // An element that was never written is NULs, whatever the padding.
  if (padding == Datatype::Padding::spaces) text = text.substr(0, text.find_last_not_of(' ') + 1);
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

}  // namespace

std::vector<std::string> GlobalHeap::strings(const Datatype& type, Buffer items) {
  const bool is_fixed = type.type_class == TypeClass::string;
  if (!is_fixed && type.item_size != 8 + reader_.widths().address)
    reject("a variable-length string cannot be stored in {} bytes", type.item_size);
  std::vector<std::string> result(items.size() / type.item_size);
  std::vector<Reference> references;
  Fields fields = reader_.parse(std::move(items), "the strings");
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (is_fixed) {
      result[i] = without_padding(fields.text(type.item_size), type.padding);
    } else {
      const std::uint64_t size = fields.u32();
      references.push_back({fields.address(), fields.u32(), size, i});
    }
  }
  // The references may be in any order. Sorting them by address has each collection read only once.
  std::ranges::sort(references, {}, &Reference::address);
  for (const Reference& reference : references)
    result[reference.position] = object(reference.address, reference.index, reference.size);
  return result;
}

std::string_view GlobalHeap::object(Address address, std::uint64_t index, std::uint64_t size) {
  if (size == 0 || address == 0) return {};
  const auto& objects = collection(address).objects;
  const auto found = objects.find(index);
  if (found == objects.end() || found->second.size() != size)
    reject("the global heap at address {} has no object {} of {} bytes", address, index, size);
  reader_.charge(size);
  return found->second;
}

const GlobalHeap::Collection& GlobalHeap::collection(Address address) {
  constexpr std::string_view what = "a global heap";
  constexpr std::uint64_t most_kept = 16 << 20;
  // Both the collection's prefix and an object's are padded to this, whatever a length's width.
  constexpr std::uint64_t prefix_size = 16;
  if (const auto known = collections_.find(address); known != collections_.end())
    return known->second;
  if (kept_ > most_kept) {
    collections_.clear();
    kept_ = 0;
  }

  Fields prefix = reader_.record("GCOL", address, prefix_size, what);
  prefix.version(1, 1);
  prefix.take(3);
  Collection collection{reader_.bytes(address, prefix.length(), what)};
  Fields fields = reader_.parse(collection.bytes, what);
  fields.take(prefix_size);
  while (fields.rest().size() >= prefix_size) {
    const std::uint64_t index = fields.u16();
    if (index == 0) break;  // The rest is free.
    fields.take(6);
    const std::uint64_t size = fields.length();
    fields.take(8 - reader_.widths().length);
    collection.objects.emplace(index, fields.text(size));
    fields.take(std::min(align_up(size, 8) - size, fields.rest().size()));
  }
  kept_ += collection.bytes.size();
  return collections_.emplace(address, std::move(collection)).first->second;
}

}  // namespace tenfold::formats::hdf5
