#include "stores/store.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::stores {
namespace {

namespace fs = std::filesystem;

class NoFolder final : public Store {
 public:
  std::vector<std::string> list(bool /*recursive*/) const override { return {}; }

 private:
  SourcePtr do_open(const std::string& name) const override {
    fail(ErrorKind::unsupported, "it needs the file {} beside it; open it by its path",
         quote(name));
  }
  bool do_holds(const std::string& /*name*/) const override { return false; }
  StorePtr folder_of(const std::string& /*name*/, const ByteSource& /*file*/) const override {
    return nullptr;
  }
};

class Subfolder final : public Store {
 public:
  Subfolder(StorePtr store, std::string prefix)
      : store_(std::move(store)), prefix_(std::move(prefix)) {}

  std::vector<std::string> list(bool recursive) const override {
    return names_under(store_->list(true), prefix_, recursive);
  }
  ByteSource::Access access() const override { return store_->access(); }

 private:
  SourcePtr do_open(const std::string& name) const override { return store_->open(prefix_ + name); }
  bool do_holds(const std::string& name) const override { return store_->holds(prefix_ + name); }
  StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return subfolder(store_, prefix_ + name.substr(0, name.rfind('/') + 1));
  }

  StorePtr store_;
  std::string prefix_;
};

}  // namespace

SourcePtr Store::open(std::string_view name) const {
  check_name(name);
  return do_open(std::string(name));
}

StoredFile Store::open_in_folder(std::string_view name) const {
  const SourcePtr source = open(name);
  return {source, fs::path(name).filename(), folder_of(std::string(name), *source)};
}

bool Store::holds(std::string_view name) const {
  check_name(name);
  return do_holds(std::string(name));
}

void Store::expect(std::span<const std::string> names) const {
  std::ranges::for_each(names, check_name);
  do_expect(names);
}

void check_name(std::string_view name) {
  const fs::path relative(name);
  if (name.empty() || name.find('\0') != std::string_view::npos || relative.is_absolute() ||
      std::ranges::count(relative, "..") != 0) {
    reject("it names the file {}, which is not a path inside its own folder", quote(name));
  }
}

std::vector<std::string> names_under(const std::vector<std::string>& names, std::string_view prefix,
                                     bool recursive) {
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (name.starts_with(prefix) &&
        (recursive || name.find('/', prefix.size()) == std::string::npos))
      found.push_back(name.substr(prefix.size()));
  }
  return found;
}

StorePtr subfolder(StorePtr store, std::string prefix) {
  return prefix.empty() ? store : std::make_shared<Subfolder>(std::move(store), std::move(prefix));
}

StoredFile alone(SourcePtr source) { return {std::move(source), {}, std::make_shared<NoFolder>()}; }

void fail_exists(const fs::path& path) {
  throw Error(ErrorKind::file_exists, "it exists already")
      .suggest("; pass {} to replace it", {{"force", "true"}})
      .in_file(path.native());
}

}  // namespace tenfold::stores
