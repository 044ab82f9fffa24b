// A chunk is decoded by undoing its filters from the last to the first. Each supported filter is
// one `undo_` function in `known_filters`, which takes the bytes, the filter's parameters and a
// bound on the size of its output. The table also lists common plugins that Tenfold lacks, so that
// an error can name them.
#include "formats/hdf5/filters.h"

#include <isa-l/igzip_lib.h>
#include <liblzf/lzf.h>
extern "C" {
#include <szlib.h>
}

#include <algorithm>
#include <array>
#include <limits>

#include "core/checked.h"
#include "core/checksum.h"
#include "formats/hdf5/bit_filters.h"
#include "formats/hdf5/checksums.h"
#include "formats/hdf5/plugin_filters.h"
#include "io/memory.h"
#include "kernels/planes.h"

namespace tenfold::formats::hdf5 {
namespace {

/// The codecs count bytes in 32 bits, as HDF5 did before version 2.
constexpr std::uint64_t largest_filtered = std::numeric_limits<std::uint32_t>::max();

Buffer undo_deflate(const Buffer& in, Cursor, std::uint64_t most) {
  constexpr std::uint64_t greatest_ratio = 1032;
  const io::Block out = io::allocate(std::min(most, checked_mul(in.size(), greatest_ratio)));
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_ZLIB;
  state->next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(in.data()));
  state->avail_in = static_cast<std::uint32_t>(in.size());
  state->next_out = reinterpret_cast<std::uint8_t*>(out.data.get());
  state->avail_out = static_cast<std::uint32_t>(out.size);
  if (isal_inflate_stateless(state.get()) != ISAL_DECOMP_OK) reject_chunk("deflate");
  return out.buffer().slice(0, out.size - state->avail_out);
}

Buffer undo_shuffle(const Buffer& in, Cursor values, std::uint64_t) {
  const auto item_size = values.read<std::uint32_t>();
  if (item_size <= 1) return in;
  const io::Block out = io::allocate(in.size());
  kernels::unshuffle(in.bytes(), out.bytes(), item_size);
  return out.buffer();
}

Buffer undo_fletcher32(const Buffer& in, Cursor, std::uint64_t) {
  Cursor chunk(in.bytes(), "a chunk");
  const auto data = chunk.take(in.size() - std::min(in.size(), checksum_size));
  const auto expected = chunk.read<std::uint32_t>();
  const std::uint32_t found = fletcher32(data);
  // Before HDF5 1.6.3, each half had its bytes the other way round.
  const std::uint32_t old_form = (found & 0x00ff00ff) << 8 | (found >> 8 & 0x00ff00ff);
  if (checksum_differs(found, expected) && checksum_differs(old_form, expected)) {
    reject(
        "the data is damaged: a chunk's fletcher32 checksum is {:08x}, but the file records {:08x}",
        found, expected);
  }
  return in.slice(data);
}

Buffer undo_szip(const Buffer& in, Cursor values, std::uint64_t most) {
  const auto [options, per_block, bits, per_scanline] = values.read<std::array<int, 4>>();
  Cursor chunk(in.bytes(), "a chunk");
  const std::uint64_t size = chunk.read<std::uint32_t>();
  // libsz trusts its parameters.
  if (size > most || per_block < 2 || per_block > SZ_MAX_PIXELS_PER_BLOCK || per_block % 2 != 0 ||
      per_scanline < 1 || per_scanline > SZ_MAX_PIXELS_PER_SCANLINE || bits < 1 ||
      (bits > 32 && bits != 64) ||
      size % std::bit_ceil(ceil_div(static_cast<std::uint64_t>(bits), 8)) != 0) {
    reject_chunk("szip");
  }
  SZ_com_t parameters{options, bits, per_block, per_scanline};
  const io::Block out = io::allocate(size);
  std::ranges::fill(out.bytes(), std::byte{0});
  std::size_t made = out.size;
  if (SZ_BufftoBuffDecompress(out.data.get(), &made, chunk.rest().data(), chunk.rest().size(),
                              &parameters) != SZ_OK) {
    reject_chunk("szip");
  }
  return out.buffer().slice(0, made);
}

Buffer undo_lzf(const Buffer& in, Cursor, std::uint64_t most) {
  constexpr std::uint64_t greatest_ratio = 88;
  if (in.empty()) reject_chunk("lzf");
  const io::Block out = io::allocate(std::min(most, checked_mul(in.size(), greatest_ratio)));
  const unsigned made = lzf_decompress(in.data(), static_cast<unsigned>(in.size()), out.data.get(),
                                       static_cast<unsigned>(out.size));
  if (made == 0) reject_chunk("lzf");
  return out.buffer().slice(0, made);
}

struct KnownFilter {
  std::uint64_t id;
  std::string_view name;
  /// Gives at most about `most` bytes. Null for a plugin, of which only the name is known.
  Buffer (*undo)(const Buffer& in, Cursor values, std::uint64_t most) = nullptr;
};

constexpr auto known_filters = std::to_array<KnownFilter>({
    {filter_ids::deflate, "deflate", undo_deflate},
    {filter_ids::shuffle, "shuffle", undo_shuffle},
    {filter_ids::fletcher32, "fletcher32", undo_fletcher32},
    {4, "szip", undo_szip},
    {5, "nbit", undo_nbit},
    {6, "scaleoffset", undo_scaleoffset},
    {307, "bzip2"},
    {32000, "lzf", undo_lzf},
    {32001, "blosc", undo_blosc},
    {32004, "lz4", undo_lz4},
    {32008, "bitshuffle", undo_bitshuffle},
    {32013, "zfp"},
    {32015, "zstd", undo_zstd},
    {32026, "blosc2"},
});

KnownFilter look_up(const Filter& filter) {
  const auto* known = std::ranges::find(known_filters, filter.id, &KnownFilter::id);
  return known != known_filters.end() ? *known : KnownFilter{filter.id, filter.name};
}

}  // namespace

