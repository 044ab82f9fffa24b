#include "layouts/ggml.h"

#include <algorithm>
#include <charconv>

#include "core/checked.h"
#include "model/layout.h"
#include "transforms/indexing.h"

namespace tenfold {

std::string layout_id_of(const BlockType& type) { return fmt::format("gguf.{}/1", type.name); }

Tensor block_tensor(const BlockType& type, Shape shape, SourcePtr blocks, Attributes attributes) {
  attributes.set("block_bytes", std::int64_t{type.bytes});
  attributes.set("elems_per_block", std::int64_t{type.elements});
  return {std::move(shape),
          layout_id_of(type),
          {Part{.source = std::move(blocks)}},
          std::move(attributes)};
}

void check_blocks(const Tensor& tensor) {
  require_parts(tensor, {"data"});
  const std::uint64_t elements = tensor.attributes().at("elems_per_block").as_uint();
  const std::uint64_t bytes = tensor.attributes().at("block_bytes").as_uint();
  if (tensor.parts()[0].dtype != DType::uint8 || elements == 0 || bytes == 0 ||
      tensor.size() % elements != 0)
    fail(ErrorKind::invalid_argument, "its data must be the bytes of whole blocks");
  require_count(tensor.parts()[0], checked_mul(tensor.size() / elements, bytes));
}

const BlockType* ggml_type_of(const Tensor& tensor) {
  const BlockType* type = layout_of(tensor).blocks;
  const bool agrees = type != nullptr && !tensor.shape().empty() &&
                      tensor.shape().back() % type->elements == 0 &&
                      tensor.attributes().at("elems_per_block").as_uint() == type->elements &&
                      tensor.attributes().at("block_bytes").as_uint() == type->bytes;
  return agrees ? type : nullptr;
}

std::optional<std::uint32_t> Tensor::ggml_type() const {
  if (const BlockType* type = ggml_type_of(*this)) return static_cast<std::uint32_t>(type->id);
  if (!is_dense(*this)) return std::nullopt;
  // The name of a type that GGUF's reader did not know starts with its number.
  if (const auto& opaque = parts()[0].opaque; opaque && opaque->format == "gguf") {
    const std::string_view name = opaque->name;
    if (std::uint32_t id = 0; std::from_chars(name.begin(), name.end(), id).ec == std::errc())
      return id;
  }
  const auto* plain = std::ranges::find(plain_types, dtype(), &PlainType::dtype);
  return plain == plain_types.end() ? std::nullopt : std::optional(plain->id);
}

Tensor slice_blocks(const Tensor& tensor, const std::vector<Index>& given) {
  using namespace transforms;
  const BlockType* known = ggml_type_of(tensor);
  if (known == nullptr) fail_not_dense(tensor, "slice");
  const BlockType& type = *known;
  // The blocks make a grid, which is sliced as a dense tensor is.
  std::vector<Index> indices = given;
  Shape grid = tensor.shape();
  if (indices.size() == grid.size()) {
    const auto* slice = std::get_if<Slice>(&indices.back());
    const auto [first, count] = slice != nullptr && slice->step == 1
                                    ? resolve(*slice, static_cast<std::int64_t>(grid.back()))
                                    : Positions{0, 1};
    if (first % type.elements != 0 || count % type.elements != 0) {
      fail(ErrorKind::unsupported,
           "cannot slice inside the blocks of {} elements of {}; call dequantize() first",
           type.elements, type.name);
    }
    indices.back() =
        Slice{first / type.elements, (first + static_cast<std::int64_t>(count)) / type.elements};
  }
  grid.back() /= type.elements;
  const Strided picked = pick(as_strided(tensor.parts()[0].source, grid, type.bytes), indices);
  Shape shape = picked.shape;
  shape.back() *= type.elements;
  return block_tensor(type, std::move(shape), gather(picked), tensor.attributes());
}

}  // namespace tenfold
