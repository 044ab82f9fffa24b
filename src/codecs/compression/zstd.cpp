#include "codecs/compression/zstd.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include "codecs/compression/decoded.h"
#include "core/fail.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/read.h"

namespace tenfold::codecs {
namespace {

std::size_t decoded_ok(std::size_t result) {
  if (ZSTD_isError(result) != 0)
    reject("the compressed data is damaged: {}", ZSTD_getErrorName(result));
  return result;
}

class StreamDecoder final : public Decoder {
 public:
  bool decode(std::span<const std::byte>& in, std::span<std::byte>& out) override {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const std::size_t wanted = decoded_ok(ZSTD_decompressStream(context_.get(), &output, &input));
    in = in.subspan(input.pos);
    out = out.subspan(output.pos);
    return wanted == 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

using Compressor = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;

Compressor new_compressor() {
  Compressor context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  return context;
}

void compress(ZSTD_CCtx* context, std::span<const std::byte> bytes, std::string& frame) {
  frame.resize(ZSTD_compressBound(bytes.size()));
  const std::size_t size =
      ZSTD_compress2(context, frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) fail(ErrorKind::io, "zstd failed: {}", ZSTD_getErrorName(size));
  frame.resize(size);
}

}  // namespace

SourcePtr zstd_decoded(SourcePtr stream, std::uint64_t size) {
  return decoded(std::move(stream), size, "zstd",
                 []() -> std::unique_ptr<Decoder> { return std::make_unique<StreamDecoder>(); });
}

std::uint64_t zstd_size(const ByteSource& stream, std::uint64_t most) {
  StreamDecoder decoder;
  const io::Block scratch = io::allocate(128 << 10);
  std::uint64_t size = 0;
  io::read_chunks(stream, [&](std::span<const std::byte> in) {
    for (std::span<std::byte> out; !in.empty() || out.empty();) {
      out = scratch.bytes();
      decoder.decode(in, out);
      size += scratch.size - out.size();
      if (size > most) fail(ErrorKind::limit, "the compressed data holds over {} bytes", most);
      io::Job::poll();
    }
  });
  return size;
}

std::string zstd_frame(std::span<const std::byte> bytes) {
  const Compressor context = new_compressor();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame;
  compress(context.get(), bytes, frame);
  return frame;
}

void decode_zstd(std::span<const std::byte> frame, std::span<std::byte> out) {
  if (decoded_ok(ZSTD_decompress(out.data(), out.size(), frame.data(), frame.size())) != out.size())
    reject("a compressed frame is shorter than its stated size");
}

void decode_checked_zstd(std::span<const std::byte> frame, std::span<std::byte> out) {
  if (frame.size() < 5 || (frame[4] & std::byte{4}) == std::byte{0})
    reject("a compressed frame has no checksum");
  decode_zstd(frame, out);
}

EntropyCoder::EntropyCoder() : context_(new_compressor()) {
  // The fastest level all but stops looking for repeats, which leaves the Huffman coder.
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, ZSTD_minCLevel());
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
}

std::span<const std::byte> EntropyCoder::encode(std::span<const std::byte> bytes) {
  compress(context_.get(), bytes, frame_);
  return std::as_bytes(std::span(frame_));
}

}  // namespace tenfold::codecs
