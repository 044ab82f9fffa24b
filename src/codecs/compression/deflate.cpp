// ISA-L inflates raw streams, being the faster. zlib deflates, since its output does not depend on
// the CPU, and reads gzip files with all their headers and checksums.
#include "codecs/compression/deflate.h"

#include <isa-l/igzip_lib.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "codecs/compression/decoded.h"
#include "core/fail.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/read.h"

namespace tenfold::codecs {
namespace {

class Inflater final : public Decoder {
 public:
  explicit Inflater(std::uint32_t wrapper) {
    isal_inflate_init(&state_);
    state_.crc_flag = wrapper;
  }

  bool decode(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    if (state_.block_state == ISAL_BLOCK_FINISH) return true;
    const auto room = static_cast<std::uint32_t>(std::min<std::size_t>(out.size(), 1 << 30));
    state_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(in.data()));
    state_.avail_in = static_cast<std::uint32_t>(in.size());
    state_.next_out = reinterpret_cast<std::uint8_t*>(out.data());
    state_.avail_out = room;
    if (isal_inflate(&state_) < 0) reject("the compressed data is damaged");
    in = in.last(state_.avail_in);
    out = out.subspan(room - state_.avail_out);
    return state_.block_state == ISAL_BLOCK_FINISH;
  }

 private:
  inflate_state state_;
};

template <std::uint32_t Wrapper>
std::unique_ptr<Decoder> start_inflater() {
  return std::make_unique<Inflater>(Wrapper);
}

}  // namespace

SourcePtr inflated(SourcePtr stream, std::uint64_t size, Framing framing) {
  constexpr std::uint64_t greatest_ratio = 1032;
  if (size / greatest_ratio > stream->size())
    reject("{} deflated bytes cannot hold {}", stream->size(), size);
  if (framing == Framing::zlib)
    return decoded(std::move(stream), size, "zlib", start_inflater<ISAL_ZLIB>);
  if (framing == Framing::gzip)
    return decoded(std::move(stream), size, "gzip", start_inflater<ISAL_GZIP>);
  return decoded(std::move(stream), size, "deflate", start_inflater<ISAL_DEFLATE>);
}

void gunzip(const ByteSource& file,
            const std::function<void(std::span<const std::byte>)>& consume) {
  z_stream stream{};
  constexpr int with_gzip_header = 16;
  if (inflateInit2(&stream, MAX_WBITS + with_gzip_header) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  const io::Block out = io::allocate(256 << 10);
  bool is_at_end = false;
  io::read_chunks(file, [&](std::span<const std::byte> in) {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    for (bool is_full = false; stream.avail_in != 0 || is_full;) {
      if (is_at_end && *stream.next_in == 0) {  // Tapes and some archivers pad the file.
        ++stream.next_in;
        --stream.avail_in;
        continue;
      }
      if (is_at_end) inflateReset(&stream);
      stream.next_out = reinterpret_cast<Bytef*>(out.data.get());
      stream.avail_out = static_cast<uInt>(out.size);
      const int result = inflate(&stream, Z_NO_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        reject("the gzip data is damaged");
      is_at_end = result == Z_STREAM_END;
      is_full = stream.avail_out == 0 && !is_at_end;
      consume(out.bytes().first(out.size - stream.avail_out));
      io::Job::poll();
    }
  });
  if (!is_at_end) reject("the gzip data is cut short; an incomplete download?");
}

std::string deflate_piece(std::span<const std::byte> bytes) {
  constexpr std::size_t flush_marker = 16;
  std::string piece(compressBound(bytes.size()) + flush_marker, '\0');
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(piece.data());
  stream.avail_out = static_cast<uInt>(piece.size());
  deflate(&stream, Z_SYNC_FLUSH);
  deflateEnd(&stream);
  if (stream.avail_out == 0) fail(ErrorKind::io, "zlib wrote more than its own bound");
  piece.resize(piece.size() - stream.avail_out);
  return piece;
}

}  // namespace tenfold::codecs
