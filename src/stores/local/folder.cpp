#include "stores/local/folder.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "stores/local/names.h"
#include "stores/local/publication.h"
#include "stores/local/whole_folder.h"

namespace tenfold::stores {
namespace {

namespace fs = std::filesystem;

/// Whether it is a link to a folder that it lies in, by the path that led to it.
bool leads_upwards(const fs::directory_entry& entry) {
  std::error_code broken;
  if (!entry.is_symlink(broken) || !entry.is_directory(broken)) return false;
  for (fs::path above = entry.path(); above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(above, entry.path(), broken)) return true;
  }
  return false;
}

class LocalFolder final : public WritableStore {
 public:
  /// A set's root is replaced before any other of its files. So while `root_stands`, the files that
  /// it names are its own.
  LocalFolder(fs::path path, std::function<bool()> root_stands)
      : path_(std::move(path)),
        absolute_(fs::absolute(path_.empty() ? "." : path_)),
        root_stands_(std::move(root_stands)) {}

  static StorePtr beside(const io::File& root) {
    const fs::path& path = root.absolute_path();
    const auto folder = std::make_shared<LocalFolder>(path.parent_path(), root.is_unchanged());
    if (std::error_code gone; fs::is_symlink(path, gone))
      folder->behind_link_ = fs::canonical(path, gone).parent_path();
    return folder;
  }

  std::vector<std::string> list(bool recursive) const override {
    std::vector<std::string> names;
    std::error_code status;
    for (fs::recursive_directory_iterator
             entry(absolute_, fs::directory_options::follow_directory_symlink, status),
         end;
         !status && entry != end; entry.increment(status)) {
      // Hidden folders are tools' own, such as git's.
      if (!recursive || entry->path().filename().native().starts_with('.') || leads_upwards(*entry))
        entry.disable_recursion_pending();
      if (std::error_code broken; entry->is_regular_file(broken))
        names.push_back(entry->path().lexically_relative(absolute_));
    }
    if (status)
      throw Error(ErrorKind::io, "cannot list it: " + status.message()).in_file(path_.native());
    std::ranges::sort(names);
    return names;
  }

  void check(const Update& update) const override {
    if (!update.folder_marks.empty()) require_same_format(update);
    for (const std::string& name : files_at_stake(update)) {
      if (!update.may_replace) fail_exists(path_ / name);
      if (!update.may_replace_read_only && os::is_read_only(absolute_ / name)) {
        throw Error(ErrorKind::file_exists, "it is read-only")
            .suggest("; pass {} to replace it", {{"replace_read_only", "true"}})
            .in_file((path_ / name).native());
      }
    }
  }

  std::vector<std::string> files_at_stake(const Update& update) const override {
    std::vector<std::string> names = update.old_files();
    if (std::error_code absent; !update.folder_marks.empty())
      return fs::is_empty(absolute_ / update.model, absent) ? std::vector<std::string>() : names;
    const std::set<std::string> old(names.begin(), names.end());
    for (const NewFile& file : update.files) {
      if (!old.contains(file.name) && holds(file.name)) names.push_back(file.name);
    }
    return names;
  }

  std::vector<std::uint64_t> commit(const Update& update, io::Job& job) const override {
    if (!update.folder_marks.empty()) return {replace_folder(path_ / update.model, update, job)};
    create_for(update);
    return publish(path_, update, job);
  }

  void commit_folder(std::span<const PlacedUpdate> updates, io::Job& job) const override {
    publish_folder(path_, updates, job);
  }

  std::unique_ptr<FileSink> scratch_file(const Update& update) const override {
    create_for(update);
    return std::make_unique<FileSink>(path_ / update.model);
  }

  bool is_known_to_hold(const std::string& name) const override { return holds(name); }

  bool is_stored_in(const ByteSource& source, const std::string& name) const override {
    std::error_code absent;
    const io::File* file = io::File::holding(source);
    // A hard link is another file here, since replacing one name leaves the other.
    return file != nullptr && fs::equivalent(file->absolute_path(), absolute_ / name, absent) &&
           fs::canonical(file->absolute_path(), absent) == fs::canonical(absolute_ / name, absent);
  }

 private:
  SourcePtr do_open(const std::string& name) const override {
    // Messages keep the path as it was given, unless the working folder has changed since.
    const bool has_moved = !path_.empty() && fs::absolute(path_) != absolute_;
    auto file = std::make_shared<io::File>(
        is_behind_link(name) ? behind_link_ / name : (has_moved ? absolute_ : path_) / name);
    if (root_stands_ && !root_stands_()) {
      throw Error(
          ErrorKind::io,
          "the model that it belongs to was replaced or moved after it was opened; open it again")
          .in_file(file->name());
    }
    return file;
  }

  bool do_holds(const std::string& name) const override {
    return os::name_exists(absolute_ / name);
  }

  StorePtr folder_of(const std::string& /*name*/, const ByteSource& file) const override {
    return beside(*io::File::holding(file));
  }

  /// If the root is a link into another folder, the files that it names may be in either. In the
  /// Hub's cache they are links beside the link. Otherwise they are usually beside the real file.
  bool is_behind_link(const std::string& name) const {
    if (behind_link_.empty() || !os::name_exists(behind_link_ / name)) return false;
    if (std::error_code unequal; os::name_exists(absolute_ / name) &&
                                 !fs::equivalent(absolute_ / name, behind_link_ / name, unequal)) {
      fail(ErrorKind::io,
           "it is a link into {}, and both folders have a different {}; open it by its real path",
           behind_link_.native(), quote(name));
    }
    return !os::name_exists(absolute_ / name);
  }

  void require_same_format(const Update& update) const {
    const fs::path old = absolute_ / update.model;
    const auto is_there = [&](const std::string& mark) { return os::name_exists(old / mark); };
    std::error_code absent;
    if (os::name_exists(old) && std::ranges::none_of(update.folder_marks, is_there) &&
        !(fs::is_directory(old, absent) && fs::is_empty(old, absent)))
      throw Error(ErrorKind::file_exists,
                  "it exists and is of another format, so it is not replaced; choose another name")
          .in_file((path_ / update.model).native());
  }

  /// Only a set gets a new folder. For one file, a missing folder is more likely a mistake.
  void create_for(const Update& update) const {
    if (!update.is_set) return;
    std::vector<fs::path> missing;
    for (fs::path path = path_; !path.empty() && !os::name_exists(path); path = path.parent_path())
      missing.push_back(path);
    std::error_code reported_when_writing;
    fs::create_directories(path_, reported_when_writing);
    if (update.is_durable) std::ranges::for_each(missing, sync_folder_of);
  }

  fs::path path_;
  fs::path absolute_;
  std::function<bool()> root_stands_;
  /// Where the root really is, if it was opened through a link.
  fs::path behind_link_;
};

}  // namespace

std::shared_ptr<const WritableStore> local_folder(const fs::path& path) {
  return std::make_shared<LocalFolder>(path, nullptr);
}

StoredFile local_file(const fs::path& path) {
  const auto file = std::make_shared<io::File>(path);
  return {file, path.filename(), LocalFolder::beside(*file)};
}

}  // namespace tenfold::stores
