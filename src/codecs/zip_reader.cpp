// A zip is read from its end. The end record, which a comment of up to 64 KiB may follow, says
// where the central directory is, and the directory lists the members. Numbers too large for their
// fields are in zip64 records instead. A member's data follows a local header of variable length,
// which is read and checked against the directory only when the member is opened.
#include "codecs/zip_reader.h"

#include <algorithm>
#include <array>

#include "codecs/compression/deflate.h"
#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "io/source.h"

namespace tenfold::codecs::zip {
namespace {

struct Directory {
  std::uint64_t count;
  std::uint64_t size;
  std::uint64_t offset;
};

/// Rejects the file unless the `size` bytes at `offset` end exactly at `next`. That catches zips
/// that were joined together, where the last one's offsets would point into the first.
void require_adjacent(std::uint64_t offset, std::uint64_t size, std::uint64_t next) {
  if (fits(offset, size, next) && offset + size == next) return;
  reject("the zip's directory is not where its end says; is it several files joined together?");
}

Directory read_end64(const ByteSource& file, Cursor locator, std::uint64_t locator_offset) {
  locator.take(4);
  const auto offset = locator.read<std::uint64_t>();
  if (!fits(offset, end64_size, file.size())) reject("the zip64 end record lies outside the file");
  const Buffer bytes = io::fetch(file, offset, end64_size);
  Cursor record(bytes.bytes(), "the zip64 end record");
  if (record.read<std::uint32_t>() != end64_signature) reject("the zip64 end record is damaged");
  require_adjacent(offset + 12, record.read<std::uint64_t>(), locator_offset);
  record.take(20);
  const auto directory = record.read<Directory>();
  require_adjacent(directory.offset, directory.size, offset);
  return directory;
}

Directory find_directory(const ByteSource& file) {
  const std::uint64_t length = std::min(file.size(), locator_size + end_size + 0xffff);
  const Buffer tail = io::fetch(file, file.size() - length, length);
  for (std::uint64_t left = end_size; left <= length; ++left) {
    Cursor record(tail.bytes().last(left), "the zip end record");
    if (record.read<std::uint32_t>() != end_signature) continue;
    record.take(6);
    const Directory directory{record.read<std::uint16_t>(), record.read<std::uint32_t>(),
                              record.read<std::uint32_t>()};
    const auto comment_size = record.read<std::uint16_t>();
    if (comment_size > record.rest().size()) continue;
    if (left + locator_size <= length) {
      Cursor locator(tail.bytes().last(left + locator_size), "the zip64 locator");
      if (locator.read<std::uint32_t>() == locator_signature)
        return read_end64(file, locator, file.size() - left - locator_size);
    }
    require_adjacent(directory.offset, directory.size, file.size() - left);
    return directory;
  }
  reject(
      "the file is truncated: it starts as a zip, but the directory at its end is missing; an "
      "incomplete download?");
}

/// Replaces each of the entry's numbers that is `see_zip64` with its value from the extra fields.
void apply_zip64(Entry& entry, Cursor extra) {
  while (extra.rest().size() >= 4) {
    const auto id = extra.read<std::uint16_t>();
    Cursor field(extra.take(extra.read<std::uint16_t>()), "a zip64 field");
    if (id != zip64_field) continue;
    for (std::uint64_t* value : {&entry.size, &entry.compressed_size, &entry.header_offset}) {
      if (*value == see_zip64) *value = field.read<std::uint64_t>();
    }
  }
}

Entry read_entry(Cursor& directory) {
  if (directory.read<std::uint32_t>() != central_signature) reject("the zip directory is damaged");
  Entry entry;
  directory.take(4);
  entry.encrypted = (directory.read<std::uint16_t>() & 1) != 0;
  entry.method = directory.read<Method>();
  directory.take(4);
  entry.crc = directory.read<std::uint32_t>();
  entry.compressed_size = directory.read<std::uint32_t>();
  entry.size = directory.read<std::uint32_t>();
  const auto [name_size, extra_size, comment_size] = directory.read<std::array<std::uint16_t, 3>>();
  directory.take(4);
  entry.is_link = directory.read<std::uint32_t>() >> 28 == 012;
  entry.header_offset = directory.read<std::uint32_t>();
  entry.name = directory.text(name_size);
  apply_zip64(entry, {directory.take(extra_size), "a zip extra field"});
  directory.take(comment_size);
  return entry;
}

/// Tells the source that each member's local header and first bytes will be read, so that it
/// can fetch them together. The first bytes are often a header too, as in an .npy member.
void expect_heads(const ByteSource& file, std::span<const Entry> entries, std::uint64_t end) {
  std::vector<ByteRange> heads;
  heads.reserve(entries.size());
  for (const Entry& entry : entries) {
    const std::uint64_t size =
        local_size + entry.name.size() + (entry.method == Method::stored ? 256 : 1152);
    if (entry.header_offset < end)
      heads.push_back({entry.header_offset, std::min(size, end - entry.header_offset)});
  }
  file.expect(heads);
}

}  // namespace

bool has_magic(std::span<const std::byte> head) {
  return as_text(head).starts_with("PK\3\4") || as_text(head).starts_with("PK\5\6");
}

Reader::Reader(SourcePtr file, std::uint64_t max_directory_bytes) : file_(std::move(file)) {
  const Directory directory = find_directory(*file_);
  if (directory.size > max_directory_bytes) {
    fail(ErrorKind::limit, "the zip directory has {} bytes; the limit is {}", directory.size,
         max_directory_bytes);
  }
  directory_offset_ = directory.offset;
  const Buffer bytes = io::fetch(*file_, directory.offset, directory.size);
  entries_.reserve(std::min(directory.count, directory.size / central_size));
  for (Cursor cursor(bytes.bytes(), "the zip directory"); !cursor.at_end();)
    entries_.push_back(read_entry(cursor));
  // Writers without zip64 let the count wrap around or stick.
  if ((entries_.size() - directory.count) % 0x10000 != 0 && directory.count != 0xffff) {
    reject("the zip directory lists {} members, but claims {}", entries_.size(), directory.count);
  }
  expect_heads(*file_, entries_, directory_offset_);
}

SourcePtr Reader::open(const Entry& entry) const {
  return with_crc(open_unchecked(entry), entry.crc);
}

SourcePtr Reader::open_unchecked(const Entry& entry) const {
  if (entry.encrypted)
    fail(ErrorKind::unsupported, "the member {} is encrypted", quote(entry.name));
  const auto misplaced = [&] {
    reject("the member {} is not where the zip directory says", quote(entry.name));
  };
  if (!fits(entry.header_offset, local_size + entry.name.size(), directory_offset_)) misplaced();
  const Buffer bytes = io::fetch(*file_, entry.header_offset, local_size + entry.name.size());
  Cursor header(bytes.bytes(), "a zip member's header");
  if (header.read<std::uint32_t>() != local_signature) misplaced();
  header.take(22);
  const auto [name_size, extra_size] = header.read<std::array<std::uint16_t, 2>>();
  const std::uint64_t offset = entry.header_offset + bytes.size() + extra_size;
  if (name_size != entry.name.size() || header.text(name_size) != entry.name ||
      !fits(offset, entry.compressed_size, directory_offset_)) {
    misplaced();
  }

  SourcePtr data = io::subrange(file_, offset, entry.compressed_size);
  if (entry.method == Method::deflate) {
    data = inflated(std::move(data), entry.size);
  } else if (entry.method == Method::zstd) {
    data = zstd_decoded(std::move(data), entry.size);
  } else if (entry.method != Method::stored) {
    fail(ErrorKind::unsupported,
         "the member {} uses zip compression method {}; repack it stored or deflated",
         quote(entry.name), static_cast<int>(entry.method));
  } else if (entry.size != entry.compressed_size) {
    reject("the stored member {} has two sizes, {} and {}", quote(entry.name), entry.size,
           entry.compressed_size);
  }
  return data;
}

}  // namespace tenfold::codecs::zip
