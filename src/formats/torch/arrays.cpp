// NumPy pickles an array as a call to `_reconstruct`, with a state of (version, shape, dtype,
// is_fortran, data), or in protocol 5 as a call to `_frombuffer`. Both forms end in `assemble`,
// which leaves the data in the pickle and wraps it in sources that reorder and byte-swap it when it
// is read. Protocol 2 has no opcode for bytes, so there the data is text that must be decoded
// first.

#include "formats/torch/arrays.h"

#include <algorithm>

#include "codecs/compression/decoded.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/numpy_descr.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/torch/spec.h"
#include "io/source.h"
#include "model/fixed_strings.h"
#include "transforms/elements.h"
#include "transforms/strided.h"

namespace tenfold::formats::torch {
namespace {

using codecs::pickle::Kind;
using codecs::pickle::Object;
using codecs::pickle::Pickle;

/// Protocol 2 writes each byte as the character of that number, in UTF-8.
class Latin1 final : public codecs::Decoder {
  bool decode(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    for (; !in.empty() && !out.empty(); in = in.subspan(1)) {
      const auto unit = static_cast<unsigned>(in[0]);
      if (lead_ != 0 ? unit >> 6 != 2 : unit >= 0x80 && unit >> 1 != 0x61)
        reject("the pickle's bytes have a character that is not a byte");
      if (unit >= 0xc0) {
        lead_ = unit;
      } else {
        out[0] = static_cast<std::byte>(lead_ != 0 ? std::exchange(lead_, 0) << 6 | (unit & 0x3f)
                                                   : unit);
        out = out.subspan(1);
      }
    }
    return lead_ == 0;
  }

