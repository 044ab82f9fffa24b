#include "folder.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/fail.h"
#include "core/text.h"

namespace tenfold {
namespace {

class FolderInMemory final : public stores::Store,
                             public std::enable_shared_from_this<FolderInMemory> {
 public:
  explicit FolderInMemory(std::string_view text) {
    while (!text.empty()) {
      text.remove_prefix(file_mark.size());
      const std::string_view file = text.substr(0, text.find(file_mark));
      const std::string_view name = file.substr(0, file.find('\n'));
      files_[std::string(name)] =
          Buffer::copy_of(bytes_of(file.substr(std::min(name.size() + 1, file.size()))));
      text.remove_prefix(file.size());
    }
  }

  std::vector<std::string> list(bool recursive) const override {
    const auto names = files_ | std::views::keys;
    return stores::names_under({names.begin(), names.end()}, "", recursive);
  }

 private:
  SourcePtr do_open(const std::string& name) const override {
    if (!files_.contains(name)) fail(ErrorKind::file_not_found, "there is no {}", quote(name));
    return make_source(files_.at(name));
  }
  bool do_holds(const std::string& name) const override { return files_.contains(name); }
  stores::StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return stores::subfolder(shared_from_this(), name.substr(0, name.rfind('/') + 1));
  }

  std::map<std::string, Buffer> files_;
};

}  // namespace

stores::StorePtr unpack_folder(std::string_view text) {
  return std::make_shared<FolderInMemory>(text);
}

}  // namespace tenfold
