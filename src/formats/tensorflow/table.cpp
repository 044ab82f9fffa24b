// The footer points to an index block, whose values point to the data blocks. In a block, each key
// is stored as what it adds to the start of the one before.
#include "formats/tensorflow/table.h"

#include <bit>

#include "codecs/compression/optional.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/checksum.h"
#include "core/cursor.h"
#include "io/memory.h"
#include "io/source.h"

namespace tenfold::formats::tensorflow {
namespace {

constexpr std::uint64_t footer_size = 48;
constexpr std::string_view table_magic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

class TableReader {
 public:
  explicit TableReader(const InputFile& file)
      : bytes_(file.read_header(*file.source(), 0, file.source()->size())),
        bytes_left_(file.limits().max_header_bytes) {}

  std::map<std::string, std::string> read() {
    Cursor footer(bytes_.bytes().last(footer_size), "the index's footer");
    read_handle(footer);  // That of a block which is always empty.
    std::map<std::string, std::string> entries;
    for_each_entry(read_handle(footer),
                   [&](const std::string& /*last_key*/, std::span<const std::byte> value) {
                     Cursor handle(value, "a block's handle");
                     for_each_entry(read_handle(handle), [&](const std::string& key,
                                                             std::span<const std::byte> content) {
                       if (!entries.emplace(key, as_text(content)).second)
                         reject("the index has the key {} twice", quote(key));
                     });
                   });
    return entries;
  }

 private:
  static ByteRange read_handle(Cursor& cursor) { return {cursor.varint(), cursor.varint()}; }

  void spend(std::uint64_t bytes) {
    if (bytes > bytes_left_) fail(ErrorKind::limit, "the index takes more bytes than a header may");
    bytes_left_ -= bytes;
  }

  /// After a block come a byte for its compression, and the checksum of both.
  Buffer read_block(ByteRange range) {
    if (!fits(range.offset, checked_add(range.size, 5), bytes_.size()))
      reject("a block lies outside the index");
    spend(range.size);
    Buffer stored = bytes_.slice(range.offset, range.size);
    Cursor trailer(bytes_.bytes().subspan(range.end()), "a block");
    const unsigned compression = trailer.read<std::uint8_t>();
    if (checksum_differs(codecs::crc32c(0, bytes_.bytes().subspan(range.offset, range.size + 1)),
                         unmasked(trailer.read<std::uint32_t>())))
      reject("the index is damaged: a block does not match its crc32c checksum");
    if (compression == 0) return stored;
    if (compression != 1)
      fail(ErrorKind::unsupported, "the index has the unknown compression {}", compression);
    const std::uint64_t size = Cursor(stored.bytes(), "a block").varint();
    constexpr std::uint64_t greatest_ratio = 32;
    if (size / greatest_ratio > stored.size()) reject("the snappy data is damaged");
    spend(size);
    const io::Block block = io::allocate(size);
    codecs::decode_snappy(stored.bytes(), block.bytes());
    return block.buffer();
  }

  /// A block ends with offsets for searching it, and their count.
  void for_each_entry(
      ByteRange range,
      const std::function<void(const std::string&, std::span<const std::byte>)>& visit) {
    const Buffer block = read_block(range);
    if (block.size() < 4) reject("a block of the index is cut short");
    const std::uint64_t offsets = Cursor(block.bytes().last(4), "a block").read<std::uint32_t>();
    Cursor entries(Cursor(block.bytes(), "a block").take(block.size() - 4 * (offsets + 1)),
                   "a block");
    for (std::string key; !entries.at_end();) {
      const std::uint64_t shared = entries.varint();
      const std::uint64_t added = entries.varint();
      const std::uint64_t value_size = entries.varint();
      if (shared > key.size()) reject("a key shares more with the one before than that has");
      key.resize(shared);
      key += entries.text(added);
      spend(key.size());
      visit(key, entries.take(value_size));
    }
  }

  Buffer bytes_;
  std::uint64_t bytes_left_;
};

}  // namespace

bool ends_as_table(const ByteSource& file) {
  return file.size() >= footer_size &&
         as_text(io::fetch(file, file.size() - table_magic.size(), table_magic.size()).bytes()) ==
             table_magic;
}

std::map<std::string, std::string> read_table(const InputFile& file) {
  if (!ends_as_table(*file.source()))
    reject("it does not end as a checkpoint's index does; an incomplete copy?");
  return TableReader(file).read();
}

std::uint32_t unmasked(std::uint32_t stored) { return std::rotl(stored - 0xa282ead8U, 15); }

}  // namespace tenfold::formats::tensorflow
