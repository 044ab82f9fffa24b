#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "handle.h"

namespace tenfold::python {
namespace {

/// Each index is an int, or a tuple of start, stop and step.
std::vector<Index> to_indices(const nb::list& indices) {
  using Bound = std::optional<std::int64_t>;
  std::vector<Index> result;
  for (const nb::handle index : indices) {
    if (nb::isinstance<nb::tuple>(index)) {
      result.emplace_back(Slice{nb::cast<Bound>(index[0]), nb::cast<Bound>(index[1]),
                                nb::cast<std::int64_t>(index[2])});
    } else {
      result.emplace_back(nb::cast<std::int64_t>(index));
    }
  }
  return result;
}

nb::dict parts_of(const Handle& self) {
  nb::dict parts;
  for (const Part& part : self.tensor.parts())
    parts[to_name(part.name)] = Handle{self.tensor.part_values(part.name), self.name};
  return parts;
}

nb::list children_of(const Handle& self) {
  nb::list children;
  for (const Tensor& child : self.tensor.children()) children.append(Handle{child, self.name});
  return children;
}

/// These two give the values, and then the checked indices.
std::vector<Handle> csr_parts(const Handle& self) {
  const Csr csr = self.use([](const Tensor& tensor) { return tensor.csr(); });
  return {{csr.values, self.name}, {csr.indices, self.name}, {csr.indptr, self.name}};
}

std::vector<Handle> coo_parts(const Handle& self) {
  const Coo coo = self.use([](const Tensor& tensor) { return tensor.coo(); });
  return {{coo.values, self.name}, {coo.coords, self.name}};
}

Handle from_parts(Shape shape, std::string layout, const nb::dict& given,
                  const nb::dict& attributes) {
  std::vector<Part> parts;
  for (const auto [name, handle] : given) {
    parts.push_back(nb::cast<const Handle&>(handle).tensor.part("data"));
    parts.back().name = from_name(name);
  }
  return {{std::move(shape), std::move(layout), std::move(parts), from_dict(attributes)}};
}

Handle from_children(const std::vector<Handle>& handles) {
  std::vector<Tensor> children;
  children.reserve(handles.size());
  for (const Handle& handle : handles) children.push_back(handle.tensor);
  return {Tensor::nested(std::move(children))};
}

nb::object opaque_type_of(const Handle& self) {
  const auto parts = self.tensor.parts();
  if (self.tensor.layout() != layouts::dense || !parts[0].opaque) return nb::none();
  return nb::make_tuple(to_name(parts[0].opaque->format), to_name(parts[0].opaque->name),
                        parts[0].opaque->item_size);
}

nb::object location_of(const Handle& self) {
  const auto location = self.use([](const Tensor& tensor) { return tensor.location(); });
  if (!location) return nb::none();
  return nb::make_tuple(to_name(location->path.native()), location->offset, location->size);
}

nb::list strings_of(const Handle& self) {
  nb::list result;
  const bool binary = self.tensor.is_binary();
  for (const std::string& text : self.use([](const Tensor& tensor) { return tensor.strings(); })) {
    result.append(binary ? nb::bytes(text.data(), text.size()) : to_text(text));
  }
  return result;
}

Array load_one(const Handle& self, Memory memory) {
  const LoadOptions options{.memory = memory, .execution = python_execution()};
  return self.use([&](const Tensor& tensor) { return load(tensor, options); });
}

nb::object to_capsule(const Handle& self, Memory memory) {
  const Array array = load_one(self, memory);
  DLManagedTensor* managed = self.use([&](const Tensor&) { return to_dlpack(array); });
  return nb::steal(PyCapsule_New(managed, "dltensor", [](PyObject* capsule) {
    // A consumer renames the capsule when it takes the tensor over.
    if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
    auto* unused = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    unused->deleter(unused);
  }));
}

void bind_constructors(nb::class_<Handle>& type) {
  type.def_static("from_array",
                  [](nb::handle array, std::string_view dtype, bool big_endian) {
                    return Handle{tensor_of(array, parse_dtype(dtype), big_endian)};
                  })
      .def_static(
          "from_strings",
          [](const std::vector<nb::bytes>& values, Shape shape, bool binary) {
            std::vector<std::string> strings;
            strings.reserve(values.size());
            for (const nb::bytes& value : values) strings.emplace_back(value.c_str(), value.size());
            return Handle{Tensor::from_strings(std::move(strings), std::move(shape), binary)};
          })
      .def_static("from_opaque", [](nb::handle data, Shape shape, std::string format,
                                    std::string name, std::uint64_t item_size) {
        auto opaque = std::make_shared<OpaqueType>(std::move(format), std::move(name), item_size);
        return Handle{{std::move(shape), Part{.dtype = DType::opaque,
                                              .source = make_source(buffer_of(data)),
                                              .opaque = std::move(opaque)}}};
      });
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::enum_<Memory>(module, "Sharing")
      .value("SHARED", Memory::shared)
      .value("PRIVATE", Memory::private_)
      .value("OWNED", Memory::owned);

  nb::class_<Handle> type(module, "Tensor");
  bind_constructors(type);
  type.def_static("from_parts", from_parts).def_static("from_children", from_children);
  type.def_prop_ro("name",
                   [](const Handle& self) {
                     return self.name ? nb::object(to_name(*self.name)) : nb::none();
                   })
      .def_prop_ro("dtype", [](const Handle& self) { return to_string(self.tensor.dtype()); })
      .def_prop_ro("shape", [](const Handle& self) { return to_tuple(self.tensor.shape()); })
      .def_prop_ro("nbytes", [](const Handle& self) { return self.tensor.nbytes(); })
      .def_prop_ro("layout", [](const Handle& self) { return to_name(self.tensor.layout()); })
      .def_prop_ro("attributes",
                   [](const Handle& self) { return to_dict(self.tensor.attributes()); })
      .def_prop_ro("parts", parts_of)
      .def_prop_ro("opaque_type", opaque_type_of)
      .def_prop_ro("location", location_of)
      .def("is_tied_to", [](const Handle& self,
                            const Handle& other) { return self.tensor.is_tied_to(other.tensor); })
      .def("prefetch",
           [](const Handle& self) { self.use([](const Tensor& tensor) { tensor.prefetch(); }); })
      .def("evict",
           [](const Handle& self) { self.use([](const Tensor& tensor) { tensor.evict(); }); })
      .def("astype",
           [](const Handle& self, std::string_view dtype, std::string_view casting) {
             return self.derive([&](const Tensor& tensor) {
               return tensor.astype(parse_dtype(dtype), parse_casting(casting));
             });
           })
      .def("cast_floats",
           [](const Handle& self, std::string_view dtype, std::string_view cast) {
             return self.derive([&](const Tensor& tensor) {
               return cast_floats(tensor, parse_dtype(dtype), parse_casting(cast));
             });
           })
      .def("reinterpret",
           [](const Handle& self, std::string_view dtype) {
             return self.derive(
                 [&](const Tensor& tensor) { return tensor.reinterpret(parse_dtype(dtype)); });
           })
      .def("reshape",
           [](const Handle& self, const Shape& shape) {
             return self.derive([&](const Tensor& tensor) { return tensor.reshape(shape); });
           })
      .def("take",
           [](const Handle& self, const std::vector<std::int64_t>& rows) {
             return self.derive([&](const Tensor& tensor) { return tensor.take(rows); });
           })
      .def("transpose",
           [](const Handle& self) { return self.derive(std::mem_fn(&Tensor::transpose)); })
      .def("slice",
           [](const Handle& self, const nb::list& indices) {
             return self.derive([picked = to_indices(indices)](const Tensor& tensor) {
               return tensor.slice(picked);
             });
           })
      .def("dequantize",
           [](const Handle& self, std::string_view dtype) {
             return self.derive(
                 [&](const Tensor& tensor) { return tensor.dequantize(parse_dtype(dtype)); });
           })
      .def("quantize",
           [](const Handle& self, std::string_view name) {
             return self.derive([&](const Tensor& tensor) { return tensor.quantize(name); });
           })
      .def("densify",
           [](const Handle& self) {
             return self.derive([](const Tensor& tensor) { return tensor.densify(); });
           })
      .def_prop_ro("children", children_of)
      .def("csr", csr_parts)
      .def("coo", coo_parts)
      .def("strings", strings_of)
      .def("numpy",
           [](const Handle& self, Memory memory, const nb::callable& dtype_of) {
             Array array = load_one(self, memory);
             const nb::object dtype = dtype_of(to_string(array.dtype));
             return to_numpy(std::move(array), dtype);
           })
      .def("dlpack", to_capsule);
}

}  // namespace tenfold::python
