// <prefix>.index says where each tensor lies in the files <prefix>.data-0000N-of-0000M. Numbers are
// stored raw, so they map. The data files are opened when they are first read.
#include <algorithm>
#include <limits>
#include <ranges>

#include "codecs/digest.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "formats/tensorflow/entry.h"
#include "formats/tensorflow/table.h"
#include "formats/tensorflow/tensorflow.h"
#include "io/deferred.h"
#include "io/source.h"
#include "io/unreadable.h"
#include "model/payload.h"
#include "model/strings.h"
#include "transforms/assembly.h"
#include "transforms/concatenate.h"
#include "transforms/elements.h"

namespace tenfold::formats::tensorflow {
namespace {

constexpr std::string_view value_suffix = "/.ATTRIBUTES/VARIABLE_VALUE";

/// Strings are stored as their lengths in varints, a checksum of those, and then their bytes. The
/// entry's checksum takes the lengths as numbers of a fixed width instead.
SourcePtr read_strings(const SourcePtr& stored, const BundleEntry& entry, const InputFile& file) {
  const std::uint64_t count = element_count(entry.shape);
  if (count > stored->size()) reject("it has more strings than bytes");
  const Buffer head = file.read_header(*stored, 0, std::min(stored->size(), 10 * count + 4));
  Cursor lengths(head.bytes(), "a tensor of strings");
  std::vector<std::uint64_t> offsets{0};
  std::string summed;
  while (offsets.size() <= count) {
    const std::uint64_t length = lengths.varint();
    offsets.push_back(checked_add(offsets.back(), length));
    length > std::numeric_limits<std::uint32_t>::max() ? put<std::uint64_t>(summed, length)
                                                       : put<std::uint32_t>(summed, length);
  }
  summed += lengths.text(4);
  const std::uint64_t start = head.size() - lengths.rest().size();
  const std::uint64_t size = offsets.back();
  if (size != stored->size() - start) reject("its strings' lengths do not add up to its size");
  const SourcePtr checked =
      codecs::with_crc32c(transforms::concatenate({make_source(Buffer::copy_of(bytes_of(summed))),
                                                   io::subrange(stored, start, size)}),
                          unmasked(entry.masked_crc));
  return std::make_shared<JoinedStrings>(io::skip_header(checked, summed.size(), size),
                                         make_source(Buffer(std::move(offsets))), true);
}

class BundleReader {
 public:
  explicit BundleReader(const InputFile& index) : index_(index), entries_(read_table(index)) {
    if (!entries_.contains("")) reject("it is a LevelDB table, but no checkpoint's index");
    header_ = parse_header(entries_.at(""));
  }

  Archive read() {
    Archive archive;
    for (const std::string& key : entries_ | std::views::keys) {
      if (key.empty() || key[0] == '\0') continue;  // The header, and slices.
      const bool is_variable = key.ends_with(value_suffix);
      const std::string name = key.substr(0, key.size() - (is_variable ? value_suffix.size() : 0));
      const BundleEntry entry = in_tensor(name, [&] { return parse_entry(entries_.at(key)); });
      if (!is_variable && entry.dtype() == DType::string &&
          (key == "_CHECKPOINTABLE_OBJECT_GRAPH" ||
           key.ends_with("/.ATTRIBUTES/OBJECT_CONFIG_JSON"))) {
        Payload::edit(archive).description = "TensorFlow's graph of objects";
      } else {
        index_.add(archive, name, in_tensor(name, [&] {
                     return entry.slices.empty() ? read_tensor(entry) : join_slices(key, entry);
                   }));
      }
    }
    return archive;
  }

 private:
  SourcePtr stored_bytes(const BundleEntry& entry) {
    if (entry.shard >= header_.shards)
      reject("it is in data file {} of {}", entry.shard, header_.shards);
    io::Opener& open = shards_[entry.shard];
    if (!open) {
      const std::string name = fmt::format("{}.data-{:05}-of-{:05}", index_.name().stem().native(),
                                           entry.shard, header_.shards);
      if (!index_.folder()->holds(name)) reject("its data file {} is missing", quote(name));
      open = io::open_once([folder = index_.folder(), name] { return folder->open(name); });
    }
    const auto open_range = [open, range = entry.range] {
      const SourcePtr file = open();
      if (!fits(range.offset, range.size, file->size()))
        in_file(file->name(),
                [&] { reject_truncated(file->size(), checked_add(range.offset, range.size)); });
      return io::subrange(file, range.offset, range.size);
    };
    return io::deferred(entry.range.size, open_range, index_.folder()->access());
  }

