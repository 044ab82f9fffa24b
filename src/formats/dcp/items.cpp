#include "formats/dcp/items.h"

#include <mutex>

#include "codecs/compression/zstd.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/deferred.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold::formats::dcp {
namespace {

/// A slice in a compressed item. Its decoder takes megabytes, so it is checked and closed as soon
/// as its last byte has been read.
class CompressedSlice final : public ByteSource {
 public:
  CompressedSlice(std::uint64_t size, io::Opener open) : size_(size), open_(std::move(open)) {}

  std::uint64_t size() const override { return size_; }
  bool has_checksum() const override { return true; }
  Access access() const override { return {.sequential = true}; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(mutex_);
    if (!opened_) opened_ = open_();
    opened_->read(offset, out);
    if (offset + out.size() == size_) std::exchange(opened_, nullptr)->check();
  }

  std::uint64_t size_;
  io::Opener open_;
  mutable ForkSafeMutex mutex_{[this] { abandon(opened_); }};
  mutable SourcePtr opened_;
};

}  // namespace

DataFile::DataFile(const ReadContext& context, std::string name)
    : read_member_(context.member_reader()), options_{.limits = context.limits()} {
  stores::check_name(name);
  open_ = io::open_once(
      [folder = context.folder(), name = std::move(name)] { return folder->open(name); });
  options_.limits.formats = {"torch"};
}

Archive DataFile::read(const Place& place) const {
  return read(place, options_.limits.max_header_bytes);
}

Archive DataFile::read(const Place& place, std::uint64_t most_bytes) const {
  const SourcePtr file = open_();
  return in_file(file->name(), [&] {
    const auto [offset, size] = place.range;
    if (!fits(offset, size, file->size()))
      reject_truncated(file->size(), checked_add(offset, size));
    SourcePtr item = io::subrange(file, offset, size);
    if (place.is_zstd) item = codecs::zstd_decoded(item, codecs::zstd_size(*item, most_bytes));
    if (item->size() < 2 || as_text(io::fetch(*item, 0, 2).bytes()) != "PK")
      reject("what lies at byte {} is not as torch.save writes it", offset);
    return read_member_(stores::alone(item), options_);
  });
}

SourcePtr DataFile::slice(const Place& place, DType dtype, const Shape& shape) const {
  const std::uint64_t size = packed_size(dtype, element_count(shape));
  io::Opener open = [self = shared_from_this(), place, dtype, shape, size] {
    const Archive item =
        self->read(place, checked_add(size, self->options_.limits.max_header_bytes));
    const Tensor* stored = item.size() == 1 ? &item.begin()->tensor : nullptr;
    if (stored == nullptr || !is_dense(*stored) || stored->dtype() != dtype ||
        stored->shape() != shape)
      throw make_error(ErrorKind::invalid_file,
                       "what lies at byte {} is not the {} {} that the metadata describes",
                       place.range.offset, to_string(dtype), to_string(shape))
          .in_file(self->open_()->name());
    return stored->parts()[0].source;
  };
  if (place.is_zstd) return std::make_shared<CompressedSlice>(size, std::move(open));
  return io::deferred_piece(size, std::move(open));
}

}  // namespace tenfold::formats::dcp
