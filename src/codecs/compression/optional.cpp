#include "codecs/compression/optional.h"

#ifdef TENFOLD_HAS_BLOSC
#include <blosc.h>
#endif
#ifdef TENFOLD_HAS_LZ4
#include <lz4.h>
#endif
#ifdef TENFOLD_HAS_SNAPPY
#include <snappy-c.h>
#endif

#include <algorithm>
#include <limits>
#include <utility>

#include "core/fail.h"

namespace tenfold::codecs {
namespace {

[[maybe_unused, noreturn]] void fail_without(std::string_view library, std::string_view package) {
  fail(ErrorKind::unsupported,
       "it needs {}, which this build of Tenfold lacks; install {} and build it again", library,
       package);
}

[[maybe_unused, noreturn]] void reject_block(std::string_view codec) {
  reject("the {} data is damaged", codec);
}

}  // namespace

std::uint64_t blosc_size([[maybe_unused]] std::span<const std::byte> frame) {
#ifdef TENFOLD_HAS_BLOSC
  std::size_t size = 0;
  if (blosc_cbuffer_validate(frame.data(), frame.size(), &size) != 0) reject_block("blosc");
  return size;
#else
  fail_without("Blosc", "libblosc-dev");
#endif
}

void decode_blosc(std::span<const std::byte> frame, std::span<std::byte> out) {
  if (blosc_size(frame) != out.size()) reject_block("blosc");
#ifdef TENFOLD_HAS_BLOSC
  if (std::cmp_not_equal(blosc_decompress_ctx(frame.data(), out.data(), out.size(), 1), out.size()))
    reject_block("blosc");
#endif
}

void decode_lz4([[maybe_unused]] std::span<const std::byte> block,
                [[maybe_unused]] std::span<std::byte> out) {
#ifdef TENFOLD_HAS_LZ4
  if (std::max(block.size(), out.size()) > std::numeric_limits<int>::max()) reject_block("lz4");
  const int size = static_cast<int>(out.size());
  if (LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                          reinterpret_cast<char*>(out.data()), static_cast<int>(block.size()),
                          size) != size)
    reject_block("lz4");
#else
  fail_without("LZ4", "liblz4-dev");
#endif
}

void decode_snappy([[maybe_unused]] std::span<const std::byte> block,
                   [[maybe_unused]] std::span<std::byte> out) {
#ifdef TENFOLD_HAS_SNAPPY
  std::size_t size = out.size();
  if (snappy_uncompress(reinterpret_cast<const char*>(block.data()), block.size(),
                        reinterpret_cast<char*>(out.data()), &size) != SNAPPY_OK ||
      size != out.size())
    reject_block("snappy");
#else
  fail_without("Snappy", "libsnappy-dev");
#endif
}

}  // namespace tenfold::codecs
