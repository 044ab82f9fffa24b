#include <algorithm>
#include <type_traits>

#include "c/handles.h"

using namespace tenfold;
using namespace tenfold::c;

namespace {

/// Calls `body(std::type_identity<T>())` with the C type of a dtype that metadata can have.
template <class Body>
void with_c_type(const char* name, const Body& body) {
  const DType dtype = parse_dtype(required(name));
  if (dtype == DType::string) return body(std::type_identity<tenfold_text>());
  const auto is_among = [&]<class... Types>(std::type_identity<std::tuple<Types...>>) {
    return ((dtype == dtype_of<Types>() && (body(std::type_identity<Types>()), true)) || ...);
  };
  using Numbers = std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                             uint64_t, float, double>;
  if (!is_among(std::type_identity<Numbers>()))
    throw Error(ErrorKind::invalid_argument, "metadata cannot be of " + std::string(name));
}

tenfold_text to_text(const Value& value) {
  if (value.kind() != Value::Kind::bytes)
    return {value.as_string().c_str(), value.as_string().size()};
  return {reinterpret_cast<const char*>(value.as_bytes().data()), value.as_bytes().size()};
}

template <class T>
Value to_value(const T& object) {
  if constexpr (std::is_same_v<T, tenfold_text>) {
    const auto bytes = array_at(object.data, object.size);
    return std::string(bytes.begin(), bytes.end());
  } else {
    return object;
  }
}

const Value* find_in(const Value::Map& map, std::string_view key) {
  const auto found = std::ranges::find_if(map, [&](const auto& entry) {
    return entry.first.kind() == Value::Kind::string && entry.first.as_string() == key;
  });
  return found != map.end() ? &found->second : nullptr;
}

/// The value itself, or its entry for a key.
const Value& chosen(const tenfold_value* handle, const char* key) {
  const Value& value = *from_handle(required(handle));
  const Value* found = key != nullptr ? find_in(value.as_map(), key) : &value;
  if (found == nullptr)
    throw Error(ErrorKind::invalid_argument, "there is no key \"" + std::string(key) + '"');
  return *found;
}

/// Runs `body`, and names the key in an error that does not name it yet.
template <class Body>
tenfold_status guarded_for(const char* key, const Body& body) {
  return guarded([&] {
    try {
      body();
    } catch (const Error& error) {
      const std::string quoted = '"' + std::string(key != nullptr ? key : "") + '"';
      if (key == nullptr || error.message().find(quoted) != std::string::npos) throw;
      throw Error(error.kind(), quoted + ": " + error.message());
    }
  });
}

/// Null unless the value is a map with so many entries.
const std::pair<Value, Value>* pair_at(const tenfold_value* map, std::size_t index) {
  return tenfold_value_kind(map) == TENFOLD_KIND_MAP && index < tenfold_value_size(map)
             ? &from_handle(map)->as_map()[index]
             : nullptr;
}

tenfold_value* owned(Value value) {
  return reinterpret_cast<tenfold_value*>(new Value(std::move(value)));
}

}  // namespace

tenfold_kind tenfold_value_kind(const tenfold_value* value) {
  static_assert(static_cast<int>(Value::Kind::map) == TENFOLD_KIND_MAP);
  return value != nullptr ? static_cast<tenfold_kind>(from_handle(value)->kind())
                          : TENFOLD_KIND_NULL;
}

const char* tenfold_value_dtype(const tenfold_value* value) {
  const auto dtype = value != nullptr ? from_handle(value)->dtype() : std::nullopt;
  return dtype ? to_string(*dtype).data() : nullptr;  // A string literal, so a NUL follows it.
}

size_t tenfold_value_size(const tenfold_value* value) {
  size_t size = 0;
  guarded([&] {
    if (tenfold_value_kind(value) == TENFOLD_KIND_ARRAY)
      size = from_handle(value)->as_array().size();
    if (tenfold_value_kind(value) == TENFOLD_KIND_MAP) size = from_handle(value)->as_map().size();
  });
  return size;
}

const tenfold_value* tenfold_value_at(const tenfold_value* value, size_t index) {
  if (const auto* entry = pair_at(value, index)) return to_handle(&entry->second);
  return index < tenfold_value_size(value) ? to_handle(&from_handle(value)->as_array()[index])
                                           : nullptr;
}

const tenfold_value* tenfold_value_key_at(const tenfold_value* map, size_t index) {
  const auto* entry = pair_at(map, index);
  return entry != nullptr ? to_handle(&entry->first) : nullptr;
}

const tenfold_value* tenfold_value_find(const tenfold_value* map, const char* key) {
  if (tenfold_value_kind(map) != TENFOLD_KIND_MAP || key == nullptr) return nullptr;
  return to_handle(find_in(from_handle(map)->as_map(), key));
}

tenfold_status tenfold_value_get(const tenfold_value* value, const char* key, const char* dtype,
                                 void* out) {
  return guarded_for(key, [&] {
    const Value& found = chosen(value, key);
    with_c_type(dtype, [&]<class T>(std::type_identity<T>) {
      if constexpr (std::is_same_v<T, tenfold_text>) {
        *required(static_cast<T*>(out)) = to_text(found);
      } else {
        *required(static_cast<T*>(out)) = found.as<T>();
      }
    });
  });
}

tenfold_status tenfold_value_get_array(const tenfold_value* value, const char* key,
                                       const char* dtype, void* out, size_t count) {
  return guarded_for(key, [&] {
    const Value& found = chosen(value, key);
    if (found.as_array().size() != count) {
      throw Error(ErrorKind::invalid_argument,
                  "the array has " + std::to_string(found.as_array().size()) +
                      " items, but there is room for " + std::to_string(count));
    }
    with_c_type(dtype, [&]<class T>(std::type_identity<T>) {
      const auto room = array_at(static_cast<T*>(out), count);
      if constexpr (std::is_same_v<T, tenfold_text>) {
        std::ranges::transform(found.as_array(), room.begin(), to_text);
      } else {
        const auto items = found.as<std::vector<T>>();
        std::copy(items.begin(), items.end(),
                  room.begin());  // NOLINT(modernize-use-ranges): bools.
      }
    });
  });
}

tenfold_status tenfold_value_new(const char* dtype, const void* data, tenfold_value** value) {
  return make_handle(value, [&] {
    Value made;
    with_c_type(dtype, [&]<class T>(std::type_identity<T>) {
      made = to_value(*required(static_cast<const T*>(data)));
    });
    return owned(std::move(made));
  });
}

tenfold_status tenfold_value_new_array(const char* dtype, const void* data, size_t count,
                                       tenfold_value** value) {
  return make_handle(value, [&] {
    Value::Array items;
    with_c_type(dtype, [&]<class T>(std::type_identity<T>) {
      for (const T& each : array_at(static_cast<const T*>(data), count))
        items.push_back(to_value(each));
    });
    return owned({std::move(items), parse_dtype(dtype)});
  });
}

void tenfold_value_free(tenfold_value* value) { delete from_handle(value); }
