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

  /// Decodes from `in` into `out`, and advances each span past the bytes consumed or produced.
  /// Returns whether the stream could end here. Throws if the stream is damaged.
  virtual bool decode(std::span<const std::byte>& in, std::span<std::byte>& out) = 0;
};

/// Makes a decoder that is at the start of a stream.
using StartDecoder = std::unique_ptr<Decoder> (*)();

/// Returns a source of the `size` bytes that `stream` decodes to. A read that reaches the end
/// throws if the stream has another length. Reading forwards is cheap, and reading backwards
/// decodes from the start again. `method` names the encoding in the source's identity.
SourcePtr decoded(SourcePtr stream, std::uint64_t size, std::string_view method,
                  StartDecoder start);

}  // namespace tenfold::codecs
