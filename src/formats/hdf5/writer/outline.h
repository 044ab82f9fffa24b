#pragma once

#include <tenfold/archive.h>

#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/hdf5/writer/attribute.h"
#include "formats/hdf5/writer/object.h"
#include "io/read.h"

namespace tenfold::formats::hdf5 {

/// The groups and datasets that an archive is written as. The archive must outlive the outline.
class Outline {
 public:
  struct Dataset : DatasetRecord {
    /// The first of the archive's entries that share this dataset.
    const Archive::Entry* entry = nullptr;

    bool holds_strings() const { return entry->tensor.dtype() == DType::string; }
    /// Returns the bytes to write. Not for a dataset that holds strings.
    io::Input input() const;
  };

  /// Splits names at "/" into groups, and encodes attributes and metadata with `attributes`. Throws
  /// `ErrorKind::loss` if a tensor's name is also the path of a group, as with "a" and "a/b".
  Outline(const Archive& archive, AttributeWriter& attributes);

  std::vector<Dataset>& datasets() { return datasets_; }
  /// Returns the dataset of the entry at this position in the archive.
  const Dataset& dataset_of(std::size_t entry) const { return datasets_[dataset_of_[entry]]; }

  /// Appends every object header to `image`, and returns the root group's address. Each dataset's
  /// `data` must be set first.
  Address place(Image& image) const;

 private:
  struct Member {
    std::string_view name;
    bool is_group;
    /// An index into `groups_` or `datasets_`.
    std::size_t position;
  };
  struct Group {
    std::vector<Member> members{};
    NamedMessages attributes{};
  };

  void add_datasets(AttributeWriter& attributes);
  void add_metadata(AttributeWriter& attributes);
  void add_member(std::string_view path, bool is_group, std::size_t position);
  std::size_t group_at(std::string_view path);

  const Archive& archive_;
  std::vector<Dataset> datasets_;
  std::vector<std::size_t> dataset_of_;
  /// The root is first, and every group comes after the one that holds it.
  std::vector<Group> groups_{1};
  std::unordered_map<std::string_view, std::size_t> group_positions_;
};

}  // namespace tenfold::formats::hdf5
