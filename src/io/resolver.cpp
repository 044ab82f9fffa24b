#include "io/resolver.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"

namespace tenfold::io {

void Resolver::check_name(std::string_view name) {
  const std::filesystem::path relative(name);
  if (name.empty() || name.find('\0') != std::string_view::npos || relative.is_absolute() ||
      std::ranges::count(relative, "..") != 0) {
    reject("it names the file {}, which is not a path inside its own folder", quote(name));
  }
}

SourcePtr Resolver::open(std::string_view name) const {
  check_name(name);
  if (!folder_) {
    fail(ErrorKind::unsupported, "it needs the file {} beside it; open it by its path",
         quote(name));
  }
  return std::make_shared<File>(*folder_ / name);
}

std::vector<std::string> Resolver::list(bool recursive) const {
  std::vector<std::string> names;
  if (!folder_) return names;
  std::error_code status;
  for (std::filesystem::recursive_directory_iterator entry(*folder_, status), end;
       !status && entry != end; entry.increment(status)) {
    if (!recursive) entry.disable_recursion_pending();
    if (std::error_code broken; entry->is_regular_file(broken))
      names.push_back(entry->path().lexically_relative(*folder_));
  }
  if (status)
    throw Error(ErrorKind::io, "cannot list it: " + status.message()).in_file(folder_->native());
  std::ranges::sort(names);
  return names;
}

}  // namespace tenfold::io
