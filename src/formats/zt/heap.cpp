#include "formats/zt/heap.h"

#include <algorithm>
#include <array>

#include "codecs/compression/planes.h"
#include "codecs/compression/seekable.h"
#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/text.h"
#include "formats/zt/blobs.h"
#include "io/stream.h"

namespace tenfold::formats::zt {
namespace {

/// Hashes a file on its way to another sink.
class HashingSink final : public io::Sink {
 public:
  explicit HashingSink(io::Sink& inner) : inner_(inner) {}

  void reserve(std::uint64_t /*size*/) override {}
  std::string digest() {
    flush();
    return hasher_->finish();
  }

 private:
  void store(std::uint64_t offset, std::span<const std::byte> bytes) override {
    static constexpr std::array<std::byte, 4096> zeros{};
    for (std::uint64_t at = inner_.position(); at < offset; at += zeros.size()) {
      hasher_->update(std::span(zeros).first(std::min<std::uint64_t>(zeros.size(), offset - at)));
    }
    hasher_->update(bytes);
    inner_.pad_to(offset);
    inner_.write(bytes);
  }

  io::Sink& inner_;
  std::unique_ptr<codecs::Hasher> hasher_ = codecs::Hasher::start(codecs::Algorithm::xxh3);
};

}  // namespace

std::size_t Heap::add(io::Input input, std::string_view encoding, DType dtype) {
  const std::uint64_t size = input.source->size();
  blobs_.push_back({std::move(input), encoding, dtype, align_up(end_, alignment_), size});
  end_ = checked_add(blobs_.back().offset, size);
  work_ += size;
  return blobs_.size() - 1;
}

void Heap::write(io::Sink& sink, io::Job& job) {
  std::vector<io::Input> inputs;
  inputs.reserve(blobs_.size());
  for (const Blob& each : blobs_) inputs.push_back(each.input);

  Blob* current = nullptr;
  std::unique_ptr<codecs::Hasher> hasher;
  codecs::SeekTable table;
  io::Stages stages;
  stages.encode = [&](std::size_t i, std::span<const std::byte> bytes) {
    return blobs_[i].encoding == planes_encoding ? codecs::encode_planes(bytes, blobs_[i].dtype)
           : blobs_[i].encoding == zstd_encoding ? codecs::zstd_frame(bytes)
                                                 : std::string();
  };
  stages.begin = [&](std::size_t i) {
    current = &blobs_[i];
    current->offset = align_up(sink.position(), alignment_);
    sink.pad_to(current->offset);
    hasher = codecs::Hasher::start(codecs::Algorithm::xxh3);
    table = {};
  };
  stages.chunk = [&](std::span<const std::byte> bytes, std::string_view frame) {
    hasher->update(bytes);
    if (!frame.empty()) table.add(frame.size(), bytes.size());
  };
  stages.sink = &sink;
  stages.stored_form = [](std::span<const std::byte> bytes, std::string_view frame) {
    return frame.empty() ? bytes : bytes_of(frame);
  };
  stages.end = [&](std::size_t) {
    if (!current->encoding.empty()) sink.write(table.bytes());
    current->length = sink.position() - current->offset;
    current->digest = hasher->finish();
  };
  sink.write(std::array{io::Input{start_}}, job);
  io::stream(inputs, stages, job);
  end_ = sink.position();
}

std::string Heap::write_as_shard(io::Sink& sink, io::Job& job) {
  HashingSink hashing(sink);
  write(hashing, job);
  hashing.write(encode_footer({}));
  return hashing.digest();
}

}  // namespace tenfold::formats::zt
