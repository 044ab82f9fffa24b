#include "c/handles.h"

using namespace tenfold;
using namespace tenfold::c;

struct tenfold_rows {
  RowReader reader;
  tenfold_tensor source;
};

namespace {

/// Makes a handle for what `change` makes of the tensor. It keeps the name, for errors.
template <class Change>
tenfold_status derive(const tenfold_tensor* tensor, tenfold_tensor** result, Change change) {
  return make_handle(result, [&] {
    Tensor changed = on_tensor(tensor, change);
    return new tenfold_tensor{std::move(changed), tensor->name};
  });
}

}  // namespace

tenfold_status tenfold_tensor_new(const char* dtype, const uint64_t* shape, size_t rank,
                                  const void* data, size_t size, tenfold_tensor** tensor) {
  return make_handle(tensor, [&] {
    return new tenfold_tensor{
        {parse_dtype(required(dtype)), to_shape(shape, rank), borrow(data, size)}};
  });
}

// The view is of a string literal, so a NUL follows it.
const char* tenfold_tensor_dtype(const tenfold_tensor* tensor) {
  return tensor != nullptr ? to_string(tensor->tensor.dtype()).data() : nullptr;
}

void tenfold_tensor_free(tenfold_tensor* tensor) { delete tensor; }

const char* tenfold_tensor_layout(const tenfold_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.layout().c_str() : nullptr;
}

size_t tenfold_tensor_rank(const tenfold_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().size() : 0;
}

const uint64_t* tenfold_tensor_shape(const tenfold_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().data() : nullptr;
}

uint64_t tenfold_tensor_nbytes(const tenfold_tensor* tensor) {
  uint64_t nbytes = 0;
  guarded([&] { nbytes = required(tensor)->tensor.nbytes(); });
  return nbytes;
}

int64_t tenfold_tensor_ggml_type(const tenfold_tensor* tensor) {
  int64_t type = -1;
  guarded([&] {
    if (const auto known = required(tensor)->tensor.ggml_type()) type = *known;
  });
  return type;
}

tenfold_status tenfold_tensor_attributes(const tenfold_tensor* tensor, const tenfold_value** map) {
  return make_handle(map, [&] {
    const auto make = [&] { return to_map(tensor->tensor.attributes()); };
    return to_handle(&required(tensor)->lent.get("attributes", make));
  });
}

tenfold_status tenfold_tensor_strings(const tenfold_tensor* tensor, const tenfold_value** array) {
  return make_handle(array, [&] {
    const auto make = [&] {
      const auto strings = on_tensor(tensor, [](const Tensor& held) { return held.strings(); });
      return Value(Value::Array(strings.begin(), strings.end()), DType::string);
    };
    return to_handle(&required(tensor)->lent.get("strings", make));
  });
}

const char* tenfold_tensor_part_name(const tenfold_tensor* tensor, size_t index) {
  return tensor != nullptr && index < tensor->tensor.parts().size()
             ? tensor->tensor.parts()[index].name.c_str()
             : nullptr;
}

tenfold_status tenfold_tensor_part(const tenfold_tensor* tensor, const char* name,
                                   tenfold_tensor** part) {
  return derive(tensor, part, [&](const Tensor& held) { return held.part_values(required(name)); });
}

tenfold_status tenfold_tensor_child(const tenfold_tensor* tensor, size_t index,
                                    tenfold_tensor** child) {
  return derive(tensor, child, [&](const Tensor& held) {
    if (index >= held.children().size())
      throw Error(ErrorKind::tensor_not_found, "the index is past the last child");
    return held.children()[index];
  });
}

tenfold_status tenfold_tensor_slice(const tenfold_tensor* tensor, const tenfold_slice* slices,
                                    size_t count, tenfold_tensor** result) {
  return derive(tensor, result, [&](const Tensor& held) {
    std::vector<Index> indices;
    for (const auto [start, stop, step] : array_at(slices, count))
      indices.emplace_back(Slice{start, stop, step != 0 ? step : 1});
    return held.slice(indices);
  });
}

