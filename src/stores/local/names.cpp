#include "stores/local/names.h"

#include <cerrno>
#include <thread>

#include "core/fail.h"
#include "io/job.h"

namespace tenfold::stores {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

void remove_file(const fs::path& path) {
  if (!os::remove_file(path) && errno != ENOENT) fail_system("remove it", path.native());
}

FolderLock::FolderLock(const fs::path& file) : folder_(os::open_folder(folder_of(file))) {
  using namespace std::chrono_literals;
  const auto end = std::chrono::steady_clock::now() + 60s;
  while (!os::try_lock(folder_) && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > end)
      throw Error(ErrorKind::io, "another process has held a lock on its folder for a minute")
          .in_file(file.native());
    std::this_thread::sleep_for(5ms);
    io::Job::poll();
  }
}

// Closing is not enough: a child that was forked meanwhile has the descriptor too.
FolderLock::~FolderLock() { os::unlock(folder_); }

void sync_folder_of(const fs::path& file) {
  const os::Descriptor folder(os::open_folder(folder_of(file)));
  // Some file systems have nothing to sync in a folder, and say so with EINVAL.
  if (folder && !os::sync(folder) && errno != EINVAL) fail_system("sync its folder", file.native());
}

}  // namespace tenfold::stores
