#include "stores/zip.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"

namespace tenfold::stores {
namespace {

/// A zip's files by name, without its folders and the extra files that macOS adds.
struct Directory {
  explicit Directory(codecs::zip::Reader zip) : reader(std::move(zip)) {
    for (const codecs::zip::Entry& entry : reader.entries()) {
      if (entry.name.ends_with('/') || entry.name.starts_with("__MACOSX/")) continue;
      if (!files.emplace(entry.name, &entry).second)
        reject("the member {} comes twice", quote(entry.name));
    }
  }

  codecs::zip::Reader reader;
  std::map<std::string, const codecs::zip::Entry*> files;
};

class ZipFolder final : public Store {
 public:
  /// `prefix` is empty, or ends with "/".
  ZipFolder(std::shared_ptr<const Directory> directory, std::string prefix)
      : directory_(std::move(directory)), prefix_(std::move(prefix)) {}

  std::vector<std::string> list(bool recursive) const override {
    std::vector<std::string> names;
    for (const auto& [path, entry] : directory_->files) {
      if (path.starts_with(prefix_) &&
          (recursive || path.find('/', prefix_.size()) == std::string::npos))
        names.push_back(path.substr(prefix_.size()));
    }
    return names;
  }

 private:
  SourcePtr do_open(const std::string& name) const override {
    const auto found = directory_->files.find(prefix_ + name);
    if (found == directory_->files.end())
      fail(ErrorKind::file_not_found, "the zip has no member {}", quote(prefix_ + name));
    return directory_->reader.open(follow_links(*found->second));
  }

  bool do_holds(const std::string& name) const override {
    return directory_->files.contains(prefix_ + name);
  }

  StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return std::make_shared<ZipFolder>(directory_, prefix_ + name.substr(0, name.rfind('/') + 1));
  }

  const codecs::zip::Entry& follow_links(const codecs::zip::Entry& first) const {
    constexpr int most_hops = 40;
    constexpr std::uint64_t longest_path = 4096;
    const codecs::zip::Entry* entry = &first;
    for (int hops = 0; entry->is_link; ++hops) {
      const Buffer text =
          io::fetch(*directory_->reader.open(*entry), 0, std::min(entry->size, longest_path));
      const auto path = std::filesystem::path(entry->name).parent_path() / as_text(text.bytes());
      const auto target = directory_->files.find(path.lexically_normal());
      if (target == directory_->files.end() || hops == most_hops)
        fail(ErrorKind::unsupported, "the link {} does not lead to a file in the zip",
             quote(entry->name));
      entry = target->second;
    }
    return *entry;
  }

  std::shared_ptr<const Directory> directory_;
  std::string prefix_;
};

}  // namespace

StorePtr zip_members(const codecs::zip::Reader& zip) {
  return std::make_shared<ZipFolder>(std::make_shared<Directory>(zip), "");
}

StorePtr zipped_folder(const codecs::zip::Reader& zip) {
  const auto directory = std::make_shared<Directory>(zip);
  const auto& files = directory->files;
  const std::string first = files.empty() ? "" : files.begin()->first;
  const std::string top = first.substr(0, first.find('/') + 1);
  // The names are sorted, so if the last is in the first one's folder, all are.
  return std::make_shared<ZipFolder>(
      directory, files.empty() || files.rbegin()->first.starts_with(top) ? top : "");
}

}  // namespace tenfold::stores
