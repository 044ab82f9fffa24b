// Memory, shared both ways through the buffer protocol and NumPy's C interface.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <memory>

#include "bindings.h"
#include "handle.h"
// Must follow Python.h.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace tenfold::python {
namespace {

/// The base of NumPy arrays: a share in the memory of one, or of several neighbours.
struct ArrayMemory {
  std::shared_ptr<std::byte> data;
  bool writable;
};

/// NumPy asks for the base's buffer only to learn whether an array may be made writable.
int export_memory(PyObject* self, Py_buffer* view, int flags) {
  const auto& memory = *nb::inst_ptr<ArrayMemory>(self);
  return PyBuffer_FillInfo(view, self, memory.data.get(), 0, memory.writable ? 0 : 1, flags);
}

bool holds_memory_of(nb::handle base, const Array& array) {
  const auto& memory = *nb::inst_ptr<ArrayMemory>(base);
  return !memory.data.owner_before(array.data) && !array.data.owner_before(memory.data) &&
         memory.writable == array.writable;
}

int export_numpy(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  // torch.asarray asks for bare bytes, and then takes them for float32.
  if ((flags & PyBUF_FORMAT) == 0) {
    PyErr_SetString(PyExc_TypeError, "a Tensor is not bare bytes; use its numpy() or torch()");
    return -1;
  }
  const nb::object array = nb::steal(PyObject_CallMethod(self, "numpy", nullptr));
  return array.is_valid() ? PyObject_GetBuffer(array.ptr(), view, flags) : -1;
}

/// The view may be let go on any thread.
std::shared_ptr<const Py_buffer> acquire(nb::handle object, int flags) {
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), view.get(), flags) != 0) throw nb::python_error();
  return {view.release(), [](Py_buffer* held) {
            const std::unique_ptr<Py_buffer> owner(held);
            const WithGil gil;
            PyBuffer_Release(held);
          }};
}

struct PlainType {
  int number;
  DType dtype;
};

constexpr auto plain_types = std::to_array<PlainType>({
    {NPY_FLOAT32, DType::float32},
    {NPY_FLOAT16, DType::float16},
    {NPY_FLOAT64, DType::float64},
    {NPY_BOOL, DType::bool_},
    {NPY_INT8, DType::int8},
    {NPY_INT16, DType::int16},
    {NPY_INT32, DType::int32},
    {NPY_INT64, DType::int64},
    {NPY_UINT8, DType::uint8},
    {NPY_UINT16, DType::uint16},
    {NPY_UINT32, DType::uint32},
    {NPY_UINT64, DType::uint64},
});

}  // namespace

std::shared_ptr<const void> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            const WithGil gil;
            Py_DECREF(held);
          }};
}

Buffer buffer_of(nb::handle object) {
  const auto view = acquire(object, PyBUF_SIMPLE);
  return {{static_cast<const std::byte*>(view->buf), static_cast<std::size_t>(view->len)}, view};
}

Tensor tensor_of(nb::handle array, DType dtype, bool big_endian) {
  // Without PyBUF_FORMAT, NumPy also exports the types that have no format character.
  const auto view = acquire(array, PyBUF_STRIDES);
  Shape shape(view->shape, view->shape + view->ndim);
  if (view->len == 0) return {dtype, std::move(shape), Buffer()};
  Tensor::Storage storage{.strides = Strides(view->strides, view->strides + view->ndim),
                          .big_endian = big_endian};
  auto size = static_cast<std::size_t>(view->itemsize);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::uint64_t distance =
        (shape[axis] - 1) * static_cast<std::uint64_t>(std::abs(storage.strides[axis]));
    size += distance;
    if (storage.strides[axis] < 0) storage.offset += distance;
  }
  return Tensor::from_array(
      dtype, std::move(shape),
      {{static_cast<const std::byte*>(view->buf) - storage.offset, size}, view}, storage);
}

nb::object to_numpy(Array array, nb::handle numpy_dtype) {
  nb::object base;
  return to_numpy(std::move(array), numpy_dtype, base);
}

nb::object to_numpy(Array array, nb::handle numpy_dtype, nb::object& base) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  if (array.shape.size() > NPY_MAXDIMS)
    throw Error(ErrorKind::unsupported, "it has more axes than NumPy allows");
  nb::object result = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(numpy_dtype.inc_ref().ptr()),
      static_cast<int>(array.shape.size()), reinterpret_cast<const npy_intp*>(array.shape.data()),
      array.strides.data(), array.data.get(), array.writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!result.is_valid()) throw nb::python_error();
  if (!base.is_valid() || !holds_memory_of(base, array))
    base = nb::cast(ArrayMemory{std::move(array.data), array.writable});
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(result.ptr()), base.inc_ref().ptr()) <
      0)
    throw nb::python_error();
  return result;
}

std::optional<Tensor> plain_tensor_of(nb::handle object) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  if (!PyArray_CheckExact(object.ptr())) return std::nullopt;
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const auto* type = std::ranges::find(plain_types, PyArray_TYPE(array), &PlainType::number);
  if (type == plain_types.end() || !PyArray_IS_C_CONTIGUOUS(array) || !PyArray_ISNOTSWAPPED(array))
    return std::nullopt;
  const std::span bytes(static_cast<const std::byte*>(PyArray_DATA(array)),
                        static_cast<std::size_t>(PyArray_NBYTES(array)));
  return Tensor(type->dtype, Shape(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)),
                Buffer(bytes, share(object)));
}

void bind_buffers(nb::module_& module) {
  module.def("from_bytes", [](nb::handle data, std::string_view dtype, const Shape& shape) {
    return Handle{Tensor(parse_dtype(dtype), shape, buffer_of(data))};
  });

  static std::array memory_slots{
      PyType_Slot{Py_bf_getbuffer, reinterpret_cast<void*>(export_memory)}, PyType_Slot{}};
  const nb::class_<ArrayMemory> memory(module, "Memory", nb::type_slots(memory_slots.data()));

  // A base class, since before Python 3.12 only native types can have the buffer protocol.
  static std::array exporter_slots{
      PyType_Slot{Py_bf_getbuffer, reinterpret_cast<void*>(export_numpy)}, PyType_Slot{}};
  static PyType_Spec exporter{"tenfold._core.BufferOfNumpy", 0, 0,
                              Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, exporter_slots.data()};
  module.attr("BufferOfNumpy") = nb::steal(PyType_FromSpec(&exporter));
}

}  // namespace tenfold::python
