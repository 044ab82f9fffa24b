/// Saving into a store. A model may be several files, and they appear together or not at all.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/job.h"
#include "io/sink.h"
#include "stores/local/file_sink.h"
#include "stores/store.h"

namespace tenfold::stores {

struct NewFile {
  std::string name;
  /// Unknown if it depends on compression. `work` is then an estimate.
  std::optional<std::uint64_t> size;
  /// The bytes that `write` will stream.
  std::uint64_t work;
  /// The root is told what the other files are called, and may be written again under other names.
  std::function<void(io::Sink&, io::Job&, std::span<const std::string> others)> write;
};

/// One model's files, to take the place of whatever model has its name.
struct Update {
  /// The name of the model as one file.
  std::string model;
  /// The last is the root, which readers open first. Empty until the save has been planned.
  std::vector<NewFile> files{};
  /// Whether the root lists the other files. If not, readers find them by their names.
  bool root_lists_others = true;
  /// Finds out whether the files may be written at the same time.
  std::function<bool()> may_write_side_by_side = [] { return false; };
  /// Whether the target is a folder or a set of files, even if one file turns out to be enough.
  bool is_set = false;
  /// For a set, the other names that an older model there could open by.
  std::vector<std::string> other_roots{};
  /// Looks for the files of the model that is there now. The one that it opens by is first.
  std::function<std::vector<std::string>()> old_files{};
  /// Whether the older model may have had files beside its root, though the target is no set.
  bool may_have_had_sidecars = false;

  /// If there are any, `model` is a folder that is replaced as a whole, and `files` are named from
  /// it. An older folder is replaced only if it holds one of these, and so is of the same format.
  std::vector<std::string> folder_marks{};

  bool may_replace = false;
  bool may_replace_read_only = false;
  /// Whether the new model is the old one and more, so that no old file goes.
  bool appends = false;
  /// For appending, once it is planned: the old root as it was read. It must still be in place.
  SourcePtr appended_to{};
  /// Whether the new model refers to another's file in the store.
  bool has_base = false;
  /// Whether it is the last of a folder's updates, by which the folder's other files count.
  bool completes_folder = false;
  /// Whether the files must be on the disk when `commit` returns.
  bool is_durable = false;
};

/// Calls `write(i, job)` for each of the update's first `count` files, side by side if it allows.
inline void for_each_file(const Update& update, std::size_t count, io::Job& job,
                          const std::function<void(std::size_t, io::Job&)>& write) {
  std::vector<std::uint64_t> work(count);
  for (std::size_t i = 0; i < count; ++i) work[i] = update.files[i].work;
  if (count > 1 && update.may_write_side_by_side()) return job.side_by_side(work, write);
  for (std::size_t i = 0; i < count; ++i) write(i, job);
}

/// An update of the store's own folder, or of one below it such as "unet/".
struct PlacedUpdate {
  std::string folder;
  const Update* update;
};

class WritableStore : public Store {
 public:
  /// Throws if the update would be refused, as when a file is in its way. It changes nothing.
  virtual void check(const Update& update) const = 0;
  /// Creates every file out of sight, makes them appear with the root last, and removes what is
  /// left of the old model. Returns their sizes or, for a folder that is replaced as a whole, their
  /// sum.
  virtual std::vector<std::uint64_t> commit(const Update& update, io::Job& job) const = 0;

  /// The same for several updates, none of which appears before all are written. They then appear
  /// in order or, in a new local folder, at once.
  virtual void commit_folder(std::span<const PlacedUpdate> updates, io::Job& job) const = 0;

  /// A nameless local file, for values that wait for the update.
  virtual std::unique_ptr<FileSink> scratch_file(const Update& update) const = 0;

  // The rest are for looking around a target. A store knows nothing where asking would cost a
  // request.

  /// The files that the update would replace or remove.
  virtual std::vector<std::string> files_at_stake(const Update& /*update*/) const { return {}; }
  /// As `holds`.
  virtual bool is_known_to_hold(const std::string& /*name*/) const { return false; }
  /// Whether `source` is bytes of the file with this name.
  virtual bool is_stored_in(const ByteSource& /*source*/, const std::string& /*name*/) const {
    return false;
  }
};

}  // namespace tenfold::stores
