#include "io/resolver.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "io/names.h"
#include "io/remote_source.h"

namespace tenfold::io {
namespace {

namespace fs = std::filesystem;

class LocalFolder final : public Folder {
 public:
  /// A set's root is replaced before any other file of it, so while it stands they are its own.
  LocalFolder(fs::path path, std::function<bool()> root_stands)
      : path_(std::move(path)), root_stands_(std::move(root_stands)) {}

  SourcePtr open(const std::string& name) const override {
    auto file = std::make_shared<File>(path_ / name);
    if (root_stands_ && !root_stands_()) {
      throw Error(
          ErrorKind::io,
          "the model that it belongs to was replaced or moved after it was opened; open it again")
          .in_file(file->name());
    }
    return file;
  }
  bool holds(const std::string& name) const override { return name_exists(path_ / name); }

  std::vector<std::string> list(bool recursive) const override {
    std::vector<std::string> names;
    std::error_code status;
    for (fs::recursive_directory_iterator entry(path_, status), end; !status && entry != end;
         entry.increment(status)) {
      if (!recursive) entry.disable_recursion_pending();
      if (std::error_code broken; entry->is_regular_file(broken))
        names.push_back(entry->path().lexically_relative(path_));
    }
    if (status)
      throw Error(ErrorKind::io, "cannot list it: " + status.message()).in_file(path_.native());
    std::ranges::sort(names);
    return names;
  }

 private:
  fs::path path_;
  std::function<bool()> root_stands_;
};

}  // namespace

Resolver Resolver::in(const fs::path& folder) {
  return Resolver(std::make_shared<LocalFolder>(folder, nullptr));
}

Resolver Resolver::beside(const ByteSource& file, const fs::path& path) {
  if (const RemoteSource* remote = RemoteSource::of(file)) return remote->folder();
  const File* local = File::holding(file);
  if (path.empty() || local == nullptr) return {};
  // Siblings may be opened much later, when the working folder has changed.
  return Resolver(
      std::make_shared<LocalFolder>(local->absolute_path().parent_path(), local->is_unchanged()));
}

void Resolver::check_name(std::string_view name) {
  const fs::path relative(name);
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
  return folder_->open(std::string(name));
}

bool Resolver::holds(std::string_view name) const {
  check_name(name);
  return folder_ && folder_->holds(std::string(name));
}

void Resolver::expect(std::span<const std::string> names) const {
  std::ranges::for_each(names, check_name);
  if (folder_) folder_->expect(names);
}

std::vector<std::string> Resolver::list(bool recursive) const {
  return folder_ ? folder_->list(recursive) : std::vector<std::string>();
}

ByteSource::Access Resolver::access() const {
  return folder_ ? folder_->access() : ByteSource::Access();
}

}  // namespace tenfold::io
