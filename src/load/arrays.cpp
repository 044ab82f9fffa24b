#include "load/arrays.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/shape.h"
#include "io/memory.h"
#include "layouts/ggml.h"
#include "model/layout.h"
#include "transforms/cast.h"
#include "transforms/elements.h"
#include "transforms/strided.h"

namespace tenfold::loading {

const SourcePtr& stored_bytes(const Tensor& tensor) {
  if (ggml_type_of(tensor) != nullptr) return tensor.parts()[0].source;
  return fixed_width_part(tensor, "read the bytes of").source;
}

SourcePtr ArrayPlanner::plan(const Tensor& stored, bool may_map, bool may_cast, Array& array) {
  // Counting references is much of what a small tensor costs, so none is taken without need.
  const auto cast =
      options_.dtype && may_cast
          ? std::optional(transforms::cast_floating(stored, options_.dtype, options_.cast))
          : std::nullopt;
  const Tensor& tensor = cast ? *cast : stored;
  const Part& part = fixed_width_part(tensor, "make an array of");
  const SourcePtr unpacked =
      is_packed(part.dtype) ? transforms::unpack(part.source, part.dtype, tensor.size()) : nullptr;
  const SourcePtr& source = unpacked ? unpacked : part.source;
  array.dtype = part.dtype;
  array.shape = tensor.shape();
  if (may_map && options_.memory != Memory::owned && source->size() != 0) {
    const transforms::Strided* strided =
        transforms::strided_under(*source, tensor.shape(), item_size(part));
    array.strides =
        strided != nullptr ? strided->strides : row_major_strides(array.shape, item_size(part));
    if (map(strided != nullptr ? *strided->base : *source, item_size(part), array)) return nullptr;
  }
  array.strides = row_major_strides(array.shape, item_size(part));
  array.extent = source->size();
  array.writable = true;
  return source;
}

bool ArrayPlanner::map(const ByteSource& base, std::uint64_t size, Array& array) {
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

std::shared_ptr<std::byte> ArrayPlanner::map_private(const ByteSource& range,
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

}  // namespace tenfold::loading
