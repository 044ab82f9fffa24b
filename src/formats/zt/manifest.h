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

struct PartRecord {
  std::string name{};
  std::string dtype{};
  std::optional<std::string> type{};
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::optional<std::string> shard{};
  std::optional<std::string> encoding{};
  std::optional<std::uint64_t> decoded_length{};
  std::optional<std::string> digest{};

  bool operator==(const PartRecord& other) const = default;
};

struct ObjectRecord {
  std::string name{};
  Shape shape{};
  std::string layout{};
  Attributes attributes{};
  /// Sorted by name.
  std::vector<PartRecord> parts{};
};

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

/// The rule for the names of objects, parts and attributes.
bool is_valid_name(std::string_view name);

/// Checks everything that the manifest alone decides.
Manifest decode_manifest(std::span<const std::byte> bytes, std::uint64_t max_nesting);
std::string encode_manifest(const Manifest& manifest);

}  // namespace tenfold::formats::zt