tenfold_status tenfold_tensor_reshape(const tenfold_tensor* tensor, const uint64_t* shape,
                                      size_t rank, tenfold_tensor** result) {
  return derive(tensor, result,
                [&](const Tensor& held) { return held.reshape(to_shape(shape, rank)); });
}

tenfold_status tenfold_tensor_astype(const tenfold_tensor* tensor, const char* dtype,
                                     tenfold_casting casting, tenfold_tensor** result) {
  return derive(tensor, result, [&](const Tensor& held) {
    return held.astype(parse_dtype(required(dtype)), to_casting(casting));
  });
}

tenfold_status tenfold_tensor_dequantize(const tenfold_tensor* tensor, const char* dtype,
                                         tenfold_tensor** result) {
  return derive(tensor, result,
                [&](const Tensor& held) { return held.dequantize(parse_dtype(required(dtype))); });
}

tenfold_status tenfold_tensor_quantize(const tenfold_tensor* tensor, const char* type,
                                       tenfold_tensor** result) {
  return derive(tensor, result, [&](const Tensor& held) { return held.quantize(required(type)); });
}

tenfold_status tenfold_tensor_densify(const tenfold_tensor* tensor, tenfold_tensor** result) {
  return derive(tensor, result, [](const Tensor& held) { return held.densify(); });
}

tenfold_status tenfold_read_into(const tenfold_destination* destinations, size_t count,
                                 const tenfold_execution* execution) {
  return guarded([&] {
    std::vector<Destination> all;
    for (const auto& [tensor, out, size] : array_at(destinations, count)) {
      all.push_back({required(tensor)->tensor, room_at(out, size)});
      if (const auto& name = tensor->name) all.back().name = *name;
    }
    read_into(all, to_execution(execution));
  });
}

tenfold_status tenfold_tensor_view(const tenfold_tensor* tensor, const void** data, size_t* size) {
  return make_handle(data, [&] {
    // The tensor's source keeps the mapping for as long as the handle lives.
    const Buffer bytes = on_tensor(tensor, [](const Tensor& held) {
      return held.block_type().empty() ? held.bytes() : held.part_values("data").bytes();
    });
    *required(size) = bytes.size();
    return bytes.data();
  });
}

tenfold_status tenfold_tensor_read(const tenfold_tensor* tensor, const char* dtype,
                                   tenfold_casting casting, void* out, size_t size) {
  return guarded([&] {
    on_tensor(tensor, [&](const Tensor& held) {
      const auto cast =
          dtype != nullptr ? held.astype(parse_dtype(dtype), to_casting(casting)) : held;
      cast.read_into(room_at(out, size));
    });
  });
}

tenfold_status tenfold_tensor_to_dlpack(const tenfold_tensor* tensor, DLManagedTensor** managed) {
  return make_handle(managed, [&] {
    return on_tensor(tensor, [](const auto& held) {
      return to_dlpack(load(held, {.memory = Memory::private_}));
    });
  });
}

tenfold_status tenfold_rows_new(const tenfold_tensor* tensor, const char* dtype,
                                tenfold_rows** rows) {
  return make_handle(rows, [&] {
    const auto type = dtype != nullptr ? std::optional(parse_dtype(dtype)) : std::nullopt;
    RowReader reader = on_tensor(tensor, [&](const Tensor& held) { return RowReader(held, type); });
    return new tenfold_rows{std::move(reader), {tensor->tensor, tensor->name}};
  });
}

void tenfold_rows_free(tenfold_rows* rows) { delete rows; }

size_t tenfold_rows_row_bytes(const tenfold_rows* rows) {
  return rows != nullptr ? rows->reader.row_bytes() : 0;
}

tenfold_status tenfold_rows_gather(const tenfold_rows* rows, const uint64_t* indices, size_t count,
                                   void* out, size_t size) {
  return guarded([&] {
    on_tensor(&required(rows)->source, [&](const Tensor& /*held*/) {
      rows->reader.gather(array_at(indices, count), room_at(out, size));
    });
  });
}
