#include "stores/overlay.h"

#include <set>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::stores {
namespace {

class Overlay final : public Store {
 public:
  Overlay(StorePtr base, std::map<std::string, StorePtr> homes)
      : base_(std::move(base)), homes_(std::move(homes)) {}

  std::vector<std::string> list(bool recursive) const override {
    std::vector<std::string> own = base_->list(recursive);
    // That is how a server that lists nothing is known.
    if (own.empty()) return own;
    std::set<std::string> names(own.begin(), own.end());
    for (const auto& [name, home] : homes_) {
      names.erase(name);
      if (home && (recursive || name.find('/') == std::string::npos)) names.insert(name);
    }
    return {names.begin(), names.end()};
  }

  ByteSource::Access access() const override { return base_->access(); }

 private:
  const Store* home_of(const std::string& name) const {
    const auto found = homes_.find(name);
    return found != homes_.end() ? found->second.get() : base_.get();
  }

  const Store& required_home(const std::string& name) const {
    const Store* home = home_of(name);
    if (home == nullptr) fail(ErrorKind::file_not_found, "there is no file {}", quote(name));
    return *home;
  }

  SourcePtr do_open(const std::string& name) const override {
    return required_home(name).open(name);
  }

  bool do_holds(const std::string& name) const override {
    const Store* home = home_of(name);
    return home != nullptr && home->holds(name);
  }

  void do_expect(std::span<const std::string> names) const override {
    std::vector<std::string> own(names.begin(), names.end());
    std::erase_if(own, [&](const std::string& name) { return homes_.contains(name); });
    base_->expect(own);
  }

  StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return required_home(name).open_in_folder(name).folder;
  }

  StorePtr base_;
  std::map<std::string, StorePtr> homes_;
};

class OneFile final : public Store {
 public:
  OneFile(std::string name, SourcePtr file) : name_(std::move(name)), file_(std::move(file)) {}

  std::vector<std::string> list(bool /*recursive*/) const override { return {name_}; }

 private:
  SourcePtr do_open(const std::string& name) const override {
    if (name != name_) fail(ErrorKind::file_not_found, "there is no file {}", quote(name));
    return file_;
  }
  bool do_holds(const std::string& name) const override { return name == name_; }
  StorePtr folder_of(const std::string& /*name*/, const ByteSource& /*file*/) const override {
    return one_file(name_, file_);
  }

  std::string name_;
  SourcePtr file_;
};

}  // namespace

StorePtr one_file(std::string name, SourcePtr file) {
  return std::make_shared<OneFile>(std::move(name), std::move(file));
}

StorePtr overlay(StorePtr base, std::map<std::string, StorePtr> homes) {
  return homes.empty() ? base : std::make_shared<Overlay>(std::move(base), std::move(homes));
}

}  // namespace tenfold::stores
