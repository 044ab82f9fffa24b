// Writes a zip in one pass. A member's local header comes before its data but holds the data's CRC
// and compressed size, so it is written as a draft and patched afterwards. Each chunk of data gets
// its CRC, and is deflated, on any thread; the results are joined in order. Stored members are
// aligned by padding an extra field in the local header. Zip64 records are written only for large
// sizes, offsets and counts.
#include "codecs/zip_writer.h"

#include <algorithm>

#include "codecs/compression/deflate.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "io/stream.h"

namespace tenfold::codecs::zip {
namespace {

constexpr std::uint16_t version_zip64 = 45;
constexpr std::uint16_t version_deflate = 20;
constexpr std::uint16_t made_on_unix = 3 << 8;
constexpr std::uint16_t utf8_names = 1 << 11;
constexpr std::uint16_t first_of_1980 = 0x21;
/// The extra field that Android's zipalign pads with.
constexpr std::uint16_t alignment_field = 0xd935;

/// Whether the entry's sizes go in a zip64 field. A draft header must keep its length, so this
/// depends only on the uncompressed size, with a margin in case deflate makes the data larger.
bool has_wide_sizes(const Entry& entry) { return entry.size >= see_zip64 - see_zip64 / 256; }

std::string extra_field(std::uint16_t id, std::string_view content) {
  std::string field;
  if (content.empty()) return field;
  put<std::uint16_t>(field, id);
  put<std::uint16_t>(field, content.size());
  return field += content;
}

std::string wide_sizes(const Entry& entry) {
  std::string content;
  if (!has_wide_sizes(entry)) return content;
  put<std::uint64_t>(content, entry.size);
  put<std::uint64_t>(content, entry.compressed_size);
  return content;
}

/// The run of fields that local and central headers have in common.
void put_description(std::string& out, const Entry& entry, std::size_t extra_size) {
  const bool wide = has_wide_sizes(entry);
  put<std::uint16_t>(out,
                     wide || entry.header_offset >= see_zip64 ? version_zip64 : version_deflate);
  put<std::uint16_t>(out, utf8_names);
  put<std::uint16_t>(out, static_cast<std::uint16_t>(entry.method));
  put<std::uint16_t>(out, 0);
  put<std::uint16_t>(out, first_of_1980);
  put<std::uint32_t>(out, entry.crc);
  put<std::uint32_t>(out, wide ? see_zip64 : entry.compressed_size);
  put<std::uint32_t>(out, wide ? see_zip64 : entry.size);
  put<std::uint16_t>(out, entry.name.size());
  put<std::uint16_t>(out, extra_size);
}

void put_central_header(std::string& out, const Entry& entry) {
  std::string wide = wide_sizes(entry);
  if (entry.header_offset >= see_zip64) put<std::uint64_t>(wide, entry.header_offset);
  const std::string extra = extra_field(zip64_field, wide);
  put<std::uint32_t>(out, central_signature);
  put<std::uint16_t>(out, made_on_unix | version_zip64);
  put_description(out, entry, extra.size());
  out.append(6, '\0');  // No comment, disk 0, binary.
  put<std::uint32_t>(out, std::uint64_t{0100644} << 16);
  put<std::uint32_t>(out, std::min(entry.header_offset, see_zip64));
  out += entry.name + extra;
}

/// Follows a directory of `count` members at `offset` with the records that find it.
void put_end(std::string& directory, std::uint64_t count, std::uint64_t offset) {
  const std::uint64_t size = directory.size();
  if (count >= 0xffff || size >= see_zip64 || offset >= see_zip64) {
    put<std::uint32_t>(directory, end64_signature);
    put<std::uint64_t>(directory, end64_size - 12);
    put<std::uint16_t>(directory, made_on_unix | version_zip64);
    put<std::uint16_t>(directory, version_zip64);
    for (const std::uint64_t field : {std::uint64_t{0}, count, count, size, offset})
      put<std::uint64_t>(directory, field);
    put<std::uint32_t>(directory, locator_signature);
    put<std::uint32_t>(directory, 0);
    put<std::uint64_t>(directory, offset + size);
    put<std::uint32_t>(directory, 1);
  }
  put<std::uint32_t>(directory, end_signature);
  put<std::uint32_t>(directory, 0);
  put<std::uint16_t>(directory, std::min<std::uint64_t>(count, 0xffff));
  put<std::uint16_t>(directory, std::min<std::uint64_t>(count, 0xffff));
  put<std::uint32_t>(directory, std::min(size, see_zip64));
  put<std::uint32_t>(directory, std::min(offset, see_zip64));
  put<std::uint16_t>(directory, 0);
}

}  // namespace

Writer::Writer(std::vector<Member> members, Method method, std::uint64_t alignment)
    : members_(std::move(members)),
      method_(method),
      alignment_(method == Method::stored ? alignment : 1) {
  if (alignment_ > 0x8000)
    fail(ErrorKind::invalid_argument, "a zip cannot align its members to more than 32768");
  if (method != Method::stored) return;
  std::string directory;
  std::uint64_t position = 0;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Entry entry = entry_at(i, position);
    put_central_header(directory, entry);
    position += local_header(entry).size();
    body_offsets_.push_back(position + members_[i].head.size());
    position = checked_add(position, entry.size);
  }
  put_end(directory, members_.size(), position);
  size_ = position + directory.size();
}

