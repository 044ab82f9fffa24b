// torch pickles a tensor as a call such as `_rebuild_tensor_v2(storage, offset, size, stride,
// ...)`. `rebuild` picks a handler by the function's name, and the handler reads the arguments by
// position. A dense tensor becomes a strided view of its storage, and no data is read. Parameters,
// subclasses, and quantized, sparse and nested tensors have other tensors among their arguments, so
// they are rebuilt recursively, to a fixed depth.

#include "formats/torch/rebuild.h"

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/torch/arrays.h"
#include "formats/torch/sparse.h"
#include "io/source.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold::formats::torch {
namespace {

Strides strides_in(const pickle::Object& object) {
  const Shape numbers = object.as_shape();
  return {numbers.begin(), numbers.end()};
}

std::string_view name_of_dtype(const pickle::Object& dtype) {
  return dtype.string.substr(dtype.string.rfind('.') + 1);
}

Part part_of_dtype(const pickle::Object& dtype) {
  return part_of(type_named(name_of_dtype(dtype)), name_of_dtype(dtype));
}

/// Whether the object is a storage: one outside the pickle or, as `pickle.dump` leaves it, inside.
bool is_storage(const pickle::Object& object) {
  return object.kind == pickle::Kind::persistent
             ? referenced_class(object) == nullptr
             : object.called() == "torch.storage._load_from_bytes";
}

bool is_set(const pickle::Object* flags, std::string_view name) {
  const pickle::Object* flag = flags != nullptr ? flags->find(name) : nullptr;
  return flag != nullptr && flag->as_int() != 0;
}

Part named(std::string name, const Tensor& values) {
  return {std::move(name), values.dtype(), values.parts()[0].source, values.parts()[0].opaque};
}

}  // namespace

std::optional<Tensor> Rebuilder::tensor_in(const pickle::Object& object) {
  if (is_storage(object)) {
    if (document_.tensor && object.kind == pickle::Kind::persistent) {
      if (auto tensor = document_.tensor(*object.callee)) return tensor;
    }
    const Storage storage = storage_in(object);
    Part part = part_of(storage.type, storage.class_name);
    const std::uint64_t size = std::max<std::uint64_t>(item_size(part), 1);
    part.source = transforms::swap_bytes(
        storage.bytes, storage.big_endian ? item_size(component_type(part.dtype)) : 1);
    return Tensor({part.opaque ? storage.bytes->size() / size : count_of(part)}, part);
  }
  if (is_array(object)) return array_in(object, *document_.pickle);
  if (!object.called().starts_with("torch.")) return of_unknown_function(object);
  if (const auto found = known_.find(&object); found != known_.end()) return found->second;
  auto tensor = object.state != nullptr && object.state->kind == pickle::Kind::tuple
                    ? from_state(object)
                    : std::nullopt;
  if (!tensor) tensor = rebuild(object.called(), *object.arguments);
  if (!tensor) return of_unknown_function(object);
  // A dense tensor needs no caching: it is cheap to rebuild, and the two results are tied.
  if (tensor && !is_dense(*tensor)) known_.emplace(&object, *tensor);
  return tensor;
}

/// Before torch 0.4, a tensor or a Parameter was pickled as an empty object and a tuple of state.
std::optional<Tensor> Rebuilder::from_state(const pickle::Object& call) {
  const Arguments state = call.state->items;
  if (call.called().ends_with("Tensor") && state.size() == 4 && is_storage(*state[0]))
    return strided(state, nullptr, nullptr);
  if (state.size() != 5 ||
      (!call.called().ends_with(".Parameter") && !call.called().ends_with(".Variable")))
    return std::nullopt;
  return rebuild("_rebuild_parameter", *call.state);
}

/// Handles a rebuild function that we do not know, such as a device extension's. Its storage may
/// have any layout, so the result is an opaque tensor with the right shape.
std::optional<Tensor> Rebuilder::of_unknown_function(const pickle::Object& call) {
  if (call.called().find("._rebuild") == std::string_view::npos) return std::nullopt;
  const Arguments arguments = call.arguments->items;
  if (arguments.size() < 4 || !is_storage(*arguments[0]) ||
      arguments[1]->kind != pickle::Kind::integer || arguments[2]->kind != pickle::Kind::tuple)
    return std::nullopt;
  Part part = part_of(nullptr, fmt::format("the storage that {} takes", call.called()));
  part.source = storage_in(*arguments[0]).bytes;
  return Tensor(arguments[2]->as_shape(), std::move(part));
}

