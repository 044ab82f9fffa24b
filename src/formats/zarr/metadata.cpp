#include "formats/zarr/metadata.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/numpy_descr.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/zarr/fill_value.h"

namespace tenfold::formats::zarr {
namespace {

/// Version 3 gives a type, a grid or a codec as a name, or as an object with a name and settings.
struct Named {
  std::string name;
  Config settings;
};

Named named(const Value* value, const Config& owner, std::string_view what) {
  if (value != nullptr && value->kind() == Value::Kind::string) return {value->as_string(), {}};
  if (value == nullptr || value->kind() != Value::Kind::map) reject("its {} has no name", what);
  const Config object(*value, owner.file());
  return {object.text("name"), object.section("configuration")};
}

[[noreturn]] void refuse_variant(std::string_view what, std::string_view name) {
  fail(ErrorKind::unsupported, "its {} {} is not supported", what, quote(name));
}

bool is_version_2(const Config& array) {
  const std::int64_t version = array.integer("zarr_format", 0);
  if (version != 2 && version != 3) refuse_variant("zarr_format", std::to_string(version));
  return version == 2;
}

void add_step(Codecs& codecs, const std::string& name, const Config& settings) {
  using enum ByteCodec::Kind;
  // In the order of the kinds.
  constexpr auto names = std::to_array<std::string_view>(
      {"crc32c", "shuffle", "zstd", "gzip", "zlib", "blosc", "lz4"});
  constexpr std::string_view package = "numcodecs.";
  const std::string bare = name.substr(name.starts_with(package) ? package.size() : 0);
  if (bare == "bitround") return;  // It rounds when writing, and reading has nothing to undo.
  const auto* found = std::ranges::find(names, bare);
  if (found == names.end() || settings.text("location", "end") != "end")
    refuse_variant("codec", name);
  ByteCodec step{static_cast<ByteCodec::Kind>(found - names.begin())};
  if (step.kind == shuffle)
    step.item_size = static_cast<std::uint64_t>(
        std::clamp<std::int64_t>(settings.integer("elementsize", 4), 1, 1 << 30));
  step.has_checksum = step.kind == crc32c || step.kind == gzip || step.kind == zlib ||
                      (step.kind == zstd && settings.flag("checksum", false));
  // The size that such a stream decodes to is not known.
  if (step.compresses() &&
      (codecs.sharding || std::ranges::any_of(codecs.steps, &ByteCodec::compresses)))
    refuse_variant("codec after another that compresses or shards,", name);
  constexpr std::size_t most_steps = 16;
  if (codecs.steps.size() == most_steps)
    fail(ErrorKind::limit, "it has more than {} codecs", most_steps);
  codecs.steps.push_back(step);
}

void add_transposition(Codecs& codecs, const std::vector<std::uint64_t>& order, std::size_t rank) {
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes))
    reject("its transpose does not list each of {} axes once", rank);
  for (std::size_t i = 0; i < rank; ++i)
    axes[i] = codecs.order.empty() ? order[i] : codecs.order[order[i]];
  if (std::ranges::is_sorted(axes)) axes.clear();
  codecs.order = std::move(axes);
}

Codecs parse_codecs(const Config& owner, std::string_view key, const Shape& chunk_shape,
                    unsigned depth);

std::shared_ptr<const Sharding> parse_sharding(const Config& settings, const Shape& shard_shape,
                                               unsigned depth) {
  constexpr unsigned deepest = 4;
  if (depth == deepest) fail(ErrorKind::limit, "its shards are nested more than {} deep", deepest);
  const Shape chunk_shape = settings.lengths("chunk_shape");
  const auto divides = [](std::uint64_t part, std::uint64_t all) {
    return part != 0 && all % part == 0;
  };
  if (!std::ranges::equal(chunk_shape, shard_shape, divides))
    reject("its chunks of {} do not divide its shards of {}", to_string(chunk_shape),
           to_string(shard_shape));
  const std::string location = settings.text("index_location", "end");
  if (location != "start" && location != "end") refuse_variant("index_location", location);
  Codecs index =
      parse_codecs(settings, "index_codecs", Shape(shard_shape.size() + 1, 1), depth + 1);
  if (index.sharding || std::ranges::any_of(index.steps, &ByteCodec::compresses))
    reject("its shards' index has no fixed size");
  return std::make_shared<Sharding>(
      Sharding{chunk_shape, parse_codecs(settings, "codecs", chunk_shape, depth + 1),
               std::move(index), location == "start"});
}

Codecs parse_codecs(const Config& owner, std::string_view key, const Shape& chunk_shape,
                    unsigned depth) {
  Codecs codecs;
  bool is_bytes = false;
  for (const Value& each : owner.list(key)) {
    const auto [name, settings] = named(&each, owner, "codec");
    if (is_bytes || name == "numcodecs.bitround") {
      add_step(codecs, name, settings);
    } else if (name == "transpose") {
      add_transposition(codecs, settings.lengths("order"), chunk_shape.size());
    } else if (name == "bytes") {
      const std::string endian = settings.text("endian", "little");
      if (endian != "little" && endian != "big") refuse_variant("byte order", endian);
      codecs.is_big_endian = endian == "big";
      is_bytes = true;
    } else if (name == "sharding_indexed") {
      codecs.sharding = parse_sharding(settings, stored_shape(chunk_shape, codecs), depth);
      is_bytes = true;
    } else {
      refuse_variant("codec", name);
    }
  }
  if (!is_bytes) reject("its {} have none that makes bytes of elements", key);
  return codecs;
}

