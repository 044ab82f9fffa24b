// The manifest lists versions, each with the root of a B+tree. Nodes and large values are ranges of
// data files, and small values lie in the leaves. A record stores its entries column by column, and
// each key or path as what it adds to the start of the one before.
#include "stores/ocdbt.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "codecs/compression/zstd.h"
#include "codecs/digest.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "core/fork.h"
#include "io/job.h"
#include "io/source.h"

namespace tenfold::stores {
namespace {

using Column = std::vector<std::uint64_t>;

struct DataFile {
  std::string path;
  /// The start of the path, which the paths in this file's nodes are relative to.
  std::size_t base_size;
};

/// A range of a data file. A value that lay in its leaf has its bytes instead.
struct Reference {
  std::shared_ptr<const DataFile> file{};
  ByteRange range{};
  Buffer bytes{};
};

using DataFiles = std::vector<std::shared_ptr<const DataFile>>;

Column read_column(Cursor& record, std::uint64_t count) {
  Column numbers;
  while (numbers.size() < count) numbers.push_back(record.varint());
  return numbers;
}

const std::shared_ptr<const DataFile>& file_at(const DataFiles& files, std::uint64_t number) {
  if (number >= files.size()) reject("it refers to data file {} of {}", number, files.size());
  return files[number];
}

class Database final : public Store, public std::enable_shared_from_this<Database> {
 public:
  Database(StorePtr folder, std::uint64_t max_header_bytes)
      : folder_(std::move(folder)), bytes_left_(max_header_bytes) {
    const SourcePtr manifest = folder_->open(ocdbt_manifest);
    name_ = manifest->name();
    in_file(name_, [&] { read_manifest(manifest); });
  }

  std::vector<std::string> list(bool recursive) const override {
    const auto keys = values_ | std::views::keys;
    return names_under({keys.begin(), keys.end()}, "", recursive);
  }
  ByteSource::Access access() const override { return folder_->access(); }

 private:
  SourcePtr do_open(const std::string& name) const override {
    const auto found = values_.find(name);
    if (found == values_.end())
      throw make_error(ErrorKind::file_not_found, "it has no key {}", quote(name)).in_file(name_);
    const Reference& value = found->second;
    return value.file ? open_range(value) : io::as_file(make_source(value.bytes), name_, "");
  }
  bool do_holds(const std::string& name) const override { return values_.contains(name); }
  StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return subfolder(shared_from_this(), name.substr(0, name.rfind('/') + 1));
  }

  SourcePtr open_range(const Reference& reference) const {
    const SourcePtr file = open_data(reference.file->path);
    const auto [offset, size] = reference.range;
    if (!fits(offset, size, file->size()))
      in_file(file->name(), [&] { reject_truncated(file->size(), checked_add(offset, size)); });
    return io::subrange(file, offset, size);
  }

  /// A data file that is gone is damage. To a reader, `file_not_found` would mean an absent key.
  SourcePtr open_data(const std::string& path) const try {
    if (const std::scoped_lock lock(mutex_); opened_.contains(path)) return opened_.at(path);
    SourcePtr file = folder_->open(path);
    const std::scoped_lock lock(mutex_);
    return opened_.emplace(path, std::move(file)).first->second;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::file_not_found) throw;
    throw make_error(ErrorKind::invalid_file, "its data file {} is missing", quote(path))
        .in_file(name_);
  }

  void spend(std::uint64_t bytes) {
    if (bytes > bytes_left_) fail(ErrorKind::limit, "its tree takes more bytes than a header may");
    bytes_left_ -= bytes;
  }

  /// Checks the frame of a manifest or a node, and returns what is inside.
  Buffer read_record(const SourcePtr& stored, std::string_view magic, std::string_view what) {
    spend(stored->size());
    const Buffer bytes = io::fetch(*stored, 0, stored->size());
    Cursor frame(codecs::without_crc32c(bytes.bytes(), what), what);
    if (frame.text(magic.size()) != magic || frame.read<std::uint64_t>() != bytes.size())
      reject("{} does not start as OCDBT's do", what);
    const std::uint64_t version = frame.varint();
    const std::uint64_t compression = frame.varint();
    if (version != 0 || compression > 1)
      fail(ErrorKind::unsupported, "OCDBT version {} with compression {} is unknown", version,
           compression);
    Buffer body = Buffer::copy_of(frame.rest());
    if (compression == 0) return body;
    const SourcePtr packed = make_source(std::move(body));
    const std::uint64_t size = codecs::zstd_size(*packed, bytes_left_);
    spend(size);
    return io::fetch(*codecs::zstd_decoded(packed, size), 0, size);
  }

  /// Reads the count of a record's entries, and spends the memory that so many take.
  std::uint64_t read_count(Cursor& record) {
    const std::uint64_t count = record.varint();
    if (count > record.rest().size()) reject("a record has more entries than bytes");
    spend(count * 128);
    return count;
  }

