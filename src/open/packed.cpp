// Readers go back and forth in a file, so whatever is compressed is first unpacked whole. A member
// that is only stored is read in place.
#include "open/packed.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "codecs/tar.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/text.h"
#include "io/source.h"
#include "model/payload.h"
#include "stores/members.h"
#include "stores/unpacked.h"

namespace tenfold::opening {

/// What the folders of one package share.
struct Package::Opened {
  std::string label;
  std::string version;
  std::uint64_t most_unpacked = 0;
  ForkSafeMutex mutex;
  std::uint64_t unpacked = 0;
  /// By their paths in the package.
  std::map<std::string, SourcePtr> sources;
  /// The members with a checksum that has not been checked in unpacking them.
  std::map<std::string, SourcePtr> unchecked;
};

namespace {

/// Weights hardly compress, so a file that grows far more than this is not a checkpoint.
std::uint64_t most_unpacked(const formats::InputFile& file) {
  constexpr std::uint64_t greatest_ratio = 100;
  return std::max(file.limits().max_header_bytes, greatest_ratio * file.source()->size());
}

class UnpackingFolder final : public stores::Store {
 public:
  UnpackingFolder(stores::StorePtr members, std::shared_ptr<Package::Opened> opened,
                  std::string prefix)
      : members_(std::move(members)), opened_(std::move(opened)), prefix_(std::move(prefix)) {}

  std::vector<std::string> list(bool recursive) const override {
    return stores::names_under(members_->list(true), prefix_, recursive);
  }

 private:
  SourcePtr do_open(const std::string& name) const override {
    const std::string path = std::filesystem::path(prefix_ + name).lexically_normal();
    const std::scoped_lock lock(opened_->mutex);
    SourcePtr& source = opened_->sources[path];
    if (!source) {
      const SourcePtr member =
          io::as_file(members_->open(path), opened_->label + '/' + path, opened_->version);
      opened_->unpacked += member->access().sequential ? member->size() : 0;
      if (opened_->unpacked > opened_->most_unpacked)
        fail(ErrorKind::limit,
             "it unpacks to more than the limit of {} bytes for a zip of its size",
             opened_->most_unpacked);
      source = stores::seekable(member);
    }
    if (source->has_checksum()) opened_->unchecked[path] = source;
    return source;
  }

  bool do_holds(const std::string& name) const override { return members_->holds(prefix_ + name); }

  stores::StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return std::make_shared<UnpackingFolder>(members_, opened_,
                                             prefix_ + name.substr(0, name.rfind('/') + 1));
  }

  stores::StorePtr members_;
  std::shared_ptr<Package::Opened> opened_;
  std::string prefix_;
};

/// Whether the model has tensors, and nothing if it does not open.
std::optional<bool> has_tensors(const ModelFiles& model,
                                const std::function<Archive(const ModelFiles&)>& read) try {
  return !read(model).empty();
} catch (const Error& error) {
  if (error.kind() == ErrorKind::cancelled || error.kind() == ErrorKind::io ||
      error.kind() == ErrorKind::limit)
    throw;
  return std::nullopt;
}

}  // namespace

std::optional<stores::StoredFile> gunzip(const formats::InputFile& file) {
  if (!as_text(file.head()).starts_with("\x1f\x8b\x08")) return std::nullopt;
  std::filesystem::path name = file.name();
  if (name.extension() == ".gz") name.replace_extension();
  return stores::StoredFile{stores::gunzipped(file.source(), most_unpacked(file)), name,
                            file.folder()};
}

std::optional<Package> Package::of(const formats::InputFile& file) {
  if (file.zip() != nullptr) return Package(stores::zipped_folder(*file.zip()), file);
  if (!codecs::tar::has_header(file.head())) return std::nullopt;
  return Package(stores::tarred_folder(file.source(), file.limits().max_header_bytes), file);
}

Package::Package(const stores::StorePtr& members, const formats::InputFile& file)
    : opened_(std::make_shared<Opened>()),
      folder_(std::make_shared<UnpackingFolder>(members, opened_, "")) {
  opened_->label = file.source()->name();
  opened_->version = file.source()->version();
  opened_->most_unpacked = most_unpacked(file);
}

std::optional<ModelFiles> Package::find_model(
    const std::function<Archive(const ModelFiles&)>& read) const {
  if (auto model = conventional_model(*folder_)) return model;
  constexpr std::size_t most_tried = 64;
  const std::vector<std::string> names = folder_->list(true);
  std::vector<ModelFiles> named = all_models(*folder_);
  std::vector<std::string> possible = possible_models(names);
  if (named.empty() && possible.empty() && names.size() <= most_tried) possible = names;

  // A file with a tensor file's name counts even if it is damaged, so that no other is taken for
  // it.
  std::vector<ModelFiles> found;
  const std::size_t count = named.size() + possible.size();
  const bool may_try = count > 1 && count <= most_tried;
  for (const ModelFiles& model : named) {
    if (!may_try || has_tensors(model, read).value_or(true)) found.push_back(model);
  }
  for (const std::string& name : possible) {
    if (count > most_tried || has_tensors({name}, read).value_or(false)) found.push_back({name});
  }
  opened_->unchecked.clear();
  if (found.size() > 1)
    fail(ErrorKind::invalid_argument, "it holds several checkpoints; unpack it, and name one of {}",
         quote_some(roots_of(found)));
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

void Package::add_checks(Archive& archive) const {
  std::vector<std::string> names;
  for (const auto& entry : archive) names.push_back(entry.name);
  for (const auto& [path, source] : opened_->unchecked)
    Payload::edit(archive).checks.push_back({[source] { return SourcePtr(source); }, names});
}

}  // namespace tenfold::opening