void reject_chunk(std::string_view filter) {
  reject("the data is damaged: a chunk cannot be decoded with {}", filter);
}

Pipeline::Pipeline(Fields message) {
  constexpr std::uint64_t most_filters = 32;
  constexpr std::uint64_t first_plugin_id = 256;
  const bool is_padded = message.version(1, 2) == 1;
  filters_.resize(message.u8());
  if (filters_.size() > most_filters) reject("it has {} filters", filters_.size());
  if (is_padded) message.take(6);
  for (Filter& filter : filters_) {
    filter.id = message.u16();
    const std::uint64_t name_size = is_padded || filter.id >= first_plugin_id ? message.u16() : 0;
    message.u16();  // Whether it was optional; each chunk says if it was applied.
    const std::uint64_t count = message.u16();
    const std::string_view name = message.text(name_size);
    filter.name = name.substr(0, name.find('\0'));
    filter.values = Buffer::copy_of(message.take(4 * count));
    if (is_padded && count % 2 != 0) message.take(4);
  }
}

bool Pipeline::has_checksum() const {
  return std::ranges::count(filters_, filter_ids::fletcher32, &Filter::id) != 0;
}

std::optional<std::string> Pipeline::obstacle() const {
  for (const Filter& filter : filters_) {
    const KnownFilter known = look_up(filter);
    if (known.undo != nullptr) continue;
    return fmt::format(
        "it needs the HDF5 filter {} (id {}), which Tenfold lacks; rewrite the file with "
        "`h5repack -f NONE` where that plugin is installed",
        known.name.empty() ? "without a name" : quote(known.name), filter.id);
  }
  return std::nullopt;
}

Buffer Pipeline::undo(Buffer stored, std::uint32_t skipped, std::uint64_t size) const {
  if (std::max(size, stored.size()) > largest_filtered)
    fail(ErrorKind::unsupported, "its filtered chunks have 4 GiB or more");
  // Between two filters a chunk can be somewhat longer than at either end.
  const std::uint64_t most = std::min(size + size / 4 + 1024, largest_filtered);
  for (std::size_t i = filters_.size(); i-- > 0;) {
    if ((skipped >> i & 1) != 0) continue;
    const Filter& filter = filters_[i];
    stored = look_up(filter).undo(stored, {filter.values.bytes(), "a filter's parameters"}, most);
  }
  if (stored.size() != size)
    reject("the data is damaged: a chunk has {} bytes instead of {}", stored.size(), size);
  return stored;
}

}  // namespace tenfold::formats::hdf5
