// A tar is blocks of 512 bytes: for each member a header and then its data, and at the end zeros.
// A value that does not fit its field is in a member of a special type just before.
#include "codecs/tar.h"

#include <charconv>
#include <map>
#include <optional>

#include "core/checked.h"
#include "core/checksum.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "io/source.h"

namespace tenfold::codecs::tar {
namespace {

constexpr std::uint64_t block_size = 512;

struct Field {
  std::size_t offset;
  std::size_t size;

  std::string_view in(std::string_view header) const { return header.substr(offset, size); }
};

constexpr Field name_field{0, 100};
constexpr Field size_field{124, 12};
constexpr Field checksum_field{148, 8};
constexpr std::size_t type_offset = 156;
constexpr Field link_field{157, 100};
constexpr Field magic_field{257, 6};
constexpr Field prefix_field{345, 155};

/// What the special members say about the next one, under the keywords of pax.
using Overrides = std::map<std::string, std::string, std::less<>>;

std::string up_to_nul(std::string_view text) {
  return std::string(text.substr(0, text.find('\0')));
}

std::optional<std::uint64_t> digits_in(std::string_view text, int base) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  std::uint64_t number = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), number, base).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> size_in(std::string_view header, const Overrides& overrides) {
  if (const auto found = overrides.find("size"); found != overrides.end())
    return digits_in(found->second, 10);
  const std::string_view field = size_field.in(header);
  if (!field.starts_with('\x80')) return field.starts_with('\0') ? 0 : digits_in(field, 8);
  // GNU tar writes sizes from 8 GiB on in binary, high bytes first.
  std::uint64_t size = 0;
  for (const char byte : field.substr(1))
    size = checked_add(checked_mul(size, 256), static_cast<unsigned char>(byte));
  return size;
}

/// Each record of pax is "<its length> <keyword>=<value>\n".
void read_pax(std::string_view records, Overrides& overrides) {
  while (!records.empty() && records[0] != '\0') {
    const std::uint64_t length = digits_in(records, 10).value_or(0);
    const std::string_view record = records.substr(0, length);
    const auto space = record.find(' ');
    const auto equals = record.find('=', space);
    if (record.size() != length || equals == std::string_view::npos || !record.ends_with('\n'))
      reject("the tar has a damaged extended header");
    overrides[std::string(record.substr(space + 1, equals - space - 1))] =
        record.substr(equals + 1, length - equals - 2);
    records.remove_prefix(length);
  }
}

std::optional<Entry> entry_of(std::string_view header, Overrides overrides, ByteRange bytes) {
  Entry entry{.name = up_to_nul(name_field.in(header)),
              .target = up_to_nul(link_field.in(header)),
              .bytes = bytes};
  if (const std::string prefix = up_to_nul(prefix_field.in(header));
      !prefix.empty() && up_to_nul(magic_field.in(header)) == "ustar")
    entry.name = prefix + '/' + entry.name;
  for (const char* keyword : {"path", "GNU.sparse.name"}) {
    if (overrides.contains(keyword)) entry.name = overrides[keyword];
  }
  if (overrides.contains("linkpath")) entry.target = overrides["linkpath"];
  const char type = header[type_offset];
  if (type == 'S' || overrides.contains("GNU.sparse.realsize") ||
      overrides.contains("GNU.sparse.size")) {
    entry.kind = Entry::Kind::sparse_file;
  } else if (type == '1' || type == '2') {
    entry.kind = type == '1' ? Entry::Kind::hard_link : Entry::Kind::symbolic_link;
  } else if ((type != '0' && type != '\0' && type != '7') || entry.name.ends_with('/')) {
    return std::nullopt;
  }
  return entry;
}

}  // namespace

bool has_header(std::span<const std::byte> head) {
  if (head.size() < block_size) return false;
  const std::string_view header = as_text(head.first(block_size));
  // The checksum is the sum of the header's bytes, with spaces in its own place.
  std::uint64_t sum = checksum_field.size * ' ';
  for (const char byte : header) sum += static_cast<unsigned char>(byte);
  for (const char byte : checksum_field.in(header)) sum -= static_cast<unsigned char>(byte);
  const auto recorded = digits_in(checksum_field.in(header), 8);
  // A fuzzing build takes any sum, so there the magic tells a tar.
  return recorded && (*recorded == sum || (magic_field.in(header).starts_with("ustar") &&
                                           !checksum_differs(sum, *recorded)));
}

std::vector<Entry> read_entries(const ByteSource& source, std::uint64_t max_header_bytes) {
  std::uint64_t position = 0;
  std::uint64_t spent = 0;
  const auto require = [&](std::uint64_t size) {
    if (!fits(position, size, source.size()))
      reject_truncated(source.size(), checked_add(position, size));
  };
  const auto read = [&](std::uint64_t size) {
    require(size);
    spent += size;
    if (spent > max_header_bytes)
      fail(ErrorKind::limit, "the tar's headers have {} bytes or more; the limit is {}", spent,
           max_header_bytes);
    return std::string(as_text(io::fetch(source, position, size).bytes()));
  };
  std::vector<Entry> entries;
  Overrides overrides;
  for (std::string header = read(block_size); header.find_first_not_of('\0') != std::string::npos;
       header = read(block_size)) {
    const char type = header[type_offset];
    const bool is_special = type == 'x' || type == 'g' || type == 'L' || type == 'K';
    const auto size = size_in(header, is_special ? Overrides() : overrides);
    if (!has_header(bytes_of(header)) || !size)
      reject("the tar has a damaged header at byte {}", position);
    position += block_size;
    // A GNU sparse file's map may go on in further blocks. A byte of each says whether it does.
    for (bool has_more = type == 'S' && header[482] != 0; has_more; position += block_size)
      has_more = read(block_size)[504] != 0;
    require(*size);
    if (type == 'x') read_pax(read(*size), overrides);
    if (type == 'L' || type == 'K')
      overrides[type == 'L' ? "path" : "linkpath"] = up_to_nul(read(*size));
    if (!is_special) {
      if (auto entry = entry_of(header, std::exchange(overrides, {}), {position, *size}))
        entries.push_back(*std::move(entry));
    }
    position += align_up(*size, block_size);
    io::Job::poll();
  }
  return entries;
}

}  // namespace tenfold::codecs::tar
