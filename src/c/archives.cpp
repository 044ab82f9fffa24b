#include "c/handles.h"

using namespace tenfold;
using namespace tenfold::c;

namespace {

const Archive::Entry* entry_at(const tenfold_archive* archive, std::size_t index) {
  return index < tenfold_archive_size(archive)
             ? &archive->archive.begin()[static_cast<std::ptrdiff_t>(index)]
             : nullptr;
}

}  // namespace

tenfold_status tenfold_open(const char* path, tenfold_archive** archive) {
  return tenfold_open_with(path, nullptr, archive);
}

tenfold_status tenfold_open_memory(const void* data, size_t size, tenfold_archive** archive) {
  return tenfold_open_memory_with(data, size, nullptr, archive);
}

tenfold_status tenfold_open_with(const char* path, const tenfold_open_options* options,
                                 tenfold_archive** archive) {
  return make_handle(archive, [&] {
    return new tenfold_archive{tenfold::open(required(path), to_open_options(options))};
  });
}

tenfold_status tenfold_open_memory_with(const void* data, size_t size,
                                        const tenfold_open_options* options,
                                        tenfold_archive** archive) {
  return make_handle(archive, [&] {
    return new tenfold_archive{tenfold::open(borrow(data, size), to_open_options(options))};
  });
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

tenfold_status tenfold_archive_metadata(const tenfold_archive* archive, const tenfold_value** map) {
  return make_handle(map, [&] {
    const auto make = [&] { return to_map(metadata_with_tree(archive->archive)); };
    return to_handle(&required(archive)->lent.get("metadata", make));
  });
}

tenfold_status tenfold_archive_config(const tenfold_archive* archive, const char* file,
                                      const tenfold_value** map) {
  return make_handle(map, [&] {
    const auto make = [&] { return to_map(config_of(archive->archive, file)); };
    return to_handle(&required(archive)->lent.get("file " + std::string(required(file)), make));
  });
}

tenfold_status tenfold_archive_metadata_json(const tenfold_archive* archive, const char** json) {
  return make_handle(json, [&] {
    const auto make = [&] { return to_json(to_map(metadata_with_tree(archive->archive))); };
    return required(archive)->lent.get("json", make).as_string().c_str();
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
  Value value;
  const tenfold_status status = guarded([&] { value = required(text); });
  return status != TENFOLD_OK ? status : tenfold_archive_set_value(archive, key, to_handle(&value));
}

tenfold_status tenfold_archive_set_value(tenfold_archive* archive, const char* key,
                                         const tenfold_value* value) {
  return guarded([&] {
    set_value(required(archive)->archive.metadata(), key, value);
    archive->lent.forget("metadata");
    archive->lent.forget("json");
  });
}
