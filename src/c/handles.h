/// What the files of the C interface share: the handles, and the guard against exceptions.
#pragma once

#include <tenfold/tenfold.h>
#include <tenfold/tenfold_c.h>

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

namespace tenfold::c {

/// Values that a handle lends out. Each is made at its first use, by any thread.
class LentValues {
 public:
  template <class Make>
  const Value& get(const std::string& name, const Make& make) const {
    const std::scoped_lock lock(mutex_);
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : values_.emplace(name, make()).first->second;
  }
  void forget(const std::string& name) { values_.erase(name); }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, Value> values_;
};

}  // namespace tenfold::c

struct tenfold_archive {
  tenfold::Archive archive;
  tenfold::c::LentValues lent{};
};

struct tenfold_tensor {
  tenfold::Tensor tensor;
  /// The name that it was found under, for errors.
  std::optional<std::string> name{};
  tenfold::c::LentValues lent{};
};

namespace tenfold::c {

/// Makes the exception that is being handled this thread's last error.
tenfold_status record_failure() noexcept;

/// Spells a remedy as a field of the options.
std::string as_field(const Remedy& remedy);

/// Keeps every exception from crossing into C.
template <class Body>
tenfold_status guarded(Body body) noexcept try {
  body();
  return TENFOLD_OK;
} catch (...) {
  return record_failure();
}

template <class T>
T* required(T* pointer) {
  if (pointer == nullptr) throw Error(ErrorKind::invalid_argument, "an argument is NULL");
  return pointer;
}

template <class Handle, class Make>
tenfold_status make_handle(Handle** out, Make make) {
  return guarded([&] {
    *required(out) = nullptr;
    *out = make();
  });
}

template <class Body>
auto on_tensor(const tenfold_tensor* handle, Body body) {
  try {
    return body(required(handle)->tensor);
  } catch (Error& error) {
    if (handle != nullptr && handle->name) error.in_tensor(*handle->name);
    throw;
  }
}

/// An array that may be NULL if it is empty.
template <class T>
std::span<T> array_at(T* first, std::size_t count) {
  return {count == 0 ? first : required(first), count};
}

inline Buffer borrow(const void* data, std::size_t size) {
  return Buffer::from_static(array_at(static_cast<const std::byte*>(data), size).data(), size);
}

inline std::span<std::byte> room_at(void* out, std::size_t size) {
  return array_at(static_cast<std::byte*>(out), size);
}

inline Shape to_shape(const std::uint64_t* lengths, std::size_t rank) {
  const auto all = array_at(lengths, rank);
  return {all.begin(), all.end()};
}

/// A `tenfold_value` is a `Value` under another name.
inline const tenfold_value* to_handle(const Value* value) {
  return reinterpret_cast<const tenfold_value*>(value);
}
inline const Value* from_handle(const tenfold_value* value) {
  return reinterpret_cast<const Value*>(value);
}

inline Value to_map(const Attributes& attributes) {
  return Value::Map(attributes.begin(), attributes.end());
}

/// A null value removes the key.
inline void set_value(Attributes& attributes, const char* key, const tenfold_value* value) {
  if (value != nullptr) return attributes.set(required(key), *from_handle(value));
  attributes.erase(required(key));
}

// These take the structs of any version, or null.
Casting to_casting(tenfold_casting casting);
Execution to_execution(const tenfold_execution* given);
OpenOptions to_open_options(const tenfold_open_options* given);
ConvertOptions to_convert_options(const tenfold_save_options* given);
/// Throws if a field is set that only a conversion has.
SaveOptions to_save_options(const tenfold_save_options* given);

}  // namespace tenfold::c
