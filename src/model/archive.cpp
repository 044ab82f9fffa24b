#include <tenfold/archive.h>

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "core/nearest.h"

namespace tenfold {

// The slots are a hash table with open addressing. The low bits of a slot are a position plus one,
// or 0 if it is free. The bits above those are more of the name's hash, so that a search looks at
// hardly any other name.

Archive::Slot Archive::slot_of(std::string_view name) const {
  const auto mask = static_cast<std::uint32_t>(slots_.size() - 1);
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
  for (Slot slot{.index = hash & mask, .tag = hash & ~mask};;
       slot.index = (slot.index + 1) & mask) {
    const std::uint32_t held = slots_[slot.index];
    slot.number = held & mask;
    if (held == 0 || ((held & ~mask) == slot.tag && entries_[slot.number - 1].name == name))
      return slot;
  }
}

void Archive::reserve(std::size_t count) {
  entries_.reserve(count);
  if (2 * count >= slots_.size()) rebuild_slots(count);
}

void Archive::rebuild_slots(std::size_t room) {
  slots_.assign(std::bit_ceil(2 * room + 16), 0);
  for (std::uint32_t i = 0; i < entries_.size(); ++i) {
    const Slot slot = slot_of(entries_[i].name);
    slots_[slot.index] = slot.tag | (i + 1);
  }
}

std::uint32_t Archive::lookup(std::string_view name) const {
  if (slots_.empty()) return 0;
  const std::uint32_t slot = slot_of(name).number;
  const Value* meant = slot == 0 ? aliases_.find(name) : nullptr;
  return meant == nullptr ? slot : slot_of(meant->as_string()).number;
}

std::size_t Archive::position_of(std::string_view name) const {
  if (const std::uint32_t slot = lookup(name); slot != 0) return slot - 1;
  // Programs also ask for tensors that may be absent, so the search must stay quick.
  constexpr std::size_t most_searched = 20'000;
  Nearest nearest(name);
  for (std::size_t i = 0; i < std::min(size(), most_searched); ++i)
    nearest.consider(entries_[i].name);
  throw Error(ErrorKind::tensor_not_found, "there is no such tensor" + nearest.advice())
      .in_tensor(name);
}

void Archive::add(std::string name, Tensor tensor) {
  if (2 * entries_.size() >= slots_.size()) rebuild_slots(2 * entries_.size());
  const Slot slot = slot_of(name);
  if (slot.number != 0)
    throw Error(ErrorKind::invalid_argument, "the name comes twice").in_tensor(name);
  entries_.push_back({std::move(name), std::move(tensor)});
  slots_[slot.index] = slot.tag | static_cast<std::uint32_t>(entries_.size());
}

void Archive::replace(std::string_view name, Tensor tensor) {
  Entry& entry = entries_[position_of(name)];
  entry.tensor = std::move(tensor);
  ties_.erase(entry.name);
}

void Archive::remove(std::string_view name) {
  const auto entry = entries_.begin() + static_cast<std::ptrdiff_t>(position_of(name));
  ties_.erase(entry->name);
  entries_.erase(entry);
  rebuild_slots(entries_.size());
}

void Archive::remove_if(const std::function<bool(const Entry&)>& unwanted) {
  std::vector<Entry> kept;
  std::ranges::remove_copy_if(entries_, std::back_inserter(kept), unwanted);
  entries_ = std::move(kept);
  rebuild_slots(entries_.size());
  std::erase_if(ties_, [&](const auto& tie) { return !contains(tie.first); });
}

const Tensor& Archive::at(std::string_view name) const {
  return entries_[position_of(name)].tensor;
}

const Tensor* Archive::find(std::string_view name) const {
  const std::uint32_t slot = lookup(name);
  return slot == 0 ? nullptr : &entries_[slot - 1].tensor;
}

}  // namespace tenfold
