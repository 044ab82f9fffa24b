// The reverse of rebuild.cpp: each layout is pickled as a call to the torch function that rebuilds
// it. The pickle holds no tensor data. It names storages by persistent ids, and their sources are
// collected for the caller to write. Tensors with the same source and type share one storage, so
// tied tensors are still tied when torch loads them.

#include "formats/torch/tensor_writer.h"

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/torch/torch.h"
#include "io/source.h"
#include "layouts/sparse.h"
#include "model/layout.h"
#include "transforms/concatenate.h"
#include "transforms/strided.h"

namespace tenfold::formats::torch {
namespace {

using codecs::pickle::Op;

const Type* type_of(const Part& part, bool quantized = false) {
  const auto* type = std::ranges::find_if(types, [&](const Type& each) {
    return each.dtype == part.dtype && each.is_quantized() == quantized &&
           (!part.opaque ||
            *part.opaque == OpaqueType{std::string(format_id), std::string(each.name), each.size});
  });
  return type == types.end() ? nullptr : type;
}

/// torch counts a pair of float4 values as one element, so the last axis is halved.
Shape stored_shape(const Tensor& tensor) {
  Shape shape = tensor.shape();
  if (tensor.dtype() == DType::float4_e2m1fn) shape.back() /= 2;
  return shape;
}

bool holds(const Tensor& tensor) {
  if (tensor.layout() == layouts::affine) return type_of(tensor.part("data"), true) != nullptr;
  if (is_sparse(tensor))
    return type_of(tensor.part("values")) != nullptr && !is_packed(tensor.dtype());
  return (is_dense(tensor) || is_meta(tensor)) && type_of(tensor.parts()[0]) != nullptr;
}

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  if (!is_utf8(name)) return Objection{"names that are not UTF-8"};
  for (const Tensor& leaf : leaves_of(tensor)) {
    if (!holds(leaf)) return objection_to_type(is_sparse(leaf) ? leaf.part_values("values") : leaf);
    if (leaf.dtype() == DType::float4_e2m1fn &&
        (leaf.shape().empty() || leaf.shape().back() % 2 != 0))
      return Objection{"float4_e2m1fn rows that are not whole pairs", Remedy{"dtype", "float16"}};
    const Tensor& first = leaves_of(tensor)[0];
    if (is_nested(tensor) && (!is_dense(leaf) || leaf.dtype() != first.dtype() ||
                              leaf.shape().size() != first.shape().size() ||
                              !is_numeric(leaf.dtype()) || is_packed(leaf.dtype()))) {
      return Objection{"a nested tensor whose children are not dense and of one type and rank"};
    }
  }
  if (leaves_of(tensor).empty()) return Objection{"a nested tensor without children"};
  return std::nullopt;
}

void TensorWriter::write(std::string_view name, const Tensor& tensor) {
  name_ = name;
  last_.reset();
  if (is_dense(tensor)) return dense(tensor);
  if (is_sparse(tensor)) return sparse(tensor);
  if (is_nested(tensor)) return nested(tensor);
  if (!is_meta(tensor)) return quantized(tensor);
  out_.call("torch._utils _rebuild_meta_tensor_no_storage", [&] {
    out_.global(fmt::format("torch {}", type_of(tensor.parts()[0])->name));
    numbers(stored_shape(tensor));
    numbers(row_major_strides(stored_shape(tensor), 1));
    out_.scalar(false);
  });
}

template <class Numbers>
void TensorWriter::numbers(const Numbers& values) {
  out_.tuple([&] {
    for (const auto value : values) out_.scalar(value);
  });
}

void TensorWriter::no_gradient() {
  out_.scalar(false);
  out_.call("collections OrderedDict", [] {});
}

void TensorWriter::view(const Type& type, const SourcePtr& bytes, const Shape& shape,
                        const Strides& strides) {
  const io::Input input{bytes, name_};
  const StorageKey storage{input.identity(), bytes->size(), &type};
  const std::size_t key = keys_.try_emplace(storage, storages_.size()).first->second;
  if (key == storages_.size()) storages_.push_back(input);
  if (!last_) last_ = key;
  out_.tuple([&] {
    out_.scalar("storage");
    out_.global(type.storage.empty() ? "torch.storage UntypedStorage"
                                     : fmt::format("torch {}", type.storage));
    out_.scalar(std::to_string(key));
    out_.scalar("cpu");
    out_.scalar(bytes->size() / (type.storage.empty() ? 1 : item_size(type.dtype)));
  });
  out_.op(Op::binpersid);
  out_.scalar(0);
  numbers(shape);
  numbers(strides);
}

void TensorWriter::dense(const Tensor& tensor) {
  const Part& part = tensor.parts()[0];
  const Type& type = *type_of(part);
  const Shape shape = stored_shape(tensor);
  const auto size = static_cast<std::int64_t>(item_size(part));
  transforms::Strided stored = transforms::as_strided(part.source, shape, item_size(part));
  if (!keeps_strides_ || stored.base->size() > part.source->size() ||
      std::ranges::any_of(stored.strides,
                          [&](std::int64_t stride) { return stride < 0 || stride % size != 0; })) {
    stored = {part.source, 0, shape, row_major_strides(shape, item_size(part))};
  }
  for (std::int64_t& stride : stored.strides) stride /= size;
  out_.call(
      type.storage.empty() ? "torch._utils _rebuild_tensor_v3" : "torch._utils _rebuild_tensor_v2",
      [&] {
        view(type, stored.base, shape, stored.strides);
        no_gradient();
        if (type.storage.empty()) out_.global(fmt::format("torch {}", type.name));
      });
}

void TensorWriter::quantized(const Tensor& tensor) {
  const Part& data = tensor.part("data");
  const Shape& shape = tensor.shape();
  SourcePtr bytes = data.source;
  if (is_packed(data.dtype) && tensor.size() != 0 && !shape.empty()) {
    // torch packs across rows, but allocates as if each row began on a byte.
    const std::uint64_t allocated =
        tensor.size() / shape.back() * packed_size(data.dtype, shape.back());
    bytes = transforms::concatenate(
        {bytes, make_source(Buffer(std::vector<std::byte>(allocated - bytes->size())))});
  }
  const Value* axis = tensor.attributes().find("axis");
  const Tensor scales = tensor.part_values("scales");
  const Tensor zeros = tensor.part_values("zeros");
  out_.call("torch._utils _rebuild_qtensor", [&] {
    view(*type_of(data, true), bytes, shape, row_major_strides(shape, 1));
    out_.tuple([&] {
      out_.global(axis != nullptr ? "torch per_channel_affine" : "torch per_tensor_affine");
      if (axis == nullptr) {
        out_.scalar(scales.to_vector<double>()[0]);
        out_.scalar(zeros.to_vector<std::int64_t>()[0]);
        return;
      }
      dense(scales.astype(is_floating(zeros.dtype()) ? DType::float32 : DType::float64));
      dense(zeros.astype(is_floating(zeros.dtype()) ? DType::float32 : DType::int64));
      out_.scalar(*axis);
    });
    no_gradient();
  });
}

void TensorWriter::sparse(const Tensor& tensor) {
  const bool is_csr = tensor.layout() == layouts::csr;
  const std::uint64_t count = stored_count(tensor);
  const bool is_narrow = is_csr && tensor.part("indices").dtype == DType::uint32 &&
                         std::max(count, tensor.shape()[1]) >> 31 == 0;
  const auto indices = [&](const char* part) {
    return tensor.part_values(part).astype(is_narrow ? DType::int32 : DType::int64);
  };
  Part values = tensor.part("values");
  values.name = "data";
  out_.call("torch._utils _rebuild_sparse_tensor", [&] {
    out_.call("torch.serialization _get_layout",
              [&] { out_.scalar(is_csr ? "torch.sparse_csr" : "torch.sparse_coo"); });
    out_.tuple([&] {
      if (is_csr) dense(indices("indptr"));
      dense(is_csr ? indices("indices")
                   : indices("coords").reshape({tensor.shape().size(), count}));
      dense(Tensor({count}, values));
      out_.call("torch Size", [&] { numbers(tensor.shape()); });
      if (!is_csr)
        out_.scalar(std::ranges::is_sorted(sorted_entries(tensor), {}, &SparseEntry::position));
    });
  });
}

void TensorWriter::nested(const Tensor& tensor) {
  std::vector<SourcePtr> sources;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  std::vector<std::int64_t> offsets;
  std::uint64_t total = 0;
  for (const Tensor& child : tensor.children()) {
    sources.push_back(child.parts()[0].source);
    sizes.insert(sizes.end(), child.shape().begin(), child.shape().end());
    std::ranges::copy(row_major_strides(child.shape(), 1), std::back_inserter(strides));
    offsets.push_back(static_cast<std::int64_t>(std::exchange(total, total + child.size())));
  }
  const Shape table{offsets.size(), sizes.size() / offsets.size()};
  out_.call("torch._utils _rebuild_nested_tensor", [&] {
    dense(
        Tensor({total}, Part{.dtype = tensor.dtype(), .source = transforms::concatenate(sources)}));
    dense(Tensor::from_vector(sizes, table));
    dense(Tensor::from_vector(strides, table));
    dense(Tensor::from_vector(offsets, {offsets.size()}));
  });
}

}  // namespace tenfold::formats::torch
