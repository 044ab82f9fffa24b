/// What the files of the extension module share.
#pragma once

#include <nanobind/nanobind.h>
#include <tenfold/tenfold.h>

#include <optional>
#include <string>
#include <string_view>

#include "gil.h"

namespace tenfold::python {

namespace nb = nanobind;

void bind_errors();
void bind_buffers(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_archive(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_save(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_streams(nb::module_& module);

/// Names go both ways as file names do: bytes that are not UTF-8 become lone surrogates.
nb::str to_name(std::string_view bytes);
std::string from_name(nb::handle name);
std::vector<std::string> names_from(nb::handle names);

/// Each is "REGEX=TEXT", a pair of those, or a function from a name to its new one.
std::vector<Rename> renames_from(nb::handle rules);

/// A `str`, or `bytes` if it is not UTF-8.
nb::object to_text(std::string_view bytes);

nb::tuple to_tuple(const Shape& shape);
nb::dict to_dict(const Attributes& attributes);
Attributes from_dict(const nb::dict& attributes);
/// A checkpoint's tree, from lists that start with their kind.
Value tree_from(nb::handle node);

/// Sets Python's current exception to the one that stands for the error.
void raise_in_python(const Error& error);
/// A remedy as a keyword argument, such as `cast="saturate"`.
std::string as_keyword(const Remedy& remedy);

/// Hooks that let Ctrl-C through and turn warnings into Python's. They take the GIL themselves.
Execution python_execution(unsigned threads = 0, bool quiet = false);

/// A reference to the object that may be let go on any thread.
std::shared_ptr<const void> share(nb::handle object);
/// Shares the bytes of an object with the buffer protocol.
Buffer buffer_of(nb::handle object);
/// The same, with its shape and strides.
Tensor tensor_of(nb::handle array, DType dtype, bool big_endian);
/// The quick way for the usual case: nothing unless it is a contiguous NumPy array of real numbers.
std::optional<Tensor> plain_tensor_of(nb::handle object);
/// A NumPy array over the memory, which it keeps alive.
nb::object to_numpy(Array array, nb::handle numpy_dtype);
/// The same for one of many. `base` is that of the array before, which neighbours share.
nb::object to_numpy(Array array, nb::handle numpy_dtype, nb::object& base);

/// Runs `body` without the GIL.
template <class Body>
auto released(const Body& body) {
  const WithoutGil release;
  return body();
}

/// One of the options that the Python package passes in a dict.
template <class T>
T field(const nb::dict& options, const char* key) {
  T value{};
  if (!nb::try_cast(options[key], value)) {
    throw Error(ErrorKind::invalid_argument,
                std::string(key) + " cannot be " + nb::repr(options[key]).c_str());
  }
  return value;
}

/// From "dtype", "cast" and "threads".
LoadOptions load_options_from(const nb::dict& given);

inline bool is_plain_numbers(const Tensor& tensor) {
  return tensor.layout() == layouts::dense && bit_width(tensor.dtype()) != 0;
}

inline std::optional<DType> parse_optional_dtype(const std::optional<std::string>& name) {
  return name ? std::optional(parse_dtype(*name)) : std::nullopt;
}

}  // namespace tenfold::python
