#include "io/resolver.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"

namespace tenfold::io {

SourcePtr Resolver::open(std::string_view name) const {
  const std::filesystem::path relative(name);
  if (name.empty() || name.find('\0') != std::string_view::npos || relative.is_absolute() ||
      std::ranges::count(relative, "..") != 0) {
    reject("it names the file {}, which is not a path inside its own folder", quote(name));
  }
  if (!folder_) {
    fail(ErrorKind::unsupported, "it needs the file {} beside it; open it by its path",
         quote(name));
  }
  return std::make_shared<File>(*folder_ / relative);
}

}  // namespace tenfold::io
