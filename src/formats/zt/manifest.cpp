// The manifest is one CBOR map, with "objects" and optionally "shards" and "attributes". An object
// has a shape, a layout and named parts, and each part points at a blob. Decoding reads the CBOR
// straight into the records, and skips keys that it does not know. Encoding builds a `Value` for
// the CBOR codec. Types and layouts are only strings here; vocabulary.cpp gives them their meaning.

#include "formats/zt/manifest.h"

#include <algorithm>

#include "codecs/cbor.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/zt/container.h"

namespace tenfold::formats::zt {
namespace {

using codecs::cbor::Reader;

constexpr unsigned deepest_nesting = 32;

std::string read_name(Reader& reader, std::string_view what) {
  const std::string_view name = reader.read_text(what);
  if (!is_valid_name(name))
    reject("{} must have 1 to 1024 bytes and no NUL, unlike {}", what, quote(name));
  return std::string(name);
}

bool is_made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

std::string read_shard_name(Reader& reader) {
  const std::string_view name = reader.read_text("a shard's name");
  if (!is_made_of(lowercase(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") || name.size() > 64 ||
      name[0] == '.') {
    reject(
        "a shard's name has 1 to 64 letters, digits, '.', '_' or '-', and no '.' first, unlike {}",
        quote(name));
  }
  return std::string(name);
}

std::string read_digest(Reader& reader) {
  const std::string_view digest = reader.read_text("a digest");
  const auto colon = digest.find(':');
  if (colon == std::string_view::npos ||
      !is_made_of(digest.substr(0, colon), "abcdefghijklmnopqrstuvwxyz0123456789") ||
      !is_made_of(digest.substr(colon + 1), "0123456789abcdef")) {
    reject("a digest is an algorithm, a colon and lowercase hexadecimal, unlike {}", quote(digest));
  }
  return std::string(digest);
}

Attributes read_attributes(Reader& reader) {
  std::vector<Attributes::Entry> entries(reader.read_map("attributes"));
  for (auto& entry : entries)
    entry = {read_name(reader, "an attribute's key"), reader.read_value()};
  return Attributes(std::move(entries));
}

PartRecord read_part(Reader& reader) {
  PartRecord part{read_name(reader, "a part's name")};
  bool has_blob = false;
  reader.read_fields("a part", [&](std::string_view key) {
    if (key == "blob") {
      if (reader.read_array("a blob") != 2) reject("a blob must be an offset and a length");
      part.offset = reader.read_uint("a blob's offset");
      part.length = reader.read_uint("a blob's length");
      has_blob = true;
    } else if (key == "dtype") {
      part.dtype = reader.read_text("a dtype");
    } else if (key == "digest") {
      part.digest = read_digest(reader);
    } else if (key == "type") {
      part.type = reader.read_text("a type");
    } else if (key == "shard") {
      part.shard = read_shard_name(reader);
    } else if (key == "encoding") {
      part.encoding = reader.read_text("an encoding");
    } else if (key == "decoded_length") {
      part.decoded_length = reader.read_uint("a decoded_length");
    } else {
      return false;
    }
    return true;
  });
  if (part.dtype.empty() || !has_blob) reject("part {} needs a dtype and a blob", quote(part.name));
  if (part.encoding.has_value() != part.decoded_length.has_value()) {
    reject("part {} must have both an encoding and a decoded_length, or neither", quote(part.name));
  }
  return part;
}

void read_object(Reader& reader, ObjectRecord& object) {
  int required = 0;
  reader.read_fields("an object", [&](std::string_view key) {
    if (key == "shape") {
      const std::uint64_t rank = reader.read_array("a shape");
      if (rank > highest_rank) reject("it has {} axes; zTensor allows {}", rank, highest_rank);
      object.shape.resize(rank);
      for (auto& length : object.shape) length = reader.read_uint("an axis length");
      ++required;
    } else if (key == "layout") {
      object.layout = reader.read_text("a layout");
      ++required;
    } else if (key == "parts") {
      for (auto left = reader.read_map("parts"); left > 0; --left)
        object.parts.push_back(read_part(reader));
      std::ranges::sort(object.parts, {}, &PartRecord::name);
    } else if (key == "attributes") {
      object.attributes = read_attributes(reader);
    } else {
      return false;
    }
    return true;
  });
  if (required != 2 || object.parts.empty())
    reject("an object needs a shape, a layout and at least one part");
}

ShardRecord read_shard(Reader& reader) {
  ShardRecord shard;
  reader.read_fields("a shard", [&](std::string_view key) {
    if (key == "size") shard.size = reader.read_uint("a shard's size");
    if (key == "digest") shard.digest = read_digest(reader);
    return key == "size" || key == "digest";
  });
  if (shard.size < smallest_file || shard.digest.empty())
    reject("a shard needs a digest and a size of {} or more", smallest_file);
  return shard;
}

template <class T>
void put_if(Value::Map& fields, const char* key, const std::optional<T>& value) {
  if (value) fields.emplace_back(key, *value);
}

void put_attributes(Value::Map& fields, const Attributes& attributes) {
  if (!attributes.empty())
    fields.emplace_back("attributes", Value::Map(attributes.begin(), attributes.end()));
}

Value value_of(const PartRecord& part) {
  Value::Map fields{{"dtype", part.dtype}, {"blob", Value::Array{part.offset, part.length}}};
  put_if(fields, "type", part.type);
  put_if(fields, "shard", part.shard);
  put_if(fields, "encoding", part.encoding);
  put_if(fields, "decoded_length", part.decoded_length);
  put_if(fields, "digest", part.digest);
  return fields;
}

Value value_of(const ObjectRecord& object) {
  Value::Map parts;
  for (const PartRecord& part : object.parts) parts.emplace_back(part.name, value_of(part));
  Value::Map fields{{"shape", Value::Array(object.shape.begin(), object.shape.end())},
                    {"layout", object.layout},
                    {"parts", std::move(parts)}};
  put_attributes(fields, object.attributes);
  return fields;
}

}  // namespace

bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= 1024 && name.find('\0') == std::string_view::npos &&
         is_utf8(name);
}

Manifest decode_manifest(std::span<const std::byte> bytes, std::uint64_t max_nesting) {
  Reader reader(bytes,
                static_cast<unsigned>(std::min<std::uint64_t>(max_nesting, deepest_nesting)));
  Manifest manifest;
  bool has_objects = false;
  reader.read_fields("the manifest", [&](std::string_view key) {
    if (key == "objects") {
      for (auto left = reader.read_map("objects"); left > 0; --left) {
        ObjectRecord& object = manifest.objects.emplace_back(read_name(reader, "an object's name"));
        in_tensor(object.name, [&] { read_object(reader, object); });
      }
      has_objects = true;
    } else if (key == "shards") {
      for (auto left = reader.read_map("shards"); left > 0; --left) {
        const std::string name = read_shard_name(reader);
        manifest.shards[name] = read_shard(reader);
      }
    } else if (key == "attributes") {
      manifest.attributes = read_attributes(reader);
    } else {
      return false;
    }
    return true;
  });
  if (!has_objects) reject("the manifest has no objects");
  std::ranges::sort(manifest.objects, {}, &ObjectRecord::name);
  return manifest;
}

std::string encode_manifest(const Manifest& manifest) {
  Value::Map objects;
  for (const ObjectRecord& object : manifest.objects)
    objects.emplace_back(object.name, value_of(object));
  Value::Map shards;
  for (const auto& [name, shard] : manifest.shards) {
    shards.emplace_back(name, Value::Map{{"size", shard.size}, {"digest", shard.digest}});
  }
  Value::Map fields{{"objects", std::move(objects)}};
  if (!shards.empty()) fields.emplace_back("shards", std::move(shards));
  put_attributes(fields, manifest.attributes);
  std::string bytes = codecs::cbor::encode(fields, deepest_nesting);
  if (bytes.size() > largest_manifest)
    fail(ErrorKind::loss, "the manifest would have {}; zTensor allows 1 GiB",
         format_size(bytes.size()));
  return bytes;
}

}  // namespace tenfold::formats::zt