std::optional<std::uint64_t> Writer::body_offset(std::size_t member) const {
  return size_ ? std::optional(body_offsets_[member]) : std::nullopt;
}

Entry Writer::entry_at(std::size_t member, std::uint64_t offset) const {
  const auto& [name, head, body, final_head] = members_[member];
  return {.name = name,
          .method = method_,
          .size = head.size() + body.source->size(),
          .header_offset = offset};
}

std::string Writer::local_header(const Entry& entry) const {
  std::string extra = extra_field(zip64_field, wide_sizes(entry));
  const std::uint64_t unpadded =
      entry.header_offset + local_size + entry.name.size() + extra.size();
  if (unpadded % alignment_ != 0) {
    std::string padding;
    put<std::uint16_t>(padding, alignment_);
    padding.resize(align_up(unpadded + 6, alignment_) - unpadded - 4);
    extra += extra_field(alignment_field, padding);
  }
  std::string header;
  put<std::uint32_t>(header, local_signature);
  put_description(header, entry, extra.size());
  return header += entry.name + extra;
}

void Writer::write(io::Sink& sink, io::Job& job) const {
  std::vector<io::Input> bodies;
  bodies.reserve(members_.size());
  for (const Member& member : members_) bodies.push_back(member.body);

  const bool deflates = method_ == Method::deflate;
  std::string directory;
  Entry entry;
  std::uint64_t data_offset = 0;
  io::Stages stages;
  // Encodes a chunk as its CRC, followed by its deflated bytes if the zip is compressed.
  stages.encode = [&](std::size_t, std::span<const std::byte> bytes) {
    std::string encoded;
    put<std::uint32_t>(encoded, crc32(0, bytes));
    return deflates ? encoded + deflate_piece(bytes) : encoded;
  };
  stages.chunk = [&](std::span<const std::byte> bytes, std::string_view encoded) {
    Cursor fields(bytes_of(encoded), "a run");
    entry.crc = crc32_join(entry.crc, fields.read<std::uint32_t>(), bytes.size());
  };
  stages.sink = &sink;
  stages.stored_form = [&](std::span<const std::byte> bytes, std::string_view encoded) {
    return deflates ? bytes_of(encoded.substr(sizeof(std::uint32_t))) : bytes;
  };
  stages.begin = [&](std::size_t i) {
    entry = entry_at(i, sink.position());
    sink.write_draft(local_header(entry));
    data_offset = sink.position();
    const std::string text = members_[i].final_head ? members_[i].final_head() : members_[i].head;
    const auto head = bytes_of(text);
    if (head.empty()) return;
    const std::string encoded = stages.encode(i, head);
    stages.chunk(head, encoded);
    sink.write(stages.stored_form(head, encoded));
  };
  stages.end = [&](std::size_t) {
    if (deflates) sink.write(deflate_end);
    entry.compressed_size = sink.position() - data_offset;
    sink.patch(local_header(entry));
    put_central_header(directory, entry);
  };
  io::stream(bodies, stages, job);
  put_end(directory, members_.size(), sink.position());
  sink.write(directory);
}

}  // namespace tenfold::codecs::zip
