// Names and metadata, between C++ and Python.
#include <vector>

#include "bindings.h"

namespace tenfold::python {
namespace {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// With `as_key`, containers become tuples, which a dict can have as keys.
nb::object to_python(const Value& value, bool as_key) {
  nb::list items;
  switch (value.kind()) {
    case Value::Kind::boolean:
      return nb::bool_(value.as_bool());
    case Value::Kind::integer:
      return value.as_double() < 0 ? nb::int_(value.as_int()) : nb::int_(value.as_uint());
    case Value::Kind::floating:
      return nb::float_(value.as_double());
    case Value::Kind::string:
      return to_text(value.as_string());
    case Value::Kind::bytes:
      return nb::bytes(value.as_bytes().data(), value.as_bytes().size());
    case Value::Kind::array:
      for (const Value& item : value.as_array()) items.append(to_python(item, as_key));
      return as_key ? nb::object(nb::tuple(items)) : items;
    case Value::Kind::map:
      for (const auto& [key, item] : value.as_map())
        items.append(nb::make_tuple(to_python(key, true), to_python(item, as_key)));
      return as_key ? nb::object(nb::tuple(items)) : nb::handle(&PyDict_Type)(items);
    default:
      return nb::none();
  }
}

Value integer_from(nb::handle number) {
  if (std::int64_t value = 0; nb::try_cast(number, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return value;
  throw Error(ErrorKind::invalid_argument, "an integer in the metadata does not fit in 64 bits");
}

/// The dtype of an array or a NumPy scalar, if Tenfold has it.
std::optional<DType> width_of(nb::handle array) try {
  const std::string name = nb::str(nb::getattr(array, "dtype", nb::none())).c_str();
  return parse_dtype(name.substr(name.rfind('.') + 1));
} catch (const Error&) {
  return std::nullopt;
}

Value from_python(nb::handle object, std::uint64_t depth) {
  if (depth > Limits().max_nesting)
    throw Error(ErrorKind::limit, "the metadata is nested too deeply, or holds itself");
  if (object.is_none()) return {};
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::int_>(object)) return integer_from(object);
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (nb::isinstance<nb::str>(object)) return from_name(object);
  if (nb::isinstance<nb::bytes>(object)) {
    const Buffer bytes = buffer_of(object);
    return Value::Bytes(bytes.bytes().begin(), bytes.bytes().end());
  }
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) {
    Value::Array items;
    for (const nb::handle item : object) items.push_back(from_python(item, depth + 1));
    return items;
  }
  if (nb::isinstance<nb::dict>(object)) {
    Value::Map entries;
    for (const auto [key, item] : nb::borrow<nb::dict>(object))
      entries.emplace_back(from_python(key, depth + 1), from_python(item, depth + 1));
    return entries;
  }
  if (nb::hasattr(object, "tolist")) {
    const Value plain = from_python(object.attr("tolist")(), depth + 1);
    const auto dtype = width_of(object);
    return dtype ? plain.with_type(*dtype).value_or(plain) : plain;
  }
  throw Error(ErrorKind::invalid_argument,
              std::string("metadata cannot hold a ") + nb::inst_name(object).c_str());
}

}  // namespace

nb::str to_name(std::string_view bytes) {
  return nb::borrow<nb::str>(
      checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape")));
}

std::string from_name(nb::handle name) {
  if (!nb::isinstance<nb::str>(name)) {
    throw Error(ErrorKind::invalid_argument,
                std::string("a name must be a str, not ") + nb::repr(name).c_str());
  }
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size))
    return {text, static_cast<std::size_t>(size)};
  PyErr_Clear();  // It has lone surrogates.
  const auto bytes = nb::borrow<nb::bytes>(
      checked(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

std::vector<Rename> renames_from(nb::handle rules) {
  std::vector<Rename> renames;
  for (const nb::handle rule : rules) {
    if (nb::isinstance<nb::str>(rule)) {
      renames.push_back(parse_rename(from_name(rule)));
    } else if (PyCallable_Check(rule.ptr()) == 0) {
      renames.push_back({from_name(rule[0]), from_name(rule[1])});
    } else {
      renames.emplace_back().function = [rule, kept = share(rule)](const std::string& name) {
        const WithGil gil;
        return from_name(rule(to_name(name)));
      };
    }
  }
  return renames;
}

std::vector<std::string> names_from(nb::handle names) {
  std::vector<std::string> result;
  for (const nb::handle name : names) result.push_back(from_name(name));
  return result;
}

nb::object to_text(std::string_view bytes) {
  if (PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), nullptr))
    return nb::steal(text);
  PyErr_Clear();
  return nb::bytes(bytes.data(), bytes.size());
}

nb::tuple to_tuple(const Shape& shape) {
  nb::list lengths;
  for (const auto length : shape) lengths.append(length);
  return nb::tuple(lengths);
}

nb::dict to_dict(const Attributes& attributes) {
  nb::dict result;
  for (const auto& [key, value] : attributes) result[to_name(key)] = to_python(value, false);
  return result;
}

Value tree_from(nb::handle node) {
  if (nb::isinstance<nb::str>(node)) {
    const auto text = nb::borrow<nb::bytes>(
        checked(PyUnicode_AsEncodedString(node.ptr(), "utf-8", "surrogatepass")));
    return std::string(text.c_str(), text.size());
  }
  if (!nb::isinstance<nb::list>(node)) return from_python(node, 1);
  Value::Array items;
  for (const nb::handle item : node) items.push_back(tree_from(item));
  return items;
}

Attributes from_dict(const nb::dict& attributes) {
  std::vector<Attributes::Entry> entries;
  for (const auto [key, value] : attributes)
    entries.emplace_back(from_name(key), from_python(value, 1));
  return Attributes(std::move(entries));
}

}  // namespace tenfold::python
