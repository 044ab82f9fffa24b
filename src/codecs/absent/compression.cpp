// Takes the place of codecs/compression/ in a build whose formats need none of it.
#include "codecs/compression/deflate.h"
#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/fail.h"

namespace tenfold::codecs {
namespace {

[[noreturn]] void refuse_packed() {
  fail(ErrorKind::unsupported, "this build of Tenfold reads no zip and no compressed data");
}

using Bytes = std::span<const std::byte>;

}  // namespace

// NOLINTBEGIN(*-named-parameter,*-unnecessary-value-param)
SourcePtr inflated(SourcePtr, std::uint64_t, Framing) { refuse_packed(); }
void gunzip(const ByteSource&, const std::function<void(Bytes)>&) { refuse_packed(); }
SourcePtr zstd_decoded(SourcePtr, std::uint64_t) { refuse_packed(); }
std::uint32_t crc32(std::uint32_t, Bytes) { refuse_packed(); }
std::uint32_t crc32c(std::uint32_t, Bytes) { refuse_packed(); }
std::uint32_t crc32_join(std::uint32_t, std::uint32_t, std::uint64_t) { refuse_packed(); }
std::uint32_t crc32c_join(std::uint32_t, std::uint32_t, std::uint64_t) { refuse_packed(); }
// NOLINTEND(*-named-parameter,*-unnecessary-value-param)

}  // namespace tenfold::codecs
