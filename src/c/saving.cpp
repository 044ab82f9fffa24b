#include "c/handles.h"

using namespace tenfold;
using namespace tenfold::c;

struct tenfold_writer {
  Writer writer;
};

namespace {

std::vector<Source> to_sources(const char* const* sources, std::size_t count) {
  std::vector<Source> paths;
  for (const char* source : std::span(required(sources), count))
    paths.emplace_back(required(source));
  return paths;
}

}  // namespace

tenfold_status tenfold_save(const tenfold_archive* archive, const char* path,
                            const tenfold_save_options* options) {
  return guarded(
      [&] { save(required(archive)->archive, required(path), to_save_options(options)); });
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
    BlendOptions blending{.convert = to_convert_options(options)};
    if (method != nullptr) blending.method = parse_blend_method(method);
    if (weights != nullptr) blending.weights.assign(weights, weights + count);
    if (base_model != nullptr) blending.base_model = base_model;
    tenfold::blend(to_sources(sources, count), required(target), blending);
  });
}

tenfold_status tenfold_writer_new(const char* path, const tenfold_save_options* options,
                                  tenfold_writer** writer) {
  return make_handle(
      writer, [&] { return new tenfold_writer{Writer(required(path), to_save_options(options))}; });
}

void tenfold_writer_free(tenfold_writer* writer) { delete writer; }

tenfold_status tenfold_writer_set_value(tenfold_writer* writer, const char* key,
                                        const tenfold_value* value) {
  return guarded([&] { set_value(required(writer)->writer.metadata(), key, value); });
}

tenfold_status tenfold_writer_add(tenfold_writer* writer, const char* name,
                                  const tenfold_tensor* tensor) {
  return guarded([&] { required(writer)->writer.add(required(name), required(tensor)->tensor); });
}

tenfold_status tenfold_writer_declare(tenfold_writer* writer, const char* name, const char* dtype,
                                      const uint64_t* shape, size_t rank) {
  return guarded([&] {
    required(writer)->writer.declare(required(name), parse_dtype(required(dtype)),
                                     to_shape(shape, rank));
  });
}

tenfold_status tenfold_writer_append(tenfold_writer* writer, const void* data, size_t size) {
  return guarded([&] { required(writer)->writer.append(borrow(data, size).bytes()); });
}

tenfold_status tenfold_writer_commit(tenfold_writer* writer) {
  return guarded([&] { required(writer)->writer.commit(); });
}