  unsigned lead_ = 0;
};

/// Whether this calls a function of NumPy, whose modules have moved between versions.
bool calls_numpy(const Object& object, std::string_view function) {
  return object.called().starts_with("numpy.") && object.called().ends_with(function);
}

/// The state of an array that is pickled by `_reconstruct`; null for any other object. JAX and dill
/// pass the same function, arguments and state to functions of their own.
const Object* state_of_array(const Object& object) {
  const std::string_view called = object.called();
  const bool is_wrapped =
      (called.starts_with("jax") && called.ends_with("._reconstruct_array")) ||
      (called.starts_with("jax") && called.ends_with("reconstruct_device_array")) ||
      (called.starts_with("dill.") && called.ends_with("._create_array"));
  const Object* state = calls_numpy(object, "._reconstruct") ? object.state : nullptr;
  if (is_wrapped && object.arguments->items.size() >= 3 &&
      object.arguments->items[0]->string.ends_with("._reconstruct"))
    state = object.arguments->items[2];
  return state != nullptr && state->items.size() == 5 ? state : nullptr;
}

struct ArrayType {
  Descr descr;
  std::string name;
};

/// The unit of a datetime or timedelta dtype, as in "[10ms]"; empty for any other dtype.
std::string unit_in(std::span<const Object* const> state, const Pickle& pickle) {
  if (state.size() < 9 || state[8]->kind != Kind::tuple) return "";
  const auto unit = state[8]->as_sequence(2)[1]->as_sequence(2);
  const std::int64_t count = unit[1]->as_int();
  return fmt::format("[{}{}]", count == 1 ? "" : std::to_string(count),
                     as_text(bytes_in(*unit[0], pickle).value_or(Value::Bytes())));
}

std::optional<ArrayType> type_in(const Object& dtype, const Pickle& pickle) {
  if (dtype.called() != "numpy.dtype" || dtype.state == nullptr) return std::nullopt;
  const Object& code = *dtype.arguments->as_sequence(1)[0];
  const auto state = dtype.state->as_sequence(2);
  const std::string order(state[1]->string);
  if (code.kind == Kind::global && code.string.starts_with("ml_dtypes.")) {
    const DType named = dtype_named(code.string.substr(10)).value_or(DType::opaque);
    if (is_numeric(named)) return ArrayType{{named, item_size(named), order == ">"}, ""};
  }
  Descr descr = parse_descr(order + std::string(code.string));
  if (code.kind == Kind::global && state.size() > 5) descr.item_size = state[5]->as_int();
  // The flags in state[7] mark a dtype that holds Python objects. The data of such an array is a
  // list, not bytes.
  if (!descr.item_size || (state.size() > 7 && (state[7]->as_int() & 3) != 0)) return std::nullopt;
  return ArrayType{descr,
                   fmt::format("NumPy's {}{}{}", order, code.string, unit_in(state, pickle))};
}

Shape lengths_in(const Object& tuple) {
  Shape shape;
  for (const Object* length : tuple.as_sequence())
    shape.push_back(static_cast<std::uint64_t>(length->as_int()));
  return shape;
}

/// Makes a tensor of an array's dtype and data, or returns nullopt if the dtype is not supported.
/// `strides` count elements.
std::optional<Tensor> assemble(const Object& dtype, const Object& data, const Shape& shape,
                               Strides strides, const Pickle& pickle) {
  const auto type = type_in(dtype, pickle);
  if (!type) return std::nullopt;
  const Descr& descr = type->descr;
  const std::uint64_t item = descr.item_size.value_or(0);
  const std::uint64_t size = checked_mul(element_count(shape), item);
  const SourcePtr stored = source_in(data, pickle, size);
  if (!stored || stored->size() != size) reject("its {} bytes are not in the pickle", size);
  for (std::int64_t& stride : strides)
    stride = checked_mul(stride, static_cast<std::int64_t>(item));

  Part part{.dtype = descr.dtype,
            .source = transforms::gather({stored, 0, shape, std::move(strides), item})};
  if (descr.dtype == DType::opaque) {
    part.opaque = std::make_shared<OpaqueType>(std::string(format_id), type->name, item);
  } else if (descr.dtype == DType::string) {
    part.source = std::make_shared<FixedStrings>(
        transforms::swap_bytes(part.source, descr.big_endian && !descr.binary ? 4 : 1),
        element_count(shape), item, descr.binary);
  } else {
    part.source = transforms::pack(
        transforms::swap_bytes(part.source,
                               descr.big_endian ? item_size(component_type(descr.dtype)) : 1),
        descr.dtype);
  }
  return Tensor(shape, std::move(part));
}

/// Reads the arguments of `_frombuffer`: the data, the dtype, the stored shape, the order ("C", "F"
/// or "K"), and for "K" a permutation of the axes.
std::optional<Tensor> from_buffer(std::span<const Object* const> arguments, const Pickle& pickle) {
  const Shape stored = lengths_in(*arguments[2]);
  const Strides steps =
      (arguments[3]->is("F") ? column_major_strides : row_major_strides)(stored, 1);
  if (!arguments[3]->is("K") || arguments.size() < 5 || arguments[4]->kind == Kind::none)
    return assemble(*arguments[1], *arguments[0], stored, steps, pickle);
  Shape shape;
  Strides strides;
  for (const std::uint64_t axis : lengths_in(*arguments[4])) {
    if (axis >= stored.size()) reject("its order of axes does not fit its shape");
    shape.push_back(stored[axis]);
    strides.push_back(steps[axis]);
  }
  return assemble(*arguments[1], *arguments[0], shape, std::move(strides), pickle);
}

}  // namespace

SourcePtr source_in(const Object& given, const Pickle& pickle, std::optional<std::uint64_t> size) {
  const bool is_wrapped =
      given.called() == "builtins.bytearray" || given.called() == "builtins.bytes";
  if (is_wrapped && given.arguments->items.empty()) return make_source({});
  const Object& object =
      is_wrapped && given.arguments->items.size() == 1 ? *given.arguments->items[0] : given;
  if (object.kind == Kind::bytes || object.kind == Kind::old_string)
    return pickle.source_of(object);
  if (!is_wrapped && object.called() != "_codecs.encode") return nullptr;
  if (object.kind != Kind::call || object.arguments->items.size() != 2) return nullptr;
  const auto& arguments = object.arguments->items;
  if (arguments[0]->kind != Kind::text ||
      (!arguments[1]->is("latin1") && !arguments[1]->is("latin-1")))
    return nullptr;
  if (!size)
    size = std::ranges::count_if(pickle.text(*arguments[0]),
                                 [](unsigned char unit) { return unit < 0xc0; });
  if (*size > arguments[0]->size)
    reject("it needs {} bytes, but the pickle has fewer for it", *size);
  return codecs::decoded(
      pickle.source_of(*arguments[0]), *size, "latin1",
      []() -> std::unique_ptr<codecs::Decoder> { return std::make_unique<Latin1>(); });
}

std::optional<Value::Bytes> bytes_in(const Object& object, const Pickle& pickle) {
  const SourcePtr source = source_in(object, pickle);
  if (!source) return std::nullopt;
  Value::Bytes bytes(source->size());
  source->read(0, bytes);
  return bytes;
}

bool is_array(const Object& object) {
  return calls_numpy(object, "._frombuffer") || state_of_array(object) != nullptr;
}

std::optional<ObjectArray> objects_in(const Object& object) {
  const Object* state = state_of_array(object);
  if (state == nullptr || state->items[4]->kind != Kind::list) return std::nullopt;
  ObjectArray array{lengths_in(*state->items[1]), state->items[4]->items};
  if (element_count(array.shape) != array.items.size())
    reject("an array of objects has {} items, which do not fit its shape", array.items.size());
  return array;
}

std::optional<Tensor> array_in(const Object& object, const Pickle& pickle) {
  if (calls_numpy(object, "._frombuffer"))
    return from_buffer(object.arguments->as_sequence(4), pickle);
  const auto state = state_of_array(object)->as_sequence(5);
  const Shape shape = lengths_in(*state[1]);
  return assemble(*state[2], *state[4], shape,
                  (state[3]->as_int() != 0 ? column_major_strides : row_major_strides)(shape, 1),
                  pickle);
}

std::optional<Value> scalar_in(const Object& object, const Pickle& pickle) {
  if (!calls_numpy(object, ".scalar") || object.arguments->items.size() != 2) return std::nullopt;
  const auto tensor =
      assemble(*object.arguments->items[0], *object.arguments->items[1], {}, {}, pickle);
  if (!tensor) return std::nullopt;
  switch (info(tensor->dtype()).category) {
    case Category::boolean:
      return bool{tensor->to_vector<std::uint8_t>(Casting::saturate)[0] != 0};
    case Category::signed_integer:
      return tensor->to_vector<std::int64_t>()[0];
    case Category::unsigned_integer:
      return tensor->to_vector<std::uint64_t>()[0];
    case Category::floating:
      return tensor->to_vector<double>()[0];
    case Category::string: {
      const std::string text = tensor->strings()[0];
      return tensor->is_binary() ? Value(Value::Bytes(bytes_of(text).begin(), bytes_of(text).end()))
                                 : Value(text);
    }
    default:
      return std::nullopt;
  }
}

}  // namespace tenfold::formats::torch
