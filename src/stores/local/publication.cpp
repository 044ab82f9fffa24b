// Putting a model's files in place, so that a crash at any moment leaves the old model or the new.
//
// One file is simply renamed over the old one. Sidecars, such as shards, have fixed names, so they
// cannot be swapped at the same moment as the root that lists them. The root is therefore written
// twice: first to list the new sidecars under interim names, and then, once they also have their
// own names, to list those.
#include "stores/local/publication.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <deque>

#include "core/fail.h"
#include "io/file.h"
#include "stores/local/leftovers.h"
#include "stores/local/names.h"
#include "stores/local/whole_folder.h"

namespace tenfold::stores {
namespace {

class Publication {
 public:
  Publication(std::filesystem::path folder, const Update& update, io::Job& job)
      : folder_(std::move(folder)),
        model_(folder_ / update.model),
        update_(update),
        job_(job),
        old_root_(first_of(update.old_files())),
        replaces_(!old_root_.empty()),
        sync_(update.is_durable || replaces_),
        is_set_(update.is_set || update.files.size() > 1),
        root_(folder_ / root_file().name, model_, old_root_) {}

  /// Writes every file out of sight, and returns their sizes.
  std::vector<std::uint64_t> write_all() {
    // A killed save of one new, nameless file leaves nothing, so its folder need not be listed.
    if (is_set_ || replaces_ || root_.has_hidden_name()) remove_leftovers(model_, false);

    sidecars_.resize(update_.files.size() - 1);
    std::vector<std::uint64_t> sizes(sidecars_.size());
    std::vector<std::string> names(sidecars_.size());
    for_each_file(update_, sidecars_.size(), job_, [&](std::size_t i, io::Job& part) {
      const NewFile& file = update_.files[i];
      sidecars_[i] = std::make_unique<FileSink>(folder_ / file.name, model_, old_root_);
      sizes[i] = write(file, *sidecars_[i], {}, file.size, part);
      names[i] = file.name;
    });
    sizes.push_back(write(root_file(), root_, names, root_file().size, job_));
    return sizes;
  }

  /// `is_shared` is whether other writers can reach the folder.
  void finish(bool is_shared) {
    std::optional<FolderLock> lock;
    if (is_shared && (is_set_ || update_.appends)) job_.run(1, [&] { lock.emplace(model_); });
    const auto old_files = update_.old_files();
    if (!update_.may_replace && !old_files.empty()) fail_exists(folder_ / old_files[0]);
    if (update_.appends && !io::File::holding(*update_.appended_to)->is_unchanged()()) {
      throw Error(ErrorKind::io,
                  "another writer changed it meanwhile, so nothing was appended; try again")
          .in_file(model_.native());
    }
    put_in_place(root_);
    if (!update_.appends) remove_old(old_files, is_set_);
  }

 private:
  std::filesystem::path first_of(const std::vector<std::string>& names) const {
    return names.empty() ? "" : folder_ / names[0];
  }

  const NewFile& root_file() const { return update_.files.back(); }

  /// Returns the size that it came to.
  std::uint64_t write(const NewFile& file, FileSink& sink, std::span<const std::string> others,
                      std::optional<std::uint64_t> expected_size, io::Job& job) const {
    if (sync_) sink.write_behind();
    if (expected_size) sink.reserve(*expected_size);
    file.write(sink, job, others);
    const std::uint64_t size = sink.position();
    sink.finish(sync_);
    job.report();
    return size;
  }

  void put_in_place(FileSink& root) {
    if (!sidecars_.empty() && update_.may_replace && os::name_exists(root.target()))
      update_.root_lists_others ? publish_interim_root() : close_old_set(root);
    for (const auto& sidecar : sidecars_) sidecar->publish(update_.may_replace);
    if (!sidecars_.empty()) sync_folder();
    root.publish(update_.may_replace);
    sync_folder();
    root.keep_interim_name(false);
    for (const auto& sidecar : sidecars_) sidecar->keep_interim_name(false);
  }

  void publish_interim_root() {
    std::vector<std::string> names;
    names.reserve(sidecars_.size());
    for (const auto& sidecar : sidecars_) names.push_back(sidecar->interim_name());
    FileSink root(folder_ / root_file().name, model_, old_root_);
    write(root_file(), root, names, std::nullopt, job_);
    sync_folder();
    root.publish(true);
    for (const auto& sidecar : sidecars_) sidecar->keep_interim_name(true);
    sync_folder();
  }

  /// Shards that are found by their names have no root to switch them. So that no mix of old and
  /// new can open, the old first shard is removed, once all the new ones have names that outlast a
  /// kill.
  void close_old_set(FileSink& first) {
    first.interim_name();
    for (const auto& sidecar : sidecars_) sidecar->interim_name();
    sync_folder();
    remove_file(first.target());
    first.keep_interim_name(true);
    for (const auto& sidecar : sidecars_) sidecar->keep_interim_name(true);
    sync_folder();
  }

  void remove_old(const std::vector<std::string>& old_files, bool is_set) const {
    for (const std::string& old : old_files) {
      if (std::ranges::count(update_.files, old, &NewFile::name) == 0) remove_file(folder_ / old);
    }
    // An old file that came back after a power cut could open in place of the new ones.
    if (is_set && !old_files.empty()) sync_folder();
    // Beside a single file there may be a set of the same name, which is another model.
    if (is_set || (replaces_ && update_.may_have_had_sidecars)) remove_leftovers(model_, true);
  }

  void sync_folder() const {
    if (sync_) sync_folder_of(model_);
  }

  std::filesystem::path folder_;
  std::filesystem::path model_;
  const Update& update_;
  io::Job& job_;
  /// What the old model opens by; empty if there is none.
  std::filesystem::path old_root_;
  bool replaces_;
  bool sync_;
  bool is_set_;
  FileSink root_;
  std::vector<std::unique_ptr<FileSink>> sidecars_;
};

void publish_together(const std::filesystem::path& folder, std::span<const PlacedUpdate> updates,
                      io::Job& job, bool is_shared) {
  std::deque<Publication> publications;
  for (const auto& [below, update] : updates) {
    std::error_code reported_when_writing;
    std::filesystem::create_directories((folder / below / update->model).parent_path(),
                                        reported_when_writing);
    publications.emplace_back(folder / below, *update, job).write_all();
  }
  for (Publication& publication : publications) publication.finish(is_shared);
}

}  // namespace

void publish_folder(const std::filesystem::path& folder, std::span<const PlacedUpdate> updates,
                    io::Job& job) {
  if (folder.empty() || os::name_exists(folder))
    return publish_together(folder, updates, job, true);
  const HiddenFolder hidden(folder);
  publish_together(hidden.path(), updates, job, false);
  hidden.publish();
  if (updates.back().update->is_durable) sync_folder_of(folder);
}

std::vector<std::uint64_t> publish(const std::filesystem::path& folder, const Update& update,
                                   io::Job& job) {
  Publication publication(folder, update, job);
  std::vector<std::uint64_t> sizes = publication.write_all();
  publication.finish(true);
  return sizes;
}

}  // namespace tenfold::stores
