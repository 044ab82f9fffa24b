#pragma once

#include <tenfold/byte_source.h>

#include <filesystem>
#include <string>

#include "core/fork.h"
#include "io/sink.h"
#include "os/files.h"

namespace tenfold::stores {

/// A file that is written out of sight, beside its target, and appears there only on `publish`.
/// Where the file system allows, it has no name until then, so not even a kill leaves it behind.
class FileSink final : public io::Sink {
 public:
  /// A file takes the owner and the permissions of the one that it replaces, or else those of
  /// `like`, or else respects the umask. `model` names the set in the same folder that the file
  /// belongs to, if any; see `hidden_name`.
  explicit FileSink(std::filesystem::path target, const std::filesystem::path& model = {},
                    const std::filesystem::path& like = {});
  ~FileSink() override;

  void reserve(std::uint64_t size) override;

  /// For a file that will be synced: its bytes start for the disk as they are written.
  void write_behind() { writes_behind_ = true; }

  /// Ends writing. With `sync`, the bytes are on the disk when this returns.
  void finish(bool sync);
  /// Gives the finished file a second name, as in "model.tenfold-0123abcd.zt", and returns it.
  std::string interim_name();
  /// That name goes when the sink does, unless this says that a published file refers to it.
  void keep_interim_name(bool keep) { keep_hidden_ = keep; }
  /// Moves the finished file to the target in one step.
  void publish(bool overwrite);

  /// Ends writing and gives the bytes back as a source. The file never appears.
  SourcePtr read_back();

  const std::filesystem::path& target() const { return target_; }
  /// Whether it has a temporary name, as it must where files cannot be nameless.
  bool has_hidden_name() const { return !hidden_.empty(); }

 private:
  void store(std::uint64_t offset, std::span<const std::byte> bytes) override;
  bool stores_in_any_order() const override { return true; }
  void give_hidden_name();
  bool link_as(const std::filesystem::path& path) const;

  std::filesystem::path target_;
  std::filesystem::path model_;
  std::filesystem::path hidden_;
  os::Descriptor descriptor_;
  /// A forked child must not remove its parent's file.
  unsigned fork_depth_ = fork_depth();
  bool keep_hidden_ = false;
  bool writes_behind_ = false;
};

/// A target in `TMPDIR`, for a sink that is only read back.
std::filesystem::path scratch_path();

}  // namespace tenfold::stores
