// A fixed array is a header and one data block. An extensible array has an index block, which holds
// the first few elements itself, and then data blocks in tiers of growing size. The index block
// points straight to the data blocks of the first tiers, and to those of each later tier through a
// secondary block. In both arrays a long data block is split into pages, each with its own
// checksum, and a bitmap says which pages have been written. The walks skip whatever was never
// written.
#include "formats/hdf5/arrays.h"

#include <algorithm>
#include <bit>

#include "core/checked.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::string_view array_block = "a block of its chunk index";

std::uint64_t power_of_two(std::uint64_t exponent) {
  if (exponent >= 64) reject("its chunk index has a block of 2^{} elements", exponent);
  return std::uint64_t{1} << exponent;
}

std::uint64_t exponent_of(std::uint64_t power) {
  if (!std::has_single_bit(power)) reject("its chunk index has a block of {} entries", power);
  return static_cast<std::uint64_t>(std::countr_zero(power));
}

/// A bitmap of the pages that have been written, read from the high bit of each byte down.
struct PageMap {
  std::span<const std::byte> bits;
  /// The bit for the first page of the current data block.
  std::uint64_t first = 0;

  bool has(std::uint64_t page) const {
    return (bits[(first + page) / 8] << (first + page) % 8 & std::byte{0x80}) != std::byte{0};
  }
};

/// What the blocks of both arrays have in common.
struct ArrayBlocks {
  Reader& reader;
  Address header;
  const VisitElement& visit;
  std::uint64_t element_size = 0;
  std::uint64_t page_length = 0;

  std::uint64_t prefix_size() const { return 6 + reader.widths().address; }
  std::uint64_t bytes_in(std::uint64_t count) const { return checked_mul(count, element_size); }
  /// The pages in a data block of `count` elements; zero if the block is too short to be paged.
  std::uint64_t pages_in(std::uint64_t count) const {
    return count > page_length ? ceil_div(count, page_length) : 0;
  }

  /// Checks a block's checksum and prefix, and returns the `size` bytes after the prefix.
  Fields open(std::string_view tag, Address address, std::uint64_t size) const {
    Fields block = reader.sealed(tag, address, checked_add(prefix_size(), size), array_block);
    block.version(0, 0);
    block.take(1);  // Whether chunks are filtered.
    if (block.address() != header) reject("{} belongs to another", array_block);
    return block;
  }

  void visit_elements(Fields& block, std::uint64_t first, std::uint64_t count) const {
    for (std::uint64_t i = 0; i < count; ++i) {
      Fields element = reader.parse(block.slice(element_size), array_block);
      visit(checked_add(first, i), element);
    }
  }

  /// The pages follow the block at `address`, which has `size` bytes after its prefix.
  void visit_pages(Address address, std::uint64_t size, PageMap written, std::uint64_t first,
                   std::uint64_t count) const {
    address += prefix_size() + size + checksum_size;
    for (std::uint64_t page = 0; page < pages_in(count); ++page) {
      const std::uint64_t length = std::min(page_length, count - page * page_length);
      if (written.has(page)) {
        Fields elements = reader.sealed("", address, bytes_in(length), array_block);
        visit_elements(elements, checked_add(first, page * page_length), length);
      }
      address = checked_add(address, checked_add(bytes_in(length), checksum_size));
    }
  }
};

/// Each tier holds twice the elements of the one before: an odd tier doubles the length of the data
/// blocks, and an even tier doubles their number.
struct ExtensibleArray : ArrayBlocks {
  std::uint64_t offset_width = 0;
  std::uint64_t shortest_block = 0;

  static std::uint64_t blocks_in(std::uint64_t tier) { return power_of_two(tier / 2); }
  std::uint64_t block_length(std::uint64_t tier) const {
    return checked_mul(shortest_block, power_of_two((tier + 1) / 2));
  }

