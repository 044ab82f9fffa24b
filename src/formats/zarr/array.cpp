// Where an array is sharded and nothing else is done to its shards, the grid is made of the small
// chunks inside them. A read then takes only those that it needs out of a shard's file.
#include "formats/zarr/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "core/checked.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/shape.h"
#include "formats/zarr/decode.h"
#include "io/deferred.h"
#include "io/repeated.h"
#include "model/fixed_strings.h"
#include "transforms/elements.h"

namespace tenfold::formats::zarr {
namespace {

/// A file of a chunk or a shard. It is opened by the first thread that needs it.
struct ChunkFile {
  ForkSafeMutex mutex;
  bool was_opened = false;
  /// Null if there is no such file.
  SourcePtr bytes;
  std::optional<Shard> shard;
};

}  // namespace

/// Keeps the last few files that will be read again, so that each is not opened for every read.
struct ArrayReader::Shared {
  using Key = io::ChunkCache::Key;

  std::shared_ptr<ChunkFile> file(const Key& key) {
    constexpr std::size_t most_files = 64;
    const std::scoped_lock lock(mutex);
    const auto known = std::ranges::find(recent, key, &decltype(recent)::value_type::first);
    if (known != recent.end()) {
      recent.splice(recent.begin(), recent, known);
    } else {
      recent.emplace_front(key, std::make_shared<ChunkFile>());
    }
    if (recent.size() > most_files) recent.pop_back();
    return recent.front().second;
  }

  std::shared_ptr<io::ChunkCache> cache = std::make_shared<io::ChunkCache>();
  std::list<std::pair<Key, std::shared_ptr<ChunkFile>>> recent;
  ForkSafeMutex mutex{[this] { abandon(recent); }};
};

namespace {

using transforms::ChunkReads;

class StoredChunks final : public transforms::Chunks {
 public:
  StoredChunks(stores::StorePtr folder, ArrayMetadata metadata,
               std::shared_ptr<ArrayReader::Shared> shared)
      : folder_(std::move(folder)),
        array_(std::move(metadata)),
        shared_(std::move(shared)),
        owner_(shared_->cache->new_owner()),
        sharding_(array_.codecs.order.empty() && array_.codecs.steps.empty()
                      ? array_.codecs.sharding.get()
                      : nullptr),
        type_{sharding_ != nullptr ? sharding_->chunks : array_.codecs,
              sharding_ != nullptr ? sharding_->chunk_shape : array_.chunk_shape, array_.type,
              array_.fill} {}

  const ArrayMetadata& array() const { return array_; }
  const ChunkType& type() const { return type_; }

  SourcePtr open(std::uint64_t number) const override {
    if (type_.reads() != ChunkReads::forwards) return open_anew(number);
    // A stream goes on from where the last read left it.
    if (const std::scoped_lock lock(mutex_); streams_.contains(number)) return streams_.at(number);
    SourcePtr stream = open_anew(number);
    const std::scoped_lock lock(mutex_);
    return streams_.emplace(number, std::move(stream)).first->second;
  }

  std::string name() const override { return {}; }
  /// Every read checks the chunks that it touches, so `check` has nothing to add.
  bool has_checksum() const override { return array_.codecs.has_checksum(); }

 private:
  SourcePtr open_anew(std::uint64_t number) const {
    // The file's place in the grid of files, its number there, and the chunk's number within it.
    Shape place(array_.shape.size());
    std::uint64_t file_number = 0;
    std::uint64_t in_file_number = 0;
    for (std::size_t i = place.size(), files = 1, inner = 1; i-- > 0;) {
      const std::uint64_t count = ceil_div(array_.shape[i], type_.shape[i]);
      const std::uint64_t per_file = array_.chunk_shape[i] / type_.shape[i];
      place[i] = number % count / per_file;
      file_number += place[i] * files;
      in_file_number += number % count % per_file * inner;
      files *= ceil_div(count, per_file);
      inner *= per_file;
      number /= count;
    }
    const auto file = open_file(place, file_number);
    if (!file->bytes) return nullptr;
    return in_file(file->bytes->name(), [&] {
      SourcePtr stored = file->shard ? file->shard->chunk(in_file_number) : file->bytes;
      return stored ? decode_chunk(std::move(stored), type_) : nullptr;
    });
  }

