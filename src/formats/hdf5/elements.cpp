#include "formats/hdf5/elements.h"

#include <algorithm>
#include <cstring>

#include "core/checked.h"
#include "core/dtype.h"
#include "formats/hdf5/global_heap.h"
#include "io/transform.h"
#include "io/unreadable.h"
#include "model/strings.h"
#include "transforms/elements.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Integers that use only some of their bits, widened to all of them.
class PaddedIntegers final : public io::Transform {
 public:
  PaddedIntegers(const SourcePtr& stored, const Datatype& type)
      : Transform({stored},
                  io::Operation("widen bits", type.dtype, type.bit_offset, type.precision),
                  stored->size(), type.item_size),
        item_size_(type.item_size),
        unused_(64 - type.precision),
        above_(unused_ - type.bit_offset),
        is_signed_(info(type.dtype).category == Category::signed_integer) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
    for (; !out.empty(); out = out.subspan(item_size_)) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, out.data(), item_size_);
      bits <<= above_;
      bits = is_signed_ ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> unused_)
                        : bits >> unused_;
      std::memcpy(out.data(), &bits, item_size_);
    }
  }

  std::uint64_t item_size_;
  /// The bits of a 64-bit word that are not part of the value.
  std::uint64_t unused_;
  /// How many of those lie above the value as it is stored.
  std::uint64_t above_;
  bool is_signed_;
};

class StoredStrings final : public StringSource {
 public:
  StoredStrings(std::shared_ptr<const File> file, const Datatype& type, const SourcePtr& stored)
      : StringSource(stored, stored->size() / type.item_size, type.binary),
        file_(std::move(file)),
        type_(type) {}

  /// False for variable-length strings: a chunk's checksum covers only their references.
  bool has_checksum() const override { return type_.self_contained && Adapter::has_checksum(); }

  /// Aims at batches of at most 16 MiB. The strings' lengths are not known before they are read, so
  /// their mean is estimated from the file's size.
  std::uint64_t batch_size() const override {
    const std::uint64_t longest_mean = file_->source->size() / std::max<std::uint64_t>(count(), 1);
    return std::min(StringSource::batch_size(), 1 + (16 << 20) / (longest_mean + 1));
  }

  std::vector<std::string> strings(std::uint64_t first, std::uint64_t count) const override {
    // Strings are data and may fill the file, so the limit on metadata is too low. Each byte is
    // charged twice: when its collection is read, and when it is copied out.
    Reader reader(*file_, std::max(file_->limits.max_header_bytes, 2 * file_->source->size()));
    return in_file(name(), [&] {
      return GlobalHeap(reader).strings(
          type_, io::fetch(*inner(), first * type_.item_size, count * type_.item_size));
    });
  }

 private:
  std::shared_ptr<const File> file_;
  Datatype type_;
};

}  // namespace

SourcePtr numbers(const Datatype& type, SourcePtr stored) {
  if (type.big_endian)
    stored = transforms::swap_bytes(std::move(stored), item_size(component_type(type.dtype)));
  if (type.precision == 0 || type.precision == 8 * type.item_size) return stored;
  return std::make_shared<PaddedIntegers>(stored, type);
}

Part to_part(const std::shared_ptr<const File>& file, const Datatype& type, SourcePtr stored) {
  Part part{.dtype = type.dtype};
  if (type.dtype == DType::string) {
    part.source = std::make_shared<StoredStrings>(file, type, stored);
  } else if (type.dtype != DType::opaque) {
    part.source = numbers(type, std::move(stored));
  } else {
    part.opaque = std::make_shared<OpaqueType>(to_opaque_type(type));
    part.source =
        type.self_contained
            ? std::move(stored)
            : io::unreadable(stored->size(),
                             fmt::format("its type, {}, points to other places in its file, "
                                         "and so can be neither read nor copied",
                                         type.name));
  }
  return part;
}

}  // namespace tenfold::formats::hdf5
