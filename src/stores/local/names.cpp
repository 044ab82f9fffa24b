#include "stores/local/names.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "core/fail.h"
#include "io/job.h"

namespace tenfold::stores {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

bool name_exists(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

bool is_read_only(const fs::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & 0222) == 0 || (::access(path.c_str(), W_OK) != 0 && errno == EACCES));
}

void remove_file(const fs::path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) io::fail_system("remove it", path);
}

FolderLock::FolderLock(const fs::path& file)
    : folder_(::open(folder_of(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  using namespace std::chrono_literals;
  const auto end = std::chrono::steady_clock::now() + 60s;
  while (::flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > end)
      throw Error(ErrorKind::io, "another process has held a lock on its folder for a minute")
          .in_file(file.native());
    std::this_thread::sleep_for(5ms);
    io::Job::poll();
  }
}

// Closing is not enough: a child that was forked meanwhile has the descriptor too.
FolderLock::~FolderLock() { ::flock(folder_.get(), LOCK_UN); }

void sync_folder_of(const fs::path& file) {
  const io::Descriptor folder(::open(folder_of(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems have nothing to sync in a folder, and say so with EINVAL.
  if (folder && ::fsync(folder.get()) != 0 && errno != EINVAL)
    io::fail_system("sync its folder", file);
}

}  // namespace tenfold::stores
