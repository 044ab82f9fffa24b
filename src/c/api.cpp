#include <tenfold/tenfold.h>
#include <tenfold/tenfold_c.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <new>
#include <optional>

struct tenfold_archive {
  tenfold::Archive archive;
  mutable std::mutex mutex{};
  mutable std::string metadata_json{};
};

struct tenfold_tensor {
  tenfold::Tensor tensor;
  /// The name that it was found under, for errors.
  std::optional<std::string> name{};
};

namespace {

using tenfold::Error;
using tenfold::ErrorKind;

struct LastError {
  std::optional<Error> error;
  const char* message = "";
  std::uint64_t index = 0;
};

thread_local LastError last;

/// Of the options that errors suggest, only this one has another name in C.
std::string as_field(const tenfold::Remedy& remedy) {
  if (remedy.option == "force") return "keep_existing=0";
  return remedy.option + '=' + (remedy.value.empty() ? "..." : remedy.value);
}

tenfold_status record(const Error& error) {
  last.error = error;
  last.error->reword(as_field);
  last.message = last.error->what();
  // The statuses follow the kinds, after TENFOLD_OK.
  static_assert(static_cast<int>(ErrorKind::cancelled) + 1 == TENFOLD_CANCELLED);
  return static_cast<tenfold_status>(static_cast<int>(error.kind()) + 1);
}

/// Keeps every exception from crossing into C.
template <class Body>
tenfold_status guarded(Body body) noexcept {
  try {
    try {
      body();
      return TENFOLD_OK;
    } catch (const tenfold::CastError& error) {
      last.index = error.index();
      return record(error);
    } catch (const Error& error) {
      return record(error);
    }
  } catch (const std::bad_alloc&) {
    last = {.error = {}, .message = "out of memory"};
    return TENFOLD_OUT_OF_MEMORY;
  } catch (...) {
    last = {.error = {}, .message = "internal error"};
    return TENFOLD_INTERNAL;
  }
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

tenfold::Buffer borrow(const void* data, std::size_t size) {
  return tenfold::Buffer::from_static(size == 0 ? data : required(data), size);
}

tenfold::Casting to_casting(tenfold_casting casting) {
  if (casting == TENFOLD_CAST_ROUND) return tenfold::Casting::round;
  if (casting == TENFOLD_CAST_EXACT) return tenfold::Casting::exact;
  if (casting == TENFOLD_CAST_SATURATE) return tenfold::Casting::saturate;
  throw Error(ErrorKind::invalid_argument, "the casting is not one of the three");
}

/// An older caller's struct is shorter, and a newer one's must leave what we do not know at zero.
tenfold_save_options known_options(const tenfold_save_options* given) {
  tenfold_save_options known{};
  if (given != nullptr) {
    const std::span bytes(reinterpret_cast<const char*>(given), given->struct_size);
    const std::size_t shared = std::min(bytes.size(), sizeof(known));
    std::memcpy(&known, given, shared);
    if (shared < sizeof(std::size_t) || known.reserved != 0 ||
        std::ranges::any_of(bytes.subspan(shared), std::identity())) {
      throw Error(ErrorKind::invalid_argument,
                  "the options have no struct_size, or fields that this version does not know");
    }
  }
  return known;
}

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

tenfold::SaveOptions to_options(const tenfold_save_options& known) {
  return {.format = or_empty(known.format),
          .dtype = known.dtype != nullptr ? std::optional(tenfold::parse_dtype(known.dtype))
                                          : std::nullopt,
          .cast = to_casting(known.cast),
          .dequantize = known.dequantize != 0,
          .quantize = or_empty(known.quantize),
          .align = known.align,
          .compress = or_empty(known.compress),
          .max_shard_size = known.max_shard_size,
          .strict = known.strict != 0,
          .durable = known.durable != 0,
          .force = known.keep_existing == 0,
          .execution = {.threads = known.threads},
          .replace_read_only = known.replace_read_only != 0};
}

tenfold::ConvertOptions to_convert_options(const tenfold_save_options* given) {
  const tenfold_save_options known = known_options(given);
  tenfold::ConvertOptions options{.save = to_options(known),
                                  .force = known.keep_existing == 0,
                                  .config_from = or_empty(known.config_from),
                                  .tensors_only = known.tensors_only != 0,
                                  .imatrix = or_empty(known.imatrix),
                                  .select = or_empty(known.select)};
  for (std::size_t i = 0; i < known.lora_count; ++i)
    options.lora.push_back({required(required(known.lora)[i].path), known.lora[i].strength});
  return options;
}

std::vector<tenfold::Source> to_sources(const char* const* sources, std::size_t count) {
  std::vector<tenfold::Source> paths;
  for (const char* source : std::span(required(sources), count))
    paths.emplace_back(required(source));
  return paths;
}

const tenfold::Archive::Entry* entry_at(const tenfold_archive* archive, std::size_t index) {
  return index < tenfold_archive_size(archive)
             ? &archive->archive.begin()[static_cast<std::ptrdiff_t>(index)]
             : nullptr;
}

}  // namespace

// These two views are of string literals, so a NUL follows them.
const char* tenfold_version() { return tenfold::version().data(); }

const char* tenfold_tensor_dtype(const tenfold_tensor* tensor) {
  return tensor != nullptr ? to_string(tensor->tensor.dtype()).data() : nullptr;
}

const char* tenfold_error_message() { return last.message; }

const char* tenfold_error_file() {
  return last.error && !last.error->file().empty() ? last.error->file().c_str() : nullptr;
}

const char* tenfold_error_tensor() {
  if (!last.error) return nullptr;
  const auto& tensor = last.error->tensor();
  return tensor ? tensor->c_str() : nullptr;
}

uint64_t tenfold_error_index() { return last.index; }

tenfold_status tenfold_open(const char* path, tenfold_archive** archive) {
  return make_handle(archive, [&] { return new tenfold_archive{tenfold::open(required(path))}; });
}

tenfold_status tenfold_open_memory(const void* data, size_t size, tenfold_archive** archive) {
  return make_handle(archive,
                     [&] { return new tenfold_archive{tenfold::open(borrow(data, size))}; });
}

tenfold_status tenfold_archive_new(tenfold_archive** archive) {
  return make_handle(archive, [] { return new tenfold_archive{}; });
}

void tenfold_archive_free(tenfold_archive* archive) { delete archive; }

const char* tenfold_archive_format(const tenfold_archive* archive) {
  return archive != nullptr ? archive->archive.format().c_str() : nullptr;
}

size_t tenfold_archive_size(const tenfold_archive* archive) {
  return archive != nullptr ? archive->archive.size() : 0;
}

const char* tenfold_archive_name(const tenfold_archive* archive, size_t index, size_t* length) {
  const auto* entry = entry_at(archive, index);
  if (length != nullptr) *length = entry != nullptr ? entry->name.size() : 0;
  return entry != nullptr ? entry->name.c_str() : nullptr;
}

tenfold_status tenfold_archive_metadata_json(const tenfold_archive* archive, const char** json) {
  return make_handle(json, [&] {
    const std::scoped_lock lock(required(archive)->mutex);
    if (archive->metadata_json.empty()) {
      const tenfold::Attributes metadata = metadata_with_tree(archive->archive);
      archive->metadata_json =
          to_json(tenfold::Value(tenfold::Value::Map(metadata.begin(), metadata.end())));
    }
    return archive->metadata_json.c_str();
  });
}

tenfold_status tenfold_archive_at(const tenfold_archive* archive, size_t index,
                                  tenfold_tensor** tensor) {
  return make_handle(tensor, [&] {
    const auto* entry = entry_at(required(archive), index);
    if (entry == nullptr)
      throw Error(ErrorKind::tensor_not_found, "the index is past the last tensor");
    return new tenfold_tensor{entry->tensor, entry->name};
  });
}

tenfold_status tenfold_archive_find(const tenfold_archive* archive, const char* name,
                                    tenfold_tensor** tensor) {
  return make_handle(tensor, [&] {
    return new tenfold_tensor{required(archive)->archive.at(required(name)), name};
  });
}

tenfold_status tenfold_archive_add(tenfold_archive* archive, const char* name,
                                   const tenfold_tensor* tensor) {
  return guarded([&] { required(archive)->archive.add(required(name), required(tensor)->tensor); });
}

tenfold_status tenfold_archive_set_metadata(tenfold_archive* archive, const char* key,
                                            const char* text) {
  return guarded([&] {
    required(archive)->archive.metadata().set(required(key), required(text));
    archive->metadata_json.clear();
  });
}

tenfold_status tenfold_save(const tenfold_archive* archive, const char* path,
                            const tenfold_save_options* options) {
  return guarded([&] {
    const tenfold::ConvertOptions all = to_convert_options(options);
    if (!all.select.empty() || !all.config_from.empty() || !all.imatrix.empty() ||
        !all.lora.empty())
      throw Error(
          ErrorKind::invalid_argument,
          "select, config_from, imatrix and lora are for tenfold_convert and tenfold_blend");
    save(required(archive)->archive, required(path), all.save);
  });
}

tenfold_status tenfold_convert(const char* const* sources, size_t count, const char* target,
                               const tenfold_save_options* options) {
  return guarded([&] {
    tenfold::convert(to_sources(sources, count), required(target), to_convert_options(options));
  });
}

tenfold_status tenfold_blend(const char* const* sources, size_t count, const char* target,
                             const char* method, const double* weights, const char* base_model,
                             const tenfold_save_options* options) {
  return guarded([&] {
    tenfold::BlendOptions blending{.convert = to_convert_options(options)};
    if (method != nullptr) blending.method = tenfold::parse_blend_method(method);
    if (weights != nullptr) blending.weights.assign(weights, weights + count);
    if (base_model != nullptr) blending.base_model = base_model;
    tenfold::blend(to_sources(sources, count), required(target), blending);
  });
}

tenfold_status tenfold_tensor_new(const char* dtype, const uint64_t* shape, size_t rank,
                                  const void* data, size_t size, tenfold_tensor** tensor) {
  return make_handle(tensor, [&] {
    const std::span lengths(rank == 0 ? shape : required(shape), rank);
    return new tenfold_tensor{{tenfold::parse_dtype(required(dtype)),
                               tenfold::Shape(lengths.begin(), lengths.end()), borrow(data, size)}};
  });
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

tenfold_status tenfold_tensor_view(const tenfold_tensor* tensor, const void** data, size_t* size) {
  return make_handle(data, [&] {
    // The tensor's source keeps the mapping for as long as the handle lives.
    const tenfold::Buffer bytes = on_tensor(tensor, [](const auto& held) { return held.bytes(); });
    *required(size) = bytes.size();
    return bytes.data();
  });
}

tenfold_status tenfold_tensor_read(const tenfold_tensor* tensor, const char* dtype,
                                   tenfold_casting casting, void* out, size_t size) {
  return guarded([&] {
    on_tensor(tensor, [&](const tenfold::Tensor& held) {
      const auto cast =
          dtype != nullptr ? held.astype(tenfold::parse_dtype(dtype), to_casting(casting)) : held;
      cast.read_into({static_cast<std::byte*>(size == 0 ? out : required(out)), size});
    });
  });
}

tenfold_status tenfold_tensor_to_dlpack(const tenfold_tensor* tensor, DLManagedTensor** managed) {
  return make_handle(managed, [&] {
    return on_tensor(tensor, [](const auto& held) {
      return to_dlpack(load(held, {.memory = tenfold::Memory::private_}));
    });
  });
}
