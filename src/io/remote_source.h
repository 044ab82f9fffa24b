#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <vector>

#include "io/resolver.h"

namespace tenfold::io {

struct ByteRange {
  std::uint64_t offset;
  std::uint64_t size;

  std::uint64_t end() const { return offset + size; }
};

/// A whole file on another machine, where each read waits for a round trip.
class RemoteSource : public ByteSource {
 public:
  /// Null for any other source.
  static const RemoteSource* of(const ByteSource& source) {
    return dynamic_cast<const RemoteSource*>(&source);
  }

  virtual Resolver folder() const = 0;

  /// Says that these short ranges will soon be read one by one, so that they can be got at once.
  virtual void expect(std::vector<ByteRange> ranges) const = 0;
};

}  // namespace tenfold::io
