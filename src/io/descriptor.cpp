#include "io/descriptor.h"

#include <sys/resource.h>

#include <cerrno>
#include <system_error>

#include "core/fail.h"

namespace tenfold::io {

void fail_system(std::string_view action, const std::filesystem::path& path) {
  const int code = errno;
  const auto kind = code == ENOENT ? ErrorKind::file_not_found : ErrorKind::io;
  throw Error(kind, fmt::format("cannot {}: {}", action, std::generic_category().message(code)))
      .in_file(path.native());
}

bool may_hold(const Descriptor& descriptor) {
  // The system hands out the lowest free number, so a high one means that many are open.
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
         static_cast<rlim_t>(descriptor.get()) < limit.rlim_cur / 2;
}

}  // namespace tenfold::io