  std::shared_ptr<const ChunkFile> open_file(const Shape& place, std::uint64_t number) const {
    const bool is_read_again = sharding_ != nullptr || type_.reads() == ChunkReads::anywhere;
    auto file = is_read_again ? shared_->file({owner_, number}) : std::make_shared<ChunkFile>();
    const std::scoped_lock lock(file->mutex);
    if (file->was_opened) return file;
    try {
      file->bytes = folder_->open(key_of(place));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::file_not_found) throw;
    }
    if (file->bytes && sharding_ != nullptr)
      in_file(file->bytes->name(),
              [&] { file->shard.emplace(file->bytes, *sharding_, array_.chunk_shape); });
    file->was_opened = true;
    return file;
  }

  std::string key_of(const Shape& place) const {
    if (place.empty()) return array_.key_prefix.empty() ? "0" : array_.key_prefix;
    return fmt::format("{}{}{}", array_.key_prefix,
                       array_.key_prefix.empty() ? "" : array_.key_separator,
                       fmt::join(place, array_.key_separator));
  }

  stores::StorePtr folder_;
  ArrayMetadata array_;
  std::shared_ptr<ArrayReader::Shared> shared_;
  std::uint64_t owner_;
  /// Null unless the grid is made of the chunks inside the shards.
  const Sharding* sharding_;
  ChunkType type_;
  mutable ForkSafeMutex mutex_{[this] { abandon(streams_); }};
  mutable std::map<std::uint64_t, SourcePtr> streams_;
};

SourcePtr elements_of(const std::shared_ptr<const StoredChunks>& chunks,
                      std::shared_ptr<io::ChunkCache> cache) {
  const ArrayMetadata& array = chunks->array();
  const ChunkType& type = chunks->type();
  const std::uint64_t size = element_count(array.shape) * array.type.size;
  const SourcePtr fill = io::repeated(array.fill, size);
  if (size == 0) return make_source({});
  // An array that is one plain chunk can be mapped.
  if (type.shape == array.shape && type.reads() == ChunkReads::anywhere) {
    return io::deferred(size, [chunks, fill] {
      const SourcePtr chunk = chunks->open(0);
      return chunk ? chunk : fill;
    });
  }
  return transforms::join_chunks({.shape = with_an_axis(array.shape),
                                  .chunk_shape = with_an_axis(type.shape),
                                  .item_size = array.type.size,
                                  .reads = type.reads(),
                                  .chunks = chunks,
                                  .fill = fill,
                                  .cache = std::move(cache)});
}

}  // namespace

ArrayReader::ArrayReader() : shared_(std::make_shared<Shared>()) {}

Tensor ArrayReader::read(stores::StorePtr folder, ArrayMetadata metadata,
                         Attributes attributes) const {
  const auto chunks =
      std::make_shared<const StoredChunks>(std::move(folder), std::move(metadata), shared_);
  const Shape& shape = chunks->array().shape;
  const ElementType& type = chunks->array().type;
  Part part{.dtype = type.dtype, .source = elements_of(chunks, shared_->cache)};
  if (type.dtype == DType::string) {
    part.source = std::make_shared<FixedStrings>(part.source, element_count(shape), type.size,
                                                 type.is_binary);
  } else if (type.dtype == DType::opaque) {
    part.opaque =
        std::make_shared<OpaqueType>(OpaqueType{"npy", fmt::format("'{}'", type.descr), type.size});
  } else {
    part.source = transforms::pack(part.source, type.dtype);
  }
  return {shape, std::move(part), std::move(attributes)};
}

}  // namespace tenfold::formats::zarr