std::optional<Tensor> Rebuilder::rebuild(std::string_view function,
                                         const pickle::Object& arguments) {
  const auto at_least = [&](std::size_t count) { return arguments.as_sequence(count); };
  const auto optional = [&](std::size_t i) {
    return i < arguments.items.size() ? arguments.items[i] : nullptr;
  };
  function.remove_prefix(function.rfind('.') + 1);
  if (function == "_rebuild_tensor_v2" || function == "_rebuild_tensor")
    return strided(at_least(4), nullptr, optional(6));
  if (function == "_rebuild_tensor_v3") return strided(at_least(7), optional(6), optional(7));
  if (function == "_rebuild_meta_tensor_no_storage")
    return without_data(part_of_dtype(*at_least(2)[0]), at_least(2)[1]->as_shape());

  // The rest are made of other tensors.
  constexpr unsigned deepest = 8;
  if (depth_ == deepest)
    reject("it is a tensor made of tensors, more than {} levels deep", deepest);
  ++depth_;
  std::optional<Tensor> tensor;
  if (function == "_rebuild_qtensor") tensor = quantized(at_least(5));
  if (function == "_rebuild_sparse_tensor") tensor = sparse(at_least(2));
  if (function == "_rebuild_nested_tensor") tensor = nested(at_least(4));
  if (function == "_rebuild_njt") tensor = jagged(*at_least(1)[0]);
  if (function.starts_with("_rebuild_parameter") ||
      (function == "Parameter" && !arguments.items.empty()))
    tensor = tensor_in(*at_least(1)[0]);
  if (function.starts_with("_rebuild_from_type") && at_least(3)[0]->string.starts_with("torch."))
    tensor = rebuild(at_least(3)[0]->string, *at_least(3)[2]);
  if (function.starts_with("_rebuild_device_tensor_from_") || function == "_rebuild_xla_tensor") {
    const Type* type = type_named(name_of_dtype(*at_least(2)[1]));
    tensor = dense_in(*at_least(2)[0])
                 .astype(type != nullptr ? type->dtype : DType::opaque, Casting::round);
  }
  --depth_;
  return tensor;
}

Tensor Rebuilder::dense_in(const pickle::Object& object) {
  auto tensor = tensor_in(object);
  if (!tensor || !is_dense(*tensor) || tensor->dtype() == DType::string)
    reject("it is made of something that is not a dense tensor");
  file_.require_holdable(tensor->size());
  return *std::move(tensor);
}

Storage Rebuilder::storage_in(const pickle::Object& object) {
  if (!is_storage(object))
    fail(ErrorKind::unsupported, "its storage is not one that torch.save writes");
  if (object.kind == pickle::Kind::persistent) return document_.storage(*object.callee);
  if (const auto found = inline_storages_.find(&object); found != inline_storages_.end())
    return found->second;

  // The bytes are a legacy file of this storage alone.
  const SourcePtr bytes = source_in(*object.arguments->as_sequence(1)[0], *document_.pickle);
  inline_bytes_ += bytes ? bytes->size() : 0;
  if (!bytes || inline_bytes_ > document_.pickle->end()) reject("its storage is not in the pickle");
  const Document inner = read_legacy(bytes, file_);
  const pickle::Object& root = inner.pickle->root();
  if (root.kind != pickle::Kind::persistent) reject("the bytes of its storage hold something else");
  return inline_storages_[&object] = inner.storage(*root.callee);
}

Tensor Rebuilder::strided(Arguments arguments, const pickle::Object* dtype,
                          const pickle::Object* flags) {
  const Storage storage = storage_in(*arguments[0]);
  Part part = dtype != nullptr ? part_of_dtype(*dtype) : part_of(storage.type, storage.class_name);
  auto shape = arguments[2]->as_shape();
  part.source = storage.bytes;
  if (item_size(part) == 0) return {std::move(shape), std::move(part)};

  part =
      view_of(storage, std::move(part), arguments[1]->as_int(), shape, strides_in(*arguments[3]));
  const bool negated = is_set(flags, "neg");
  if (part.opaque && (negated || is_set(flags, "conj"))) {
    part.opaque = std::make_shared<OpaqueType>(
        std::string(format_id), part.opaque->name + " yet to be conjugated or negated",
        part.opaque->item_size);
  } else {
    part.source =
        transforms::negate(part.source, part.dtype, negated, negated != is_set(flags, "conj"));
  }
  shape = logical_shape(std::move(shape), part.dtype);
  return dense_.make(shape, std::move(part));
}