  Tensor read_tensor(const BundleEntry& entry) {
    Part part{.dtype = entry.dtype(), .source = stored_bytes(entry)};
    if (part.dtype == DType::string) {
      part.source = read_strings(part.source, entry, index_);
    } else if (part.dtype == DType::opaque) {
      part.opaque = std::make_shared<OpaqueType>(
          OpaqueType{"tensorflow", fmt::format("DataType {}", entry.type)});
    } else {
      const std::uint64_t size = checked_mul(element_count(entry.shape), item_size(part.dtype));
      if (size != entry.range.size)
        reject("it has {} bytes, but its shape needs {}", entry.range.size, size);
      part.source = codecs::with_crc32c(part.source, unmasked(entry.masked_crc));
      if (header_.is_big_endian)
        part.source = transforms::swap_bytes(part.source, item_size(component_type(part.dtype)));
      part.source = transforms::pack(part.source, part.dtype);
    }
    return {entry.shape, std::move(part)};
  }

  Tensor join_slices(const std::string& key, const BundleEntry& whole) {
    if (!is_numeric(whole.dtype())) {
      return {whole.shape,
              Part{.dtype = DType::opaque,
                   .source = io::unreadable(element_count(whole.shape),
                                            "it is partitioned, and does not hold numbers"),
                   .opaque = std::make_shared<OpaqueType>(
                       OpaqueType{"tensorflow", "partitioned strings", 1})}};
    }
    std::vector<transforms::Piece> pieces;
    for (const std::vector<Extent>& slice : whole.slices) {
      transforms::Piece piece;
      for (const Extent& extent : slice) piece.start.push_back(extent.start);
      const auto found = entries_.find(key_of_slice(key, slice));
      if (found == entries_.end()) reject("its slice at {} is missing", to_string(piece.start));
      const Tensor stored = read_tensor(parse_entry(found->second));
      if (stored.dtype() != whole.dtype()) reject("its slices differ in type");
      piece.shape = stored.shape();
      piece.source = stored.parts()[0].source;
      if (stored.size() != 0) pieces.push_back(std::move(piece));
    }
    return transforms::join_pieces(whole.shape, whole.dtype(), std::move(pieces));
  }

  const InputFile& index_;
  std::map<std::string, std::string> entries_;
  BundleHeader header_;
  std::map<std::uint64_t, io::Opener> shards_;
};

/// The file `checkpoint` is a protobuf as text. An absolute path in it is from where the folder was
/// saved, so only its last part counts.
std::optional<std::string> index_in(const stores::Store& folder) {
  constexpr std::string_view of_saved_model = "variables/variables.index";
  if (folder.holds(of_saved_model)) return std::string(of_saved_model);
  const std::vector<std::string> names = folder.list(false);
  if (names.empty() ? !folder.holds("checkpoint")
                    : !std::ranges::binary_search(names, "checkpoint"))
    return std::nullopt;
  const SourcePtr state = folder.open("checkpoint");
  const Buffer head = io::fetch(*state, 0, std::min<std::uint64_t>(state->size(), 4096));
  std::string_view text = first_text(as_text(head.bytes()));
  constexpr std::string_view start = "model_checkpoint_path: \"";
  if (!text.starts_with(start)) return std::nullopt;
  text = text.substr(start.size(), text.find('"', start.size()) - start.size());
  const std::string index = fmt::format("{}.index", text.substr(text.find_last_of("/\\") + 1));
  return folder.holds(index) ? std::optional(index) : std::nullopt;
}

}  // namespace

bool detect(const InputFile& file) {
  // The first entry has an empty key, and then a header that starts with the count of data files.
  const std::string_view head = as_text(file.head());
  const bool starts_so = head.size() > 3 && head[0] == 0 && head[1] == 0 && head[3] == 8;
  return file.name().extension() == ".index" ? starts_so || ends_as_table(*file.source())
                                             : starts_so && ends_as_table(*file.source());
}

Archive read(const InputFile& file) { return BundleReader(file).read(); }

bool detect_folder(const stores::Store& folder) { return index_in(folder).has_value(); }

Archive read_folder(const ReadContext& context) {
  const stores::StoredFile index =
      context.folder()->open_in_folder(index_in(*context.folder()).value_or(""));
  Archive archive =
      in_file(index.source->name(), [&] { return read(InputFile(index, context.options())); });
  add_version(archive, index.source->version());
  return archive;
}

}  // namespace tenfold::formats::tensorflow
