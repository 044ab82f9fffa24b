#include "stores/local/whole_folder.h"

#include <cerrno>
#include <set>

#include "core/fail.h"
#include "os/platform.h"
#include "stores/local/leftovers.h"
#include "stores/local/names.h"

namespace tenfold::stores {

namespace fs = std::filesystem;

HiddenFolder::HiddenFolder(const fs::path& target) : target_(target), path_(hidden_name(target)) {
  std::error_code reported_below;
  fs::create_directories(folder_of(target), reported_below);
  remove_leftovers(target, false);
  if (!os::create_folder(path_)) fail_system("create it", target_.native());
  lock_ = os::open_folder(path_);
  mark_in_use(lock_);
}

HiddenFolder::~HiddenFolder() {
  std::error_code gone;
  fs::remove_all(path_, gone);
}

void HiddenFolder::publish() const {
  if (os::rename(path_, target_)) return;
  if (errno == ENOTEMPTY || errno == EEXIST) fail_exists(target_);
  fail_system("create it", target_.native());
}

void HiddenFolder::replace() const {
  if (os::swap_names(path_, target_)) return;
  // Some file systems cannot swap. A kill between these steps leaves the old folder beside its
  // place.
  const fs::path aside = interim_name(target_, path_);
  if (!os::rename(target_, aside)) fail_system("replace it", target_.native());
  publish();
  os::rename(aside, path_);
}

std::uint64_t replace_folder(const fs::path& folder, const Update& update, io::Job& job) {
  std::error_code reported_when_writing;
  const fs::path target =
      fs::is_symlink(folder, reported_when_writing) ? fs::canonical(folder) : folder;
  const bool replaces = update.may_replace && os::name_exists(target);
  const bool sync = update.is_durable || replaces;
  const HiddenFolder hidden(target);
  std::set<fs::path> folders;
  for (const NewFile& file : update.files)
    folders.insert((hidden.path() / file.name).parent_path());
  for (const fs::path& each : folders) fs::create_directories(each, reported_when_writing);
  std::atomic<std::uint64_t> size = 0;
  for_each_file(update, update.files.size(), job, [&](std::size_t i, io::Job& part) {
    const NewFile& file = update.files[i];
    FileSink sink(hidden.path() / file.name);
    if (sync) sink.write_behind();
    if (file.size) sink.reserve(*file.size);
    file.write(sink, part, {});
    size += sink.position();
    sink.finish(sync);
    sink.publish(false);
  });
  job.report();
  for (const fs::path& each : sync ? folders : std::set<fs::path>()) sync_folder_of(each / "");
  replaces ? hidden.replace() : hidden.publish();
  if (sync) sync_folder_of(target);
  return size;
}

}  // namespace tenfold::stores