  void visit_tier(Fields& addresses, std::uint64_t tier, PageMap written,
                  std::uint64_t first) const {
    const std::uint64_t length = block_length(tier);
    for (std::uint64_t i = 0; i < blocks_in(tier); ++i) {
      if (const Address address = addresses.address(); address != undefined)
        visit_data_block(address, written, first, length);
      first = checked_add(first, length);
      written.first += pages_in(length);
    }
  }

  void visit_data_block(Address address, PageMap written, std::uint64_t first,
                        std::uint64_t length) const {
    const bool is_paged = pages_in(length) != 0;
    if (is_paged && written.bits.empty()) reject("{} has pages, but no map of them", array_block);
    Fields block =
        open("EADB", address, checked_add(offset_width, is_paged ? 0 : bytes_in(length)));
    block.take(offset_width);
    if (is_paged) {
      visit_pages(address, offset_width, written, first, length);
    } else {
      visit_elements(block, first, length);
    }
  }

  void visit_secondary_block(Address address, std::uint64_t tier, std::uint64_t first) const {
    const std::uint64_t count = blocks_in(tier);
    const std::uint64_t map_size = checked_mul(count, ceil_div(pages_in(block_length(tier)), 8));
    Fields block = open("EASB", address,
                        checked_add(map_size, offset_width + count * reader.widths().address));
    block.take(offset_width);
    const PageMap written{block.take(map_size)};
    visit_tier(block, tier, written, first);
  }
};

}  // namespace

void walk_fixed_array(Reader& reader, Address header, const VisitElement& visit) {
  const Widths widths = reader.widths();
  Fields fields = reader.sealed("FAHD", header, 8 + widths.length + widths.address, array_block);
  fields.version(0, 0);
  fields.take(1);
  const ArrayBlocks array{reader, header, visit, fields.u8(), power_of_two(fields.u8())};
  const std::uint64_t count = fields.length();
  const Address address = fields.address();
  if (address == undefined) return;

  const std::uint64_t map_size = ceil_div(array.pages_in(count), 8);
  Fields block = array.open("FADB", address, map_size != 0 ? map_size : array.bytes_in(count));
  if (map_size != 0) {
    array.visit_pages(address, map_size, {block.rest()}, 0, count);
  } else {
    array.visit_elements(block, 0, count);
  }
}

void walk_extensible_array(Reader& reader, Address header, const VisitElement& visit) {
  const Widths widths = reader.widths();
  Fields fields =
      reader.sealed("EAHD", header, 12 + 6 * widths.length + widths.address, array_block);
  fields.version(0, 0);
  fields.take(1);
  const auto [element_size, position_bits, in_index, shortest_block, fewest_pointers, page_bits] =
      fields.read<std::array<std::uint8_t, 6>>();
  fields.take(6 * widths.length);  // Statistics.
  const Address address = fields.address();
  if (address == undefined) return;

  // The index block points to the data blocks of the first tiers, and for each later tier to a
  // secondary block that does.
  const std::uint64_t direct_tiers = 2 * exponent_of(fewest_pointers);
  const std::uint64_t tiers = 1 + position_bits - exponent_of(shortest_block);
  if (tiers > 64 || tiers < direct_tiers) reject("its chunk index has impossible block sizes");
  const ExtensibleArray array{{reader, header, visit, element_size, power_of_two(page_bits)},
                              ceil_div(position_bits, 8),
                              shortest_block};
  const std::uint64_t pointers = 2 * (fewest_pointers - std::uint64_t{1}) + tiers - direct_tiers;
  Fields index = array.open("EAIB", address, array.bytes_in(in_index) + pointers * widths.address);
  array.visit_elements(index, 0, in_index);
  std::uint64_t first = in_index;
  for (std::uint64_t tier = 0; tier < tiers; ++tier) {
    if (tier > 0) first = checked_add(first, checked_mul(power_of_two(tier - 1), shortest_block));
    if (tier < direct_tiers) {
      array.visit_tier(index, tier, {}, first);
    } else if (const Address secondary = index.address(); secondary != undefined) {
      array.visit_secondary_block(secondary, tier, first);
    }
  }
}

}  // namespace tenfold::formats::hdf5
