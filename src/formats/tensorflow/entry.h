/// The protobufs in a checkpoint's index.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/dtype.h>
#include <tenfold/shape.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenfold::formats::tensorflow {

/// The value of the empty key.
struct BundleHeader {
  std::uint64_t shards = 0;
  bool is_big_endian = false;
};

/// One axis of a slice. Without a length, it is the whole axis.
struct Extent {
  std::uint64_t start = 0;
  std::optional<std::uint64_t> length{};
};

struct BundleEntry {
  /// TensorFlow's number for it.
  std::uint64_t type = 0;
  Shape shape{};
  std::uint64_t shard = 0;
  ByteRange range{};
  std::uint32_t masked_crc = 0;
  /// A partitioned variable has no bytes itself. Each of its slices has an entry of its own.
  std::vector<std::vector<Extent>> slices{};

  /// `opaque` for a type that has none.
  DType dtype() const;
};

BundleHeader parse_header(const std::string& message);
BundleEntry parse_entry(const std::string& message);

/// The key of a slice's entry.
std::string key_of_slice(const std::string& name, const std::vector<Extent>& slice);

}  // namespace tenfold::formats::tensorflow