  /// Reads keys or paths. If `third` is given, it gets the column that comes before their text.
  std::vector<std::string> read_names(Cursor& record, std::uint64_t count, Column* third) {
    if (count == 0) return {};
    Column shared = read_column(record, count - 1);
    shared.insert(shared.begin(), 0);
    const Column added = read_column(record, count);
    if (third != nullptr) *third = read_column(record, count);
    std::vector<std::string> names;
    std::string name;
    for (std::size_t i = 0; i < count; ++i) {
      if (shared[i] > name.size()) reject("a key shares more with the one before than that has");
      name.resize(shared[i]);
      name += record.text(added[i]);
      spend(name.size());
      names.push_back(name);
    }
    return names;
  }

  DataFiles read_files(Cursor& record, const std::string& base) {
    Column base_sizes;
    DataFiles files;
    for (const std::string& path : read_names(record, read_count(record), &base_sizes)) {
      const std::uint64_t base_size = base_sizes[files.size()];
      if (base_size > path.size()) reject("a data file's base is longer than its path");
      spend(base.size());
      files.push_back(std::make_shared<DataFile>(DataFile{base + path, base.size() + base_size}));
    }
    return files;
  }

  void read_manifest(const SourcePtr& stored) {
    const Buffer body = read_record(stored, "\x0c\xdb\x3a\x2a", "the manifest");
    Cursor record(body.bytes(), "the manifest");
    record.take(16);  // The database's id.
    if (record.varint() != 0)
      fail(ErrorKind::unsupported, "OCDBT with numbered manifests is not supported");
    read_column(record, 2);                    // The limits on inline values and on nodes.
    record.take(1);                            // The arity of the tree of older versions.
    if (record.varint() != 0) record.take(4);  // The level of compression.
    const DataFiles files = read_files(record, "");

    const std::uint64_t count = read_count(record);
    if (count == 0) reject("the manifest lists no version");
    const auto of_latest = [&] { return read_column(record, count).back(); };
    of_latest();  // Its number.
    const auto height = static_cast<unsigned>(record.take(count).back());
    const std::uint64_t file = of_latest();
    const ByteRange range{of_latest(), of_latest()};
    if (const std::uint64_t keys = of_latest(); keys != 0)
      read_node({file_at(files, file), range}, height, "");
  }

  /// `prefix` is the start of all the node's keys, which it leaves out.
  void read_node(const Reference& place, unsigned height, const std::string& prefix) {
    io::Job::poll();
    const SourcePtr stored = open_range(place);
    in_file(stored->name(), [&] {
      const Buffer body = read_record(stored, "\x0c\xdb\x20\xde", "a node");
      Cursor record(body.bytes(), "a node");
      if (record.read<std::uint8_t>() != height) reject("a node is at the wrong height");
      const DataFiles files = read_files(record, place.file->path.substr(0, place.file->base_size));
      height == 0 ? read_leaf(record, files, prefix) : read_children(record, files, height, prefix);
    });
  }

  void read_children(Cursor& record, const DataFiles& files, unsigned height,
                     const std::string& prefix) {
    const std::uint64_t count = read_count(record);
    Column common;
    const std::vector<std::string> keys = read_names(record, count, &common);
    const Column numbers = read_column(record, count);
    const Column offsets = read_column(record, count);
    const Column sizes = read_column(record, count);
    for (std::size_t i = 0; i < count; ++i) {
      spend(prefix.size());
      read_node({file_at(files, numbers[i]), {offsets[i], sizes[i]}}, height - 1,
                prefix + keys[i].substr(0, common[i]));
    }
  }

  void read_leaf(Cursor& record, const DataFiles& files, const std::string& prefix) {
    const std::uint64_t count = read_count(record);
    const std::vector<std::string> keys = read_names(record, count, nullptr);
    const Column sizes = read_column(record, count);
    const Column kinds = read_column(record, count);
    const auto outside = count - static_cast<std::uint64_t>(std::ranges::count(kinds, 0U));
    const Column numbers = read_column(record, outside);
    const Column offsets = read_column(record, outside);
    for (std::size_t i = 0, next = 0; i < count; ++i) {
      spend(prefix.size());
      Reference& value = values_[prefix + keys[i]];
      if (kinds[i] == 0) {
        value = {.bytes = Buffer::copy_of(record.take(sizes[i]))};
      } else {
        value = {file_at(files, numbers[next]), {offsets[next], sizes[i]}};
        ++next;
      }
    }
  }

  StorePtr folder_;
  /// The manifest's, for messages.
  std::string name_;
  std::uint64_t bytes_left_;
  std::map<std::string, Reference> values_;
  mutable ForkSafeMutex mutex_{[this] { abandon(opened_); }};
  mutable std::map<std::string, SourcePtr> opened_;
};

}  // namespace

StorePtr open_ocdbt(StorePtr folder, std::uint64_t max_header_bytes) {
  return std::make_shared<Database>(std::move(folder), max_header_bytes);
}

}  // namespace tenfold::stores