void parse_version_2(const Config& array, ArrayMetadata& metadata) {
  metadata.chunk_shape = array.lengths("chunks");
  metadata.key_separator = array.text("dimension_separator", ".");
  Codecs& codecs = metadata.codecs;
  codecs.is_big_endian = array.text("dtype").starts_with('>');
  const std::string order = array.text("order", "C");
  if (order != "C" && order != "F") refuse_variant("order", order);
  if (order == "F" && metadata.shape.size() > 1) {
    codecs.order.resize(metadata.shape.size());
    std::iota(codecs.order.rbegin(), codecs.order.rend(), 0);
  }
  for (const Config& filter : array.sections("filters"))
    add_step(codecs, filter.text("id"), filter);
  if (const Config compressor = array.section("compressor"); !compressor.empty())
    add_step(codecs, compressor.text("id"), compressor);
}

void parse_version_3(const Config& array, ArrayMetadata& metadata) {
  constexpr auto known = std::to_array<std::string_view>(
      {"zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding",
       "fill_value", "codecs", "attributes", "dimension_names", "storage_transformers"});
  for (const auto& [key, value] : array.fields()) {
    if (std::ranges::count(known, key.as_string()) == 0 &&
        (value.kind() != Value::Kind::map || Config(value, "").flag("must_understand", true)))
      refuse_variant("extension", key.as_string());
  }
  for (const Value& each : array.list("storage_transformers"))
    refuse_variant("storage transformer", named(&each, array, "storage transformer").name);

  const Named grid = named(array.find("chunk_grid"), array, "chunk_grid");
  if (grid.name != "regular") refuse_variant("chunk_grid", grid.name);
  metadata.chunk_shape = grid.settings.lengths("chunk_shape");
  const Named keys = named(array.find("chunk_key_encoding"), array, "chunk_key_encoding");
  if (keys.name != "default" && keys.name != "v2") refuse_variant("chunk_key_encoding", keys.name);
  metadata.key_prefix = keys.name == "v2" ? "" : "c";
  metadata.key_separator = keys.settings.text("separator", keys.name == "v2" ? "." : "/");
  metadata.codecs = parse_codecs(array, "codecs", metadata.chunk_shape, 0);
}

}  // namespace

unsigned ElementType::unit() const {
  if (dtype == DType::string) return is_binary ? 1 : 4;
  return dtype == DType::opaque ? 1 : item_size(component_type(dtype));
}

bool Codecs::has_checksum() const {
  return std::ranges::any_of(steps, &ByteCodec::has_checksum) ||
         (sharding && sharding->chunks.has_checksum());
}

ElementType parse_type(const Config& array) {
  const bool is_numpy = is_version_2(array);
  const Value* given = array.find(is_numpy ? "dtype" : "data_type");
  if (is_numpy && given != nullptr && given->kind() == Value::Kind::array)
    refuse_variant("type of records", to_json(*given));
  const auto [name, settings] = named(given, array, "data type");
  // In version 2 these are TensorStore's additions, such as "bfloat16".
  if (const auto dtype = dtype_named(name); dtype && is_numeric(*dtype))
    return {*dtype, item_size(*dtype)};
  ElementType type;
  if (is_numpy) {
    const Descr descr = parse_descr(name);
    type = {descr.dtype, descr.item_size.value_or(0), descr.binary, name};
  } else if (name == "fixed_length_utf32" || name == "null_terminated_bytes") {
    type = {DType::string, Value(settings.integer("length_bytes", 0)).as_uint(),
            name == "null_terminated_bytes"};
  }
  if (type.size == 0 || type.size % type.unit() != 0 || type.size > 1 << 20)
    refuse_variant("data type", name);
  return type;
}

ArrayMetadata parse_array(const Config& array) {
  if (array.find("shape") == nullptr) reject("it has no shape");
  ArrayMetadata metadata{};
  metadata.shape = array.lengths("shape");
  metadata.type = parse_type(array);
  is_version_2(array) ? parse_version_2(array, metadata) : parse_version_3(array, metadata);
  if (metadata.key_separator != "." && metadata.key_separator != "/")
    refuse_variant("separator", metadata.key_separator);
  if (metadata.chunk_shape.size() != metadata.shape.size() ||
      (element_count(metadata.chunk_shape) == 0 && element_count(metadata.shape) != 0))
    reject("its chunks of {} do not suit its shape {}", to_string(metadata.chunk_shape),
           to_string(metadata.shape));
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 60;
  if (checked_mul(std::max(element_count(metadata.shape), element_count(metadata.chunk_shape)),
                  metadata.type.size) > most_bytes)
    fail(ErrorKind::limit, "it or its chunks have more than 2^60 bytes");
  metadata.fill = parse_fill_value(array.find("fill_value"), metadata.type);
  return metadata;
}

Shape stored_shape(const Shape& shape, const Codecs& codecs) {
  Shape stored = shape;
  for (std::size_t i = 0; i < codecs.order.size(); ++i) stored[i] = shape[codecs.order[i]];
  return stored;
}

}  // namespace tenfold::formats::zarr
