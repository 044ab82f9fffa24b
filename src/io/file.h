#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "core/fork.h"
#include "io/column_cache.h"
#include "io/memory.h"
#include "io/source.h"
#include "os/files.h"
#include "os/mappings.h"

namespace tenfold::io {

/// A regular file. Reads are system calls, so they neither grow the resident set nor crash if the
/// file shrinks; only `view` and `map_private` map it.
///
/// If another program rewrites it in place, its header no longer describes it. So reads and new
/// views fail once its size or modification time has changed.
///
/// It holds its descriptor, and so outlives being renamed or replaced, unless descriptors are
/// scarce. Then it opens the path again for each use, and fails if another file is there.
class File final : public ByteSource, public std::enable_shared_from_this<File> {
 public:
  explicit File(const std::filesystem::path& path);
  /// Takes over an open file. `name` is for messages.
  File(os::Descriptor descriptor, std::filesystem::path name);

  /// The file whose bytes `source` is, untransformed; null if there is none.
  static const File* holding(const ByteSource& source) { return holding(source.identity()); }
  static const File* holding(const Identity& identity);

  std::uint64_t size() const override { return status_.size; }
  std::optional<Buffer> view() const override;
  std::string name() const override { return name_.native(); }
  std::string version() const override;
  /// Returns a function that says whether the path still leads to this file, unmodified. That
  /// function does not keep the file open.
  std::function<bool()> is_unchanged() const;
  /// Its path as it was when it was opened, whatever the working folder is now.
  const std::filesystem::path& absolute_path() const { return absolute_; }

  /// A new copy-on-write mapping of a range that is not empty; nothing if it cannot be mapped.
  std::optional<Block> map_private(std::uint64_t offset, std::uint64_t size) const;

  /// Whether the page cache has the page at this offset, as far as can be told.
  bool is_cached(std::uint64_t offset) const;

  /// While one lives, this thread's long reads go past the page cache where the file system allows.
  /// That is quicker for bytes that are not cached and are wanted only once.
  struct DirectReads {
    explicit DirectReads(bool wanted);
    DirectReads(const DirectReads&) = delete;
    DirectReads& operator=(const DirectReads&) = delete;
    ~DirectReads();
  };

  /// Checking for a rewrite costs as much as a small read. While one of these lives, this thread
  /// checks a file once after a run of reads. Nothing that was read may be trusted until `finish`
  /// returns.
  class CheckLater {
   public:
    CheckLater();
    CheckLater(const CheckLater&) = delete;
    CheckLater& operator=(const CheckLater&) = delete;
    ~CheckLater();

    /// Throws if the file that was read last has been rewritten.
    void finish();

   private:
    friend class File;
    CheckLater* outer_;
    std::shared_ptr<const File> unchecked_;
  };

  /// While one lives, this thread's reads within a range of the file come from one read of it all.
  class Window {
   public:
    Window(const File& file, ByteRange range);
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window();

   private:
    friend class File;
    const File& file_;
    std::uint64_t offset_;
    Block bytes_;
    const Window* outer_;
  };

  /// `ColumnCache::get` on this file's cache. Like a read, it throws if the file was rewritten.
  std::optional<Buffer> cached_band(const ColumnCache::Band& band, std::uint64_t column_offset,
                                    const std::function<Buffer()>& read) const;

  /// Starts reading the range into the page cache.
  void prefetch(std::uint64_t offset, std::uint64_t size) const;
  /// Drops the pages that lie wholly in the range. Private mappings are left alone.
  void evict(std::uint64_t offset, std::uint64_t size) const;

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override;
  /// Throws if the file has been rewritten. `check_after_read` may leave that to a `CheckLater`.
  void check_not_rewritten() const;
  void check_after_read() const;
  /// The held descriptor, or one newly opened into `spare`.
  const os::Descriptor& descriptor(os::Descriptor& spare) const;
  std::optional<Block> map(std::uint64_t offset, std::uint64_t size, os::Mapping kind) const;

  std::filesystem::path name_;
  std::filesystem::path absolute_;
  os::Descriptor held_;
  os::Status status_;
  mutable ForkSafeMutex mutex_;
  mutable std::optional<Block> mapping_;
  mutable ColumnCache columns_;
};

}  // namespace tenfold::io
