/// Checkpoints that were packed for shipping: gzipped, or put in a zip or a tar.
#pragma once

#include <tenfold/archive.h>

#include <functional>
#include <memory>
#include <optional>

#include "formats/format.h"
#include "open/model_folder.h"
#include "stores/store.h"

namespace tenfold::opening {

/// What a gzip file holds; nothing for any other file.
std::optional<stores::StoredFile> gunzip(const formats::InputFile& file);

/// The members of a zip or a tar, as files that any format can read.
class Package {
 public:
  /// Nothing for a file that is neither.
  static std::optional<Package> of(const formats::InputFile& file);

  const stores::StorePtr& folder() const { return folder_; }

  /// The one checkpoint in it, and nothing if there is none. Throws if there are several. Where the
  /// names leave doubt, `read` is used to see which files hold tensors.
  std::optional<ModelFiles> find_model(const std::function<Archive(const ModelFiles&)>& read) const;

  /// Gives the archive the checksums of the members that were opened since `find_model`.
  void add_checks(Archive& archive) const;

  struct Opened;

 private:
  Package(const stores::StorePtr& members, const formats::InputFile& file);

  std::shared_ptr<Opened> opened_;
  stores::StorePtr folder_;
};

}  // namespace tenfold::opening
