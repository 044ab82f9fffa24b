/// The field numbers and element types of onnx.proto.
#pragma once

#include <tenfold/dtype.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "codecs/protobuf.h"

namespace tenfold::formats::onnx {

using codecs::protobuf::Field;
using codecs::protobuf::Message;
using codecs::protobuf::WireReader;
using codecs::protobuf::WireType;

constexpr std::string_view format_id = "onnx";
constexpr std::string_view our_producer_name = "tenfold";

// clang-format off
namespace model     { enum : std::uint8_t { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, metadata_props = 14,
                                            training_info = 20, functions = 25 }; }
namespace opset     { enum : std::uint8_t { version = 2 }; }
namespace training  { enum : std::uint8_t { initialization = 1, algorithm = 2 }; }
namespace function  { enum : std::uint8_t { name = 1, node = 7, attribute_proto = 11 }; }
namespace graph     { enum : std::uint8_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse_initializer = 15 }; }
namespace value_info { enum : std::uint8_t { name = 1, type = 2 }; }
namespace type_proto { enum : std::uint8_t { tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1 }; }
namespace node      { enum : std::uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 }; }
namespace attribute { enum : std::uint8_t { name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9, tensors = 10,
                                            graphs = 11, type = 20, ref_attr_name = 21, sparse_tensor = 22, sparse_tensors = 23 }; }
namespace tensor    { enum : std::uint8_t { dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, string_data = 6,
                                            int64_data = 7, name = 8, raw_data = 9, double_data = 10, uint64_data = 11,
                                            doc_string = 12, external_data = 13, data_location = 14 }; }
namespace sparse    { enum : std::uint8_t { values = 1, indices = 2, dims = 3 }; }
namespace entry     { enum : std::uint8_t { key = 1, value = 2 }; }
// clang-format on

/// Whether a field of a TensorProto holds its data or says where that is.
constexpr bool is_data_field(std::uint64_t number) {
  return number >= tensor::float_data && number <= tensor::data_location &&
         number != tensor::name && number != tensor::doc_string;
}

struct ElementType {
  /// The value of a TensorProto's data_type.
  std::uint64_t code;
  DType dtype;
  /// The TensorProto field that holds the values when raw_data does not.
  std::uint64_t typed_field = tensor::int32_data;
  /// The first IR version that has it.
  std::uint64_t ir_version = 4;
};

constexpr auto element_types = std::to_array<ElementType>({
    {1, DType::float32, tensor::float_data},
    {2, DType::uint8},
    {3, DType::int8},
    {4, DType::uint16},
    {5, DType::int16},
    {6, DType::int32},
    {7, DType::int64, tensor::int64_data},
    {8, DType::string, tensor::string_data},
    {9, DType::bool_},
    {10, DType::float16},
    {11, DType::float64, tensor::double_data},
    {12, DType::uint32, tensor::uint64_data},
    {13, DType::uint64, tensor::uint64_data},
    {14, DType::complex64, tensor::float_data},
    {15, DType::complex128, tensor::double_data},
    {16, DType::bfloat16},
    {17, DType::float8_e4m3fn, tensor::int32_data, 9},
    {18, DType::float8_e4m3fnuz, tensor::int32_data, 9},
    {19, DType::float8_e5m2, tensor::int32_data, 9},
    {20, DType::float8_e5m2fnuz, tensor::int32_data, 9},
    {21, DType::uint4, tensor::int32_data, 10},
    {22, DType::int4, tensor::int32_data, 10},
    {23, DType::float4_e2m1fn, tensor::int32_data, 11},
    {24, DType::float8_e8m0fnu, tensor::int32_data, 12},
    {25, DType::uint2, tensor::int32_data, 13},
    {26, DType::int2, tensor::int32_data, 13},
    {27, DType::float6_e2m3fn, tensor::int32_data, 14},
    {28, DType::float6_e3m2fn, tensor::int32_data, 14},
});

}  // namespace tenfold::formats::onnx
