#pragma once

#include <tenfold/dtype.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "model/payload.h"
#include "model/tree.h"

namespace tenfold::formats::torch {

constexpr std::string_view format_id = "torch";

/// One of torch's dtypes.
struct Type {
  /// Its name in the torch module, as in "float32" for `torch.float32`.
  std::string_view name;
  DType dtype;
  /// The class of its storage; empty for the types that have only untyped storage.
  std::string_view storage{};
  /// The bytes in one element if `dtype` is opaque; otherwise 0.
  unsigned size = 0;

  bool is_quantized() const { return name.starts_with('q'); }
};

constexpr auto types = std::to_array<Type>({
    {"bfloat16", DType::bfloat16, "BFloat16Storage"},
    {"float16", DType::float16, "HalfStorage"},
    {"float32", DType::float32, "FloatStorage"},
    {"float64", DType::float64, "DoubleStorage"},
    {"bool", DType::bool_, "BoolStorage"},
    {"uint8", DType::uint8, "ByteStorage"},
    {"int8", DType::int8, "CharStorage"},
    {"int16", DType::int16, "ShortStorage"},
    {"int32", DType::int32, "IntStorage"},
    {"int64", DType::int64, "LongStorage"},
    {"complex64", DType::complex64, "ComplexFloatStorage"},
    {"complex128", DType::complex128, "ComplexDoubleStorage"},
    {"uint16", DType::uint16},
    {"uint32", DType::uint32},
    {"uint64", DType::uint64},
    {"float8_e4m3fn", DType::float8_e4m3fn},
    {"float8_e4m3fnuz", DType::float8_e4m3fnuz},
    {"float8_e5m2", DType::float8_e5m2},
    {"float8_e5m2fnuz", DType::float8_e5m2fnuz},
    {"float8_e8m0fnu", DType::float8_e8m0fnu},
    {"float4_e2m1fn_x2", DType::float4_e2m1fn},
    {"complex32", DType::opaque, "", 4},
    {"bits1x8", DType::opaque, "", 1},
    {"bits2x4", DType::opaque, "", 1},
    {"bits4x2", DType::opaque, "", 1},
    {"bits8", DType::opaque, "", 1},
    {"bits16", DType::opaque, "", 2},
    {"qint8", DType::int8, "QInt8Storage"},
    {"quint8", DType::uint8, "QUInt8Storage"},
    {"qint32", DType::int32, "QInt32Storage"},
    {"quint4x2", DType::uint4, "QUInt4x2Storage"},
    {"quint2x4", DType::uint2, "QUInt2x4Storage"},
});

/// Null if torch has no such type.
inline const Type* type_named(std::string_view name) {
  const auto* type = std::ranges::find(types, name, &Type::name);
  return type == types.end() ? nullptr : type;
}

/// The payload of an archive that was read from a torch file.
struct Checkpoint final : Payload {
  /// The structure of a module's state or of a flat dict of tensors, for which the archive records
  /// no tree. A rewrite uses it to keep the dict's class, the Parameters and the modules' versions.
  std::optional<Node> flat;
};

}  // namespace tenfold::formats::torch
