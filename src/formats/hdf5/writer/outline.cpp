// An archive is a flat list of names, and HDF5 needs a tree. Each prefix of a name that ends before
// a "/" becomes a group, and tied tensors become one dataset with several hard links. Groups that
// the archive's payload lists are made too, even if they hold no tensor. A link needs its target's
// address, so the datasets' headers are placed first, and each group after the groups inside it.
#include "formats/hdf5/writer/outline.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "core/checked.h"
#include "formats/hdf5/writer/type.h"
#include "io/identity.h"
#include "model/layout.h"
#include "model/payload.h"
#include "transforms/elements.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Returns the path before the last "/", which is empty for a member of the root group.
std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

Outline::Dataset describe(const Archive::Entry& entry, AttributeWriter& writer) {
  const auto& [name, tensor] = entry;
  const std::uint64_t size = tensor.dtype() == DType::string ? GlobalHeapWriter::reference_size
                                                             : item_size(tensor.parts()[0]);
  Outline::Dataset dataset{
      {tensor.shape(), encode_type_of(tensor).value_or(""), size, checked_mul(tensor.size(), size)},
      &entry};
  const bool notes_type = tensor.dtype() == DType::bfloat16;
  if (notes_type) writer.add(dataset.attributes, keras_dtype_key, to_string(DType::bfloat16), name);
  for (const auto& [key, value] : tensor.attributes()) {
    const std::string label = fmt::format("{}/{}", name, key);
    if (!notes_type || key != keras_dtype_key) {
      writer.add(dataset.attributes, key, value, label);
    } else if (value != to_string(DType::bfloat16)) {
      writer.drop(label);
    }
  }
  return dataset;
}

}  // namespace

io::Input Outline::Dataset::input() const {
  // A bool that is neither 0 nor 1 would be no member of the enum.
  return {transforms::canonical_bits(entry->tensor.parts()[0], entry->tensor.size()), entry->name};
}

Outline::Outline(const Archive& archive, AttributeWriter& attributes) : archive_(archive) {
  add_datasets(attributes);
  std::size_t position = 0;
  for (const auto& entry : archive) add_member(entry.name, false, dataset_of_[position++]);

  std::unordered_set<std::string_view> names;
  for (const auto& [name, tensor] : archive) {
    if (group_positions_.contains(name)) {
      throw Error(ErrorKind::loss,
                  "hdf5 cannot hold it, since other names make a group of its name")
          .suggest("; rename it or pass {}", {{"exclude"}})
          .in_tensor(name);
    }
    names.insert(name);
  }
  if (archive.payload()) {
    for (const std::string& path : archive.payload()->groups) {
      // The group is left out if a tensor has its path, or the path of one of its ancestors.
      std::string_view start = path;
      while (!start.empty() && !names.contains(start)) start = parent_of(start);
      auto steps = std::views::split(path, '/');
      const auto is_name = [](auto step) { return is_link_name({step.begin(), step.end()}); };
      if (start.empty() && std::ranges::all_of(steps, is_name)) group_at(path);
    }
  }
  add_metadata(attributes);
}

void Outline::add_datasets(AttributeWriter& attributes) {
  const std::span entries(archive_.begin(), archive_.end());
  std::vector<io::Input> inputs;
  inputs.reserve(entries.size());
  for (const auto& [name, tensor] : entries) inputs.push_back({tensor.parts()[0].source, name});
  const std::vector<std::size_t> storages = io::first_of_same_storage(inputs);

  // One storage may be seen in several shapes or types, each of which is a dataset. Tensors that
  // share a storage but not its owner are only equal, and are never compared.
  std::map<std::pair<std::size_t, const void*>, std::vector<std::size_t>> views;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    std::vector<std::size_t>& candidates = views[{storages[i], inputs[i].identity().owner}];
    const auto tied = std::ranges::find_if(candidates, [&](std::size_t dataset) {
      return datasets_[dataset].entry->tensor.is_tied_to(entries[i].tensor);
    });
    dataset_of_.push_back(tied != candidates.end() ? *tied : datasets_.size());
    if (tied == candidates.end()) {
      if (entries[i].tensor.nbytes() != 0) candidates.push_back(datasets_.size());
      datasets_.push_back(describe(entries[i], attributes));
    }
    ++datasets_[dataset_of_[i]].link_count;
  }
}

/// Makes each metadata key an attribute of the deepest group whose path it starts with.
void Outline::add_metadata(AttributeWriter& attributes) {
  for (const auto& [key, value] : archive_.metadata()) {
    std::string_view path = parent_of(key.ends_with('/') ? "" : std::string_view(key));
    while (!path.empty() && !group_positions_.contains(path)) path = parent_of(path);
    const std::string_view name = std::string_view(key).substr(path.empty() ? 0 : path.size() + 1);
    attributes.add(groups_[group_at(path)].attributes, name, value, key);
  }
}

void Outline::add_member(std::string_view path, bool is_group, std::size_t position) {
  const std::size_t parent = group_at(parent_of(path));
  groups_[parent].members.push_back({path.substr(path.rfind('/') + 1), is_group, position});
}

/// Returns the group's index in `groups_`, after creating it and its ancestors if need be.
std::size_t Outline::group_at(std::string_view path) {
  if (path.empty()) return 0;
  if (const auto known = group_positions_.find(path); known != group_positions_.end())
    return known->second;
  group_at(parent_of(path));
  const std::size_t position = groups_.size();
  groups_.emplace_back();
  group_positions_.emplace(path, position);
  add_member(path, true, position);
  return position;
}

Address Outline::place(Image& image) const {
  std::vector<Address> datasets;
  datasets.reserve(datasets_.size());
  for (const Dataset& dataset : datasets_) datasets.push_back(place_dataset(image, dataset));

  std::vector<Address> groups(groups_.size());
  for (std::size_t i = groups_.size(); i-- > 0;) {
    std::vector<HardLink> links;
    for (const auto& [name, is_group, position] : groups_[i].members)
      links.push_back({name, (is_group ? groups : datasets)[position]});
    groups[i] = place_group(image, links, groups_[i].attributes);
  }
  return groups[0];
}

}  // namespace tenfold::formats::hdf5
