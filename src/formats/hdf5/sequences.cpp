#include "formats/hdf5/sequences.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "core/checked.h"
#include "core/fork.h"
#include "core/text.h"
#include "formats/hdf5/elements.h"
#include "formats/hdf5/global_heap.h"
#include "io/source.h"

namespace tenfold::formats::hdf5 {
namespace {

/// Many rows lie in one collection of the heap, so a dataset's rows share its cache.
struct SharedHeap {
  explicit SharedHeap(std::shared_ptr<const File> opened) : file(std::move(opened)) {}

  std::shared_ptr<const File> file;
  /// Rows are data and may be read any number of times, so the limit on metadata does not apply.
  Reader reader{*file, std::numeric_limits<std::uint64_t>::max()};
  GlobalHeap heap{reader};
  ForkSafeMutex mutex;
};

class Row final : public ByteSource {
 public:
  Row(std::shared_ptr<SharedHeap> shared, Address address, std::uint64_t index, std::uint64_t size)
      : shared_(std::move(shared)), address_(address), index_(index), size_(size) {}

  std::uint64_t size() const override { return size_; }
  std::string name() const override { return shared_->file->source->name(); }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::scoped_lock lock(shared_->mutex);
    std::ranges::copy(
        bytes_of(shared_->heap.object(address_, index_, size_)).subspan(offset, out.size()),
        out.begin());
  }

  std::shared_ptr<SharedHeap> shared_;
  Address address_;
  std::uint64_t index_;
  std::uint64_t size_;
};

}  // namespace

std::vector<Tensor> read_sequences(const std::shared_ptr<const File>& file, Reader& reader,
                                   const Datatype& type, const ByteSource& stored) {
  if (type.item_size != 8 + file->widths.address)
    reject("a variable-length sequence cannot be stored in {} bytes", type.item_size);
  // About what a row's tensor takes in memory. Past the limit, the file's other tensors still open.
  constexpr std::uint64_t row_cost = 512;
  const std::uint64_t count = stored.size() / type.item_size;
  if (count > file->limits.max_header_bytes / row_cost / 2)
    fail(ErrorKind::unsupported, "it has {} rows of varying length; the limit is {}", count,
         file->limits.max_header_bytes / row_cost / 2);
  reader.charge(count * row_cost);

  const auto shared = std::make_shared<SharedHeap>(file);
  std::vector<Tensor> rows;
  rows.reserve(count);
  for (Fields fields = reader.parse(io::fetch(stored, 0, stored.size()), "its rows");
       !fields.at_end();) {
    const std::uint64_t stated = fields.u32();
    const Address address = fields.address();
    const std::uint64_t length = address == 0 ? 0 : stated;
    const std::uint64_t size = checked_mul(length, type.base->element_size);
    if (size != 0) file->require(address, size, "one of its rows");
    rows.emplace_back(
        item_shape({.shape = {length}}, *type.base),
        to_part(file, *type.base, std::make_shared<Row>(shared, address, fields.u32(), size)));
  }
  return rows;
}

}  // namespace tenfold::formats::hdf5
