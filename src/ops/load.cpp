#include <tenfold/load.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "formats/table.h"
#include "io/file.h"
#include "io/memory.h"
#include "io/read.h"
#include "io/source.h"
#include "model/layout.h"
#include "transforms/cast.h"
#include "transforms/elements.h"
#include "transforms/strided.h"

namespace tenfold {
namespace {

/// Loads some tensors: maps those that can be mapped, then copies the rest together.
class Loader {
 public:
  /// With `whole_files`, one mapping of a file serves all its tensors.
  Loader(const LoadOptions& options, bool whole_files)
      : options_(options), whole_files_(whole_files) {}

  /// With `may_map` false, the array is a copy whatever the options say.
  void add(const Tensor& stored, std::optional<std::string_view> name, bool may_map) {
    const Tensor tensor = transforms::cast_floating(stored, options_.dtype, options_.casting);
    const Part& part = fixed_width_part(tensor, "make an array of");
    SourcePtr source = transforms::unpack(part.source, part.dtype, tensor.size());
    Array& array = arrays_.emplace_back(part.dtype, tensor.shape());
    if (may_map && options_.memory != Memory::owned && source->size() != 0 &&
        map(transforms::as_strided(source, tensor.shape(), item_size(part)), array)) {
      return;
    }
    array.strides = row_major_strides(array.shape, item_size(part));
    array.extent = source->size();
    array.writable = true;
    copied_.push_back(arrays_.size() - 1);
    inputs_.push_back({std::move(source), name});
  }

  /// Adds an array that shares the memory of an earlier one.
  void add_tied(std::size_t earlier) { arrays_.push_back({.tied_to = earlier}); }

  std::vector<Array> finish() {
    std::vector<std::uint64_t> sizes;
    sizes.reserve(inputs_.size());
    for (const io::Input& input : inputs_) sizes.push_back(input.source->size());
    std::vector<std::span<std::byte>> outputs;
    for (io::Block& block : io::allocate_together(sizes)) {
      outputs.push_back(block.bytes());
      arrays_[copied_[outputs.size() - 1]].data = std::move(block.data);
    }
    io::read_all(inputs_, outputs, options_.execution);
    for (Array& array : arrays_) {
      if (const auto earlier = array.tied_to) {
        array = arrays_[*earlier];
        array.tied_to = earlier;
      }
    }
    return std::move(arrays_);
  }

 private:
  bool map(transforms::Strided strided, Array& array) {
    const auto is_usable = [&](std::int64_t stride) {
      return stride >= 0 && static_cast<std::uint64_t>(stride) % strided.item_size == 0;
    };
    const auto identity = strided.base->identity();
    const std::size_t alignment =
        is_numeric(array.dtype) ? item_size(component_type(array.dtype)) : 1;
    if (!std::ranges::all_of(strided.strides, is_usable) || identity.offset % alignment != 0)
      return false;
    const auto view = strided.base->view();
    if (!view || !io::is_aligned(view->data(), alignment)) return false;

    array.writable = options_.memory == Memory::private_;
    if (array.writable) {
      array.data = map_private(*strided.base, identity.offset);
    } else {
      array.data = {std::make_shared<Buffer>(*view), const_cast<std::byte*>(view->data())};
    }
    array.strides = std::move(strided.strides);
    array.extent = view->size();
    return array.data != nullptr;
  }

  std::shared_ptr<std::byte> map_private(const ByteSource& range, std::uint64_t offset) {
    const io::File* file = io::File::holding(range);
    if (file == nullptr) return nullptr;
    if (!whole_files_) {
      // A process may have only so many mappings, and a small copy is quicker than one.
      constexpr std::uint64_t worth_mapping = 64 << 10;
      return range.size() < worth_mapping
                 ? nullptr
                 : file->map_private(offset, range.size()).value_or(io::Block{}).data;
    }
    auto [mapping, is_new] = mappings_.try_emplace(file);
    if (is_new) mapping->second = file->map_private(0, file->size()).value_or(io::Block{}).data;
    return mapping->second
               ? std::shared_ptr<std::byte>(mapping->second, mapping->second.get() + offset)
               : nullptr;
  }

  const LoadOptions& options_;
  bool whole_files_;
  std::vector<Array> arrays_;
  std::vector<std::size_t> copied_;
  std::vector<io::Input> inputs_;
  std::map<const io::File*, std::shared_ptr<std::byte>> mappings_;
};

bool merges_equal_tensors(const Archive& archive) {
  const auto format = std::ranges::find(formats::all(), archive.format(), &formats::Format::id);
  return format != formats::all().end() && format->merges_equal_tensors;
}

/// Whether all its elements are the same. Trained weights tell at the first look.
bool is_constant(const Tensor& tensor) {
  const Part& part = tensor.parts()[0];
  const SourcePtr source = transforms::unpack(part.source, part.dtype, tensor.size());
  const std::uint64_t item = item_size(part);
  const std::uint64_t step = align_up(64 << 10, item);
  for (std::uint64_t at = 0; at + item < source->size(); at += step) {
    const Buffer run = io::fetch(*source, at, std::min(step + item, source->size() - at));
    if (std::memcmp(run.data(), run.data() + item, run.size() - item) != 0) return false;
  }
  return true;
}

}  // namespace

Array load(const Tensor& tensor, const LoadOptions& options) {
  Loader loader(options, false);
  loader.add(tensor, std::nullopt, true);
  return std::move(loader.finish()[0]);
}

std::vector<Array> load(const Archive& archive, const LoadOptions& options) {
  const std::span entries(archive.begin(), archive.end());
  std::vector<io::Input> inputs;
  inputs.reserve(entries.size());
  for (const auto& entry : entries) {
    inputs.push_back(
        {in_tensor(entry.name,
                   [&] { return fixed_width_part(entry.tensor, "make an array of").source; }),
         entry.name});
  }
  const auto first = io::first_of_same_storage(inputs);

  Loader loader(options, true);
  // For each storage that is used more than once, the tensors over it that are not tied.
  std::map<std::size_t, std::vector<std::size_t>> sharers;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (first[i] != i && inputs[i].source->size() != 0) {
      auto& others = sharers.try_emplace(first[i], 1, first[i]).first->second;
      const auto tied = std::ranges::find_if(
          others, [&](std::size_t j) { return entries[i].tensor.is_tied_to(entries[j].tensor); });
      // Zeros, ones and step counts are equal by chance, and training would edit each on its own.
      if (tied == others.end()) {
        others.push_back(i);
      } else if (options.memory == Memory::shared || !merges_equal_tensors(archive) ||
                 !in_tensor(entries[i].name, [&] { return is_constant(entries[i].tensor); })) {
        loader.add_tied(*tied);
        continue;
      }
    }
    // The same bytes under another type or shape are not a tie, so an edit must not reach them.
    in_tensor(entries[i].name, [&] {
      loader.add(entries[i].tensor, entries[i].name,
                 first[i] == i || options.memory == Memory::shared);
    });
  }
  return loader.finish();
}

}  // namespace tenfold
