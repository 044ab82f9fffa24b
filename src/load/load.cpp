// Loading decides for each tensor whether its stored bytes can serve as they are. Those are mapped,
// and all the others are then copied together, in parallel. A tied tensor gets the array of its
// first name.
#include <tenfold/load.h>

#include <algorithm>
#include <map>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "io/file.h"
#include "io/memory.h"
#include "io/read.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/ties.h"
#include "transforms/cast.h"
#include "transforms/elements.h"
#include "transforms/spared.h"
#include "transforms/strided.h"

namespace tenfold {
namespace {

/// Loads some tensors: maps those that can be mapped, then copies the rest together.
class Loader {
 public:
  /// With `whole_files`, one mapping of a file serves all its tensors.
  Loader(const LoadOptions& options, std::size_t count, bool whole_files)
      : options_(options), whole_files_(whole_files) {
    arrays_.reserve(count);
    inputs_.reserve(count);
  }

  /// With `may_map` false, the array is a copy whatever the options say.
  void add(const Tensor& stored, std::optional<std::string_view> name, bool may_map,
           bool may_cast = true) {
    // Counting references is much of what a small tensor costs, so none is taken without need.
    const auto cast =
        options_.dtype && may_cast
            ? std::optional(transforms::cast_floating(stored, options_.dtype, options_.cast))
            : std::nullopt;
    const Tensor& tensor = cast ? *cast : stored;
    const Part& part = fixed_width_part(tensor, "make an array of");
    const SourcePtr unpacked = is_packed(part.dtype)
                                   ? transforms::unpack(part.source, part.dtype, tensor.size())
                                   : nullptr;
    const SourcePtr& source = unpacked ? unpacked : part.source;
    Array& array = arrays_.emplace_back(part.dtype, tensor.shape());
    const transforms::Strided* strided =
        transforms::strided_under(*source, tensor.shape(), item_size(part));
    array.strides =
        strided != nullptr ? strided->strides : row_major_strides(array.shape, item_size(part));
    if (may_map && options_.memory != Memory::owned && source->size() != 0 &&
        map(strided != nullptr ? *strided->base : *source, item_size(part), array))
      return;
    if (strided != nullptr) array.strides = row_major_strides(array.shape, item_size(part));
    array.extent = source->size();
    array.writable = true;
    copied_.push_back(arrays_.size() - 1);
    inputs_.push_back({source, name});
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
  bool map(const ByteSource& base, std::uint64_t size, Array& array) {
    const auto is_usable = [&](std::int64_t stride) {
      return stride >= 0 && static_cast<std::uint64_t>(stride) % size == 0;
    };
    const auto identity = base.identity();
    const std::size_t alignment =
        is_numeric(array.dtype) ? item_size(component_type(array.dtype)) : 1;
    if (!std::ranges::all_of(array.strides, is_usable) || identity.offset % alignment != 0)
      return false;

    array.writable = options_.memory == Memory::private_;
    if (array.writable) {
      array.data = map_private(base, identity);
    } else if (const auto view = base.view(); view && io::is_aligned(view->data(), alignment)) {
      array.data = {std::make_shared<Buffer>(*view), const_cast<std::byte*>(view->data())};
    }
    array.extent = base.size();
    return array.data != nullptr;
  }

  std::shared_ptr<std::byte> map_private(const ByteSource& range,
                                         const ByteSource::Identity& identity) {
    const io::File* file = io::File::holding(identity);
    const std::uint64_t offset = identity.offset;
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

}  // namespace

Tensor cast_floats(const Tensor& tensor, DType dtype, Casting cast) {
  return transforms::cast_floating(tensor, dtype, cast);
}

Array load(const Tensor& tensor, const LoadOptions& options) {
  Loader loader(options, 1, false);
  loader.add(tensor, std::nullopt, true);
  return std::move(loader.finish()[0]);
}

std::vector<Array> load(const Archive& archive, const LoadOptions& options) {
  // Read-only arrays gain nothing from a tie that has to be verified first.
  const auto ties = find_ties(
      archive, options.memory == Memory::shared ? RecordedTies::ignore : RecordedTies::verify);
  const std::span entries(archive.begin(), archive.size());
  const auto spared = options.dtype ? transforms::spared_from_cast(archive, options.execution)
                                    : transforms::Names();
  Loader loader(options, entries.size(), true);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (ties[i].first != i) {
      loader.add_tied(ties[i].first);
      continue;
    }
    // Tensors that share bytes without being tied get a copy, so that an edit reaches only one.
    in_tensor(entries[i].name, [&] {
      loader.add(entries[i].tensor, entries[i].name,
                 !ties[i].overlaps || options.memory == Memory::shared,
                 !spared.contains(entries[i].name));
    });
  }
  return loader.finish();
}

}  // namespace tenfold
