// An array is cut into chunks of at most 1 MiB that are runs of its row-major bytes, so that it is
// written in one pass and a reader can fetch a few rows. Each has a CRC-32C. If there are several,
// they go into one shard, so that a model has about as many files as tensors.
#include "formats/zarr/write_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "io/read.h"
#include "io/stream.h"
#include "io/transform.h"
#include "transforms/elements.h"

namespace tenfold::formats::zarr {
namespace {

/// Chunks are one element long on the first axes, and whole on the last. One axis between is cut.
struct Cut {
  Shape chunk_shape;
  Shape shard_shape;
  std::uint64_t chunk_size;
  std::uint64_t count = 1;
  /// The bytes of the cut axis and those after it, and the chunks that cover them.
  std::uint64_t run_size = chunk_size;
  std::uint64_t chunks_in_run = 1;
};

Cut choose_cut(const Shape& shape, std::uint64_t item_size) {
  Cut cut{shape, shape, item_size};
  std::size_t axis = shape.size();
  while (axis > 0 && cut.chunk_size * shape[axis - 1] <= io::base_chunk_size)
    cut.chunk_size *= shape[--axis];
  cut.run_size = cut.chunk_size;
  if (axis-- == 0) return cut;
  const std::uint64_t fewest = ceil_div(shape[axis], io::base_chunk_size / cut.chunk_size);
  cut.chunk_shape[axis] = ceil_div(shape[axis], fewest);
  cut.count = cut.chunks_in_run = ceil_div(shape[axis], cut.chunk_shape[axis]);
  cut.shard_shape[axis] = cut.chunks_in_run * cut.chunk_shape[axis];
  cut.run_size *= shape[axis];
  cut.chunk_size *= cut.chunk_shape[axis];
  while (axis-- > 0) cut.count *= std::exchange(cut.chunk_shape[axis], 1);
  return cut;
}

/// The chunks, each padded with zeros and at the start of a run of its own, since `io::stream`
/// encodes run by run.
class SpacedChunks final : public io::Transform {
 public:
  SpacedChunks(SourcePtr elements, const Cut& cut)
      : Transform({std::move(elements)}, io::Operation("zarr chunks", cut.chunk_size, cut.run_size),
                  (cut.count - 1) * io::base_chunk_size + cut.chunk_size, io::base_chunk_size),
        cut_(cut) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    for (std::uint64_t at = 0; at < out.size(); at += io::base_chunk_size) {
      const std::uint64_t number = (offset + at) / io::base_chunk_size;
      const std::uint64_t in_run = number % cut_.chunks_in_run * cut_.chunk_size;
      const auto run = out.subspan(at, std::min(io::base_chunk_size, out.size() - at));
      const std::uint64_t size = std::min(cut_.chunk_size, cut_.run_size - in_run);
      inner()->read(number / cut_.chunks_in_run * cut_.run_size + in_run, run.first(size));
      std::ranges::fill(run.subspan(size), std::byte{0});
    }
  }

  Cut cut_;
};

void append_crc32c(std::string& out, std::span<const std::byte> bytes) {
  put<std::uint32_t>(out, codecs::crc32c(0, bytes));
}

void write_chunks(const io::Input& chunks, const Cut& cut, bool compress, io::Sink& sink,
                  io::Job& job) {
  std::string index;
  const auto encode = [&](std::size_t /*input*/, std::span<const std::byte> run) {
    std::string encoded = compress ? codecs::zstd_frame(run.first(cut.chunk_size)) : "";
    append_crc32c(encoded, compress ? bytes_of(encoded) : run.first(cut.chunk_size));
    return encoded;
  };
  const auto store = [&](std::span<const std::byte> run, std::string_view encoded) {
    const std::uint64_t offset = sink.position();
    if (!compress) sink.write(run.first(cut.chunk_size));
    sink.write(encoded);
    put<std::uint64_t>(index, offset);
    put<std::uint64_t>(index, sink.position() - offset);
  };
  io::stream({&chunks, 1}, {.encode = encode, .chunk = store}, job);
  if (cut.count == 1) return;
  append_crc32c(index, bytes_of(index));
  sink.write(index);
}

Value list_of(const Shape& shape) { return Value::Array(shape.begin(), shape.end()); }

Value with_settings(const char* name, Value::Map settings) {
  return Value::Map{{"name", name}, {"configuration", std::move(settings)}};
}

Value::Array codecs_for(bool compress) {
  Value::Array codecs{with_settings("bytes", {{"endian", "little"}})};
  if (compress) codecs.push_back(with_settings("zstd", {{"level", 3}, {"checksum", true}}));
  codecs.emplace_back(Value::Map{{"name", "crc32c"}});
  return codecs;
}

Value zero_of(DType dtype) {
  if (dtype == DType::bool_) return false;
  if (dtype == DType::float8_e8m0fnu) return "0x00";  // It has no zero.
  return is_complex(dtype) ? Value(Value::Array{0, 0}) : Value(0);
}

}  // namespace

ArrayPlan plan_array(const Archive::Entry& entry, bool compress) {
  const Tensor& tensor = entry.tensor;
  Shape lengths = tensor.shape();
  std::ranges::replace(lengths, 0U, 1U);
  const Cut cut = choose_cut(lengths, item_size(tensor.dtype()));
  Value::Array codecs = codecs_for(compress);
  if (cut.count > 1) {
    codecs = {with_settings("sharding_indexed", {{"chunk_shape", list_of(cut.chunk_shape)},
                                                 {"codecs", std::move(codecs)},
                                                 {"index_codecs", codecs_for(false)},
                                                 {"index_location", "end"}})};
  }
  ArrayPlan plan{
      .description = {{"zarr_format", 3},
                      {"node_type", "array"},
                      {"shape", list_of(tensor.shape())},
                      {"data_type", to_string(tensor.dtype())},
                      {"chunk_grid",
                       with_settings("regular", {{"chunk_shape", list_of(cut.shard_shape)}})},
                      {"chunk_key_encoding", with_settings("default", {{"separator", "."}})},
                      {"fill_value", zero_of(tensor.dtype())},
                      {"codecs", std::move(codecs)}},
      .data = std::nullopt};
  if (tensor.size() == 0) return plan;

  const SourcePtr elements = transforms::unpack(
      transforms::canonical_bits(tensor.parts()[0], tensor.size()), tensor.dtype(), tensor.size());
  const io::Input chunks{std::make_shared<SpacedChunks>(elements, cut), entry.name};
  FilePlan& data = plan.data.emplace();
  data.name = "c";
  for (std::size_t i = 0; i < lengths.size(); ++i) data.name += ".0";
  if (!compress)
    data.size = cut.count * (cut.chunk_size + 4) + (cut.count > 1 ? 16 * cut.count + 4 : 0);
  data.work = chunks.source->size();
  data.write = [chunks, cut, compress](io::Sink& sink, io::Job& job, FilePlan::Names) {
    write_chunks(chunks, cut, compress, sink, job);
  };
  return plan;
}

}  // namespace tenfold::formats::zarr
