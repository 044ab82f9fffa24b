#include "formats/hdf5/superblock.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/checked.h"
#include "io/source.h"

namespace tenfold::formats::hdf5 {

std::optional<std::uint64_t> find_superblock(const ByteSource& source,
                                             std::span<const std::byte> head) {
  constexpr std::uint64_t smallest_user_block = 512;
  std::array<std::array<std::byte, signature.size()>, 64> found{};
  std::vector<ByteSource::Request> requests;
  for (std::uint64_t offset = 0; fits(offset, signature.size(), source.size());
       offset = std::max(checked_mul(offset, 2), smallest_user_block)) {
    if (!fits(offset, signature.size(), head.size())) {
      requests.push_back({offset, found.at(requests.size())});
    } else if (as_text(head.subspan(offset)).starts_with(signature)) {
      return offset;
    }
  }
  source.read(requests);
  const auto match = std::ranges::find(requests, signature,
                                       [](const auto& request) { return as_text(request.out); });
  return match == requests.end() ? std::nullopt : std::optional(match->offset);
}

File read_superblock(const SourcePtr& source, std::uint64_t offset, const Limits& limits) {
  constexpr std::string_view what = "the superblock";
  constexpr std::uint64_t prefix_size = 16;
  constexpr unsigned open_for_writing = 0x01;
  constexpr unsigned open_for_swmr = 0x04;
  const auto require_size = [&](std::uint64_t size) {
    if (!fits(offset, size, source->size()))
      reject_truncated(source->size(), checked_add(offset, size));
  };
  File file{io::subrange(source, offset, source->size() - offset), limits};
  Reader reader(file);

  require_size(prefix_size);
  Fields prefix = reader.record(signature, 0, prefix_size, what);
  const std::uint64_t version = prefix.version(0, 3);
  const bool is_old = version < 2;
  if (is_old) prefix.take(4);
  const Widths widths = file.widths = {prefix.u8(), prefix.u8()};
  for (const std::uint64_t width : {widths.address, widths.length}) {
    if (width != 2 && width != 4 && width != 8) {
      fail(width == 16 || width == 32 ? ErrorKind::unsupported : ErrorKind::invalid_file,
           "its addresses or lengths have {} bytes, not 2, 4 or 8", width);
    }
  }
  // While a single-writer, multiple-reader (SWMR) file is open, the end that its superblock records
  // need not match its size.
  const std::uint64_t flags = version == 3 ? prefix.u8() : 0;
  const bool is_growing = (flags & open_for_swmr) != 0;
  if (!is_growing && (flags & open_for_writing) != 0)
    reject(
        "its writer has not closed it, so it may lack data; if that has ended, h5clear -s lets it "
        "open");

  const std::uint64_t start = is_old ? 24 + 4 * version : 12;
  const std::uint64_t size =
      start + 4 * widths.address + (is_old ? widths.length + widths.address : 0);
  require_size(size + checksum_size);
  Fields fields = is_old ? reader.record("", 0, size, what) : reader.sealed("", 0, size, what);
  fields.take(start);
  const Address base = fields.address();
  const Address extension = fields.address();
  const Address end = fields.address();
  if (!is_old) {
    file.extension = extension;
  } else if (fields.address() != undefined) {
    fail(ErrorKind::unsupported,
         "it is one of several files of the family or multi driver; join them with h5repack");
  } else {
    fields.length();
  }
  file.root = fields.address();

  // The base and the end count from where the file began when it was written.
  if (end < base) reject("the superblock puts the end of the file before its start");
  if (!is_growing) require_size(end - base);
  return file;
}

}  // namespace tenfold::formats::hdf5
