#include "stores/members.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "codecs/tar.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"

namespace tenfold::stores {
namespace {

namespace fs = std::filesystem;

struct Member {
  std::function<SourcePtr()> open{};
  /// Only for a link: the path that it leads to, from the top.
  std::function<fs::path()> target{};
};

/// The files by name, without folders and the extra files that macOS adds.
struct Directory {
  /// "zip" or "tar".
  std::string_view kind;
  std::map<std::string, Member> files{};
};

Directory directory_of(const codecs::zip::Reader& zip) {
  const auto reader = std::make_shared<const codecs::zip::Reader>(zip);
  Directory directory{"zip"};
  for (const codecs::zip::Entry& entry : reader->entries()) {
    if (entry.name.ends_with('/') || entry.name.starts_with("__MACOSX/")) continue;
    Member member{.open = [reader, &entry] { return reader->open(entry); }};
    if (entry.is_link) {
      member.target = [reader, &entry] {
        constexpr std::uint64_t longest_path = 4096;
        const Buffer text = io::fetch(*reader->open(entry), 0, std::min(entry.size, longest_path));
        return fs::path(entry.name).parent_path() / as_text(text.bytes());
      };
    }
    if (!directory.files.emplace(entry.name, std::move(member)).second)
      reject("the member {} comes twice", quote(entry.name));
  }
  return directory;
}

Directory directory_of(const SourcePtr& tar, std::uint64_t max_header_bytes) {
  using Kind = codecs::tar::Entry::Kind;
  Directory directory{"tar"};
  for (const codecs::tar::Entry& entry : codecs::tar::read_entries(*tar, max_header_bytes)) {
    const fs::path path = fs::path(entry.name).lexically_normal().relative_path();
    if (path.filename().native().starts_with("._")) continue;
    Member member{.open = [tar, entry] {
      if (entry.kind == Kind::sparse_file)
        fail(ErrorKind::unsupported,
             "the member {} is stored as a sparse file; unpack the tar first", quote(entry.name));
      return io::subrange(tar, entry.bytes.offset, entry.bytes.size);
    }};
    if (entry.kind == Kind::hard_link || entry.kind == Kind::symbolic_link) {
      const fs::path from = entry.kind == Kind::hard_link ? fs::path() : path.parent_path();
      member.target = [target = from / entry.target] { return fs::path(target); };
    }
    // A later member of the same name is an update.
    directory.files[path] = std::move(member);
  }
  return directory;
}

class MemberFolder final : public Store {
 public:
  /// `prefix` is empty, or ends with "/".
  MemberFolder(std::shared_ptr<const Directory> directory, std::string prefix)
      : directory_(std::move(directory)), prefix_(std::move(prefix)) {}

  std::vector<std::string> list(bool recursive) const override {
    std::vector<std::string> names;
    std::ranges::copy(directory_->files | std::views::keys, std::back_inserter(names));
    return names_under(names, prefix_, recursive);
  }

 private:
  SourcePtr do_open(const std::string& name) const override {
    auto found = directory_->files.find(prefix_ + name);
    if (found == directory_->files.end())
      fail(ErrorKind::file_not_found, "the {} has no member {}", directory_->kind,
           quote(prefix_ + name));
    constexpr int most_hops = 40;
    for (int hops = 0; found->second.target; ++hops) {
      const auto target = directory_->files.find(found->second.target().lexically_normal());
      if (target == directory_->files.end() || hops == most_hops)
        fail(ErrorKind::unsupported, "the link {} does not lead to a file in the {}",
             quote(found->first), directory_->kind);
      found = target;
    }
    return found->second.open();
  }

  bool do_holds(const std::string& name) const override {
    return directory_->files.contains(prefix_ + name);
  }

  StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return std::make_shared<MemberFolder>(directory_,
                                          prefix_ + name.substr(0, name.rfind('/') + 1));
  }

  std::shared_ptr<const Directory> directory_;
  std::string prefix_;
};

StorePtr store_of(Directory directory, std::string prefix = "") {
  return std::make_shared<MemberFolder>(std::make_shared<Directory>(std::move(directory)),
                                        std::move(prefix));
}

StorePtr deepest_common_folder(Directory directory) {
  if (directory.files.empty()) return store_of(std::move(directory));
  // The names are sorted, so what the first and the last share, all do.
  const std::string& first = directory.files.begin()->first;
  std::string shared(first.begin(),
                     std::ranges::mismatch(first, directory.files.rbegin()->first).in1);
  shared.resize(shared.rfind('/') + 1);
  return store_of(std::move(directory), std::move(shared));
}

}  // namespace

StorePtr zip_members(const codecs::zip::Reader& zip) { return store_of(directory_of(zip)); }

StorePtr tar_members(const SourcePtr& tar, std::uint64_t max_header_bytes) {
  return store_of(directory_of(tar, max_header_bytes));
}

StorePtr zipped_folder(const codecs::zip::Reader& zip) {
  return deepest_common_folder(directory_of(zip));
}

StorePtr tarred_folder(const SourcePtr& tar, std::uint64_t max_header_bytes) {
  return deepest_common_folder(directory_of(tar, max_header_bytes));
}

}  // namespace tenfold::stores
