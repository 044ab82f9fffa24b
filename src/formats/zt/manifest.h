/// The manifest's schema (section 3 of the specification).
#pragma once

#include <tenfold/shape.h>
#include <tenfold/value.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::formats::zt {

constexpr std::size_t highest_rank = 64;

/// One array of an object, and where its bytes are.
struct PartRecord {
  std::string name{};
  /// The storage type, such as "f32" or "u8".
  std::string dtype{};
  /// The logical type, such as "bool", if it differs from the storage type.
  std::optional<std::string> type{};
  /// The blob's range in its file, in bytes as they are stored.
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  /// A key of `Manifest::shards`; nullopt if the blob is in the root file.
  std::optional<std::string> shard{};
  /// The compression, and the size before it. A part has both or neither.
  std::optional<std::string> encoding{};
  std::optional<std::uint64_t> decoded_length{};
  /// The digest of the decoded bytes, as "<algorithm>:<hexadecimal>".
  std::optional<std::string> digest{};

  bool operator==(const PartRecord& other) const = default;
};

/// One tensor, which zTensor calls an object.
struct ObjectRecord {
  std::string name{};
  Shape shape{};
  std::string layout{};
  Attributes attributes{};
  /// Sorted by name.
  std::vector<PartRecord> parts{};
};

/// The size and the digest of a shard's whole file.
struct ShardRecord {
  std::uint64_t size = 0;
  std::string digest{};
};

struct Manifest {
  Attributes attributes;
  std::map<std::string, ShardRecord> shards;
  /// Sorted by name.
  std::vector<ObjectRecord> objects;
};

/// Whether an object, a part or an attribute may have this name: 1 to 1024 bytes of UTF-8, with no
/// NUL.
bool is_valid_name(std::string_view name);

/// Parses a manifest, and throws if it breaks the schema. It does not check the blobs' ranges, or
/// the parts against their layout.
Manifest decode_manifest(std::span<const std::byte> bytes, std::uint64_t max_nesting);
/// Returns the manifest as CBOR. Throws if that is larger than `largest_manifest`.
std::string encode_manifest(const Manifest& manifest);

}  // namespace tenfold::formats::zt
