#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace tenfold::codecs {

/// The state of one pass through a compressed stream.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// Moves the fronts of both spans past what it took and gave. Returns whether the stream could
  /// end here. Throws if it is damaged.
  virtual bool decode(std::span<const std::byte>& in, std::span<std::byte>& out) = 0;
};

using StartDecoder = std::unique_ptr<Decoder> (*)();

/// The `size` bytes that a stream decodes to; any other length is an error when it is reached.
/// Reading onwards continues the pass, and reading backwards starts a new one.
SourcePtr decoded(SourcePtr stream, std::uint64_t size, std::string_view method,
                  StartDecoder start);

}  // namespace tenfold::codecs