Tensor Rebuilder::quantized(Arguments arguments) {
  const Storage storage = storage_in(*arguments[0]);
  if (storage.type == nullptr || !storage.type->is_quantized())
    reject("its storage is not of a quantized type");
  const DType dtype = storage.type->dtype;
  const auto shape = arguments[2]->as_shape();
  // torch packs narrow codes across the flat tensor, whatever its strides say.
  const SourcePtr codes =
      is_packed(dtype)
          ? io::subrange(storage.bytes, static_cast<std::uint64_t>(arguments[1]->as_int()),
                         packed_size(dtype, element_count(shape)))
          : strided(arguments, nullptr, nullptr).parts()[0].source;
  const auto scheme = arguments[4]->as_sequence(3);
  const auto column = [&](const pickle::Object& given, DType type) {
    if (given.kind == pickle::Kind::call) return dense_in(given);
    std::vector<double> numbers;
    const std::array alone{&given};
    for (const auto* number :
         given.kind == pickle::Kind::list ? given.as_sequence() : Arguments(alone))
      numbers.push_back(number->as_real());
    return Tensor::from_vector(numbers, {numbers.size()}).astype(type);
  };
  Attributes attributes;
  if (scheme.size() > 3) attributes.set("axis", scheme[3]->as_int());
  if (scheme[0]->string.find(scheme.size() > 3 ? "per_channel_affine" : "per_tensor_affine") ==
      std::string_view::npos)
    fail(ErrorKind::unsupported, "the quantization scheme {} is unknown", quote(scheme[0]->string));
  return {shape,
          std::string(layouts::affine),
          {{"data", dtype, codes},
           named("scales", column(*scheme[1], DType::float64)),
           named("zeros", column(*scheme[2], DType::int64))},
          std::move(attributes)};
}

Tensor Rebuilder::sparse(Arguments arguments) {
  const pickle::Object& layout = arguments[0]->kind == pickle::Kind::call
                                     ? *arguments[0]->arguments->as_sequence(1)[0]
                                     : *arguments[0];
  const std::size_t count = layout.string == "torch.sparse_coo" ? 2 : 3;
  const auto fields = arguments[1]->as_sequence(count + 1);
  std::vector<Tensor> arrays;
  for (const auto* array : fields.first(count)) arrays.push_back(dense_in(*array));
  const auto shape = fields[count]->as_shape();
  element_count(shape);
  return from_sparse(layout.string, arrays, shape);
}

Tensor Rebuilder::nested(Arguments arguments) {
  const Tensor buffer = dense_in(*arguments[0]);
  const auto sizes = dense_in(*arguments[1]).to_vector<std::uint64_t>();
  const auto strides = dense_in(*arguments[2]).to_vector<std::int64_t>();
  const auto offsets = dense_in(*arguments[3]).to_vector<std::int64_t>();
  const std::size_t rank = offsets.empty() ? 0 : sizes.size() / offsets.size();
  if (strides.size() != sizes.size()) reject("its sizes and strides differ in number");
  std::vector<Tensor> children;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const auto lengths = std::span(sizes).subspan(i * rank, rank);
    const auto steps = std::span(strides).subspan(i * rank, rank);
    const Shape shape(lengths.begin(), lengths.end());
    const Part& flat = buffer.parts()[0];
    children.emplace_back(shape, view_of({.bytes = flat.source}, flat, offsets[i], shape,
                                         {steps.begin(), steps.end()}));
  }
  return Tensor::nested(std::move(children));
}

Tensor Rebuilder::jagged(const pickle::Object& fields) {
  const auto field = [&](std::string_view name) -> const pickle::Object& {
    const pickle::Object* value = fields.find(name);
    if (value == nullptr) reject("the jagged tensor has no {}", name);
    return *value;
  };
  const Tensor values = dense_in(field("values"));
  const auto offsets = dense_in(field("offsets")).to_vector<std::int64_t>();
  const bool has_holes = field("lengths").kind != pickle::Kind::none;
  const auto lengths = has_holes ? dense_in(field("lengths")).to_vector<std::int64_t>()
                                 : std::vector<std::int64_t>();
  const auto axis = static_cast<std::uint64_t>(field("_ragged_idx").as_int()) - 1;
  if (axis >= values.shape().size() || (has_holes && lengths.size() + 1 != offsets.size()))
    reject("its offsets do not fit its values");
  std::vector<Tensor> children;
  for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
    const std::int64_t end = has_holes ? checked_add(offsets[i], lengths[i]) : offsets[i + 1];
    if (offsets[i] < 0 || end < offsets[i] || std::cmp_greater(end, values.shape()[axis]))
      reject("its offsets do not fit its values");
    std::vector<Index> indices(axis + 1, Slice{});
    indices.back() = Slice{offsets[i], end};
    children.push_back(values.slice(indices));
  }
  return Tensor::nested(std::move(children));
}

}  // namespace tenfold::formats::torch
