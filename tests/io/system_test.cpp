// What Linux does for other users, in containers, and beside file servers.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>

#include "fixtures.h"
#include "io/file.h"
#include "os/cpus.h"

namespace tenfold::test {
namespace {

unsigned quota_with(const std::map<std::string, std::string>& files) {
  const Folder root;
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    write_file(root / name, text);
  }
  return os::cpu_quota(root.path());
}

TEST(CpuQuota, IsTheLeastOfTheNestedGroups) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/jobs/a:1/step\n"},
                        {"sys/fs/cgroup/jobs/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/jobs/a:1/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/jobs/a:1/step/cpu.max", "max 100000\n"}}),
            3);
}

TEST(CpuQuota, IsFoundInAContainerOfVersion1) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/ab\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"}}),
            4);
}

TEST(CpuQuota, IsZeroWithoutALimit) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "1:cpu:/\n0::/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"}}),
            0);
}

TEST(LinuxFile, IsKnownToBeColdByAUserWhoMayNotWriteIt) {
  constexpr std::size_t size = 4 << 20;
  const Folder folder;
  write_file(folder / "f", std::string(size, 'x'));
  ::fsync(os::Descriptor(::open((folder / "f").c_str(), O_RDONLY)).get());
  const io::File file(folder / "f");
  EXPECT_TRUE(file.is_cached(size / 2));
  file.evict(0, size);
  if (::getuid() != 0 || file.is_cached(size / 2))
    GTEST_SKIP() << "it takes root to become another user, and a folder on a disk";
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::setuid(65534) == 0 && !file.is_cached(size / 2) ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(LinuxFile, OpensOnceALeaseOnItIsGivenUp) {
  const Folder folder;
  write_file(folder / "f", "abc");
  const os::Descriptor holder(::open((folder / "f").c_str(), O_RDWR));
  ::fcntl(holder.get(), F_SETSIG,
          SIGURG);  // The holder is told by a signal, and this one is ignored.
  ASSERT_EQ(::fcntl(holder.get(), F_SETLEASE, F_WRLCK), 0);
  const std::jthread giving_up([&] {
    while (::fcntl(holder.get(), F_GETLEASE) == F_WRLCK) std::this_thread::yield();
    ::fcntl(holder.get(), F_SETLEASE, F_UNLCK);
  });
  EXPECT_EQ(read_range(io::File(folder / "f"), 0, 3), "abc");
}

}  // namespace
}  // namespace tenfold::test
