#include "stores/local/leftovers.h"

#include <fmt/format.h>

#include <cstdint>
#include <random>
#include <string>

namespace tenfold::stores {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view mark = ".tenfold-";

std::string mark_of(const fs::path& model) {
  return fmt::format("{}{:08x}", mark,
                     static_cast<std::uint32_t>(std::hash<std::string>()(model.filename())));
}

}  // namespace

fs::path hidden_name(const fs::path& model) {
  return model.parent_path() /
         fmt::format("{}{:08x}.partial", mark_of(model), std::random_device()());
}

fs::path interim_name(const fs::path& target, const fs::path& hidden) {
  return target.parent_path() /
         (target.stem().native() + hidden.stem().native() + target.extension().native());
}

bool is_interim_name(std::string_view name) {
  return fs::path(name).stem().extension().native().starts_with(mark);
}

void mark_in_use(const os::Descriptor& file) { os::lock(file); }

void remove_leftovers(const fs::path& model, bool interim_too) {
  const std::string own = mark_of(model);
  std::error_code ignored;
  for (fs::directory_iterator entry(fs::absolute(model).parent_path(), ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    const bool is_hidden = name.starts_with(own) && name.ends_with(".partial");
    if (!is_hidden &&
        !(interim_too && is_interim_name(name) && name.find(own) != std::string::npos))
      continue;
    const os::Descriptor file = os::open_to_lock(entry->path(), entry->is_directory(ignored));
    if (file && os::try_lock(file)) fs::remove_all(entry->path(), ignored);
  }
}

}  // namespace tenfold::stores
