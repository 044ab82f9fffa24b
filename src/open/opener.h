#pragma once

#include <tenfold/archive.h>
#include <tenfold/open.h>

#include <filesystem>
#include <span>

#include "formats/table.h"
#include "stores/store.h"

namespace tenfold::opening {

/// Finds out which row of a table of formats reads a file or a folder, and has it read.
class Opener {
 public:
  /// The table outlives every archive that is opened.
  explicit Opener(std::span<const formats::Format> table = formats::readers()) : table_(table) {}

  /// These two do all that `tenfold::open` does.
  Archive open(const std::filesystem::path& path, const OpenOptions& options) const;
  Archive open(const stores::StoredFile& file, const OpenOptions& options) const;

 private:
  /// A member is a file that another format holds. It cannot be an index or a zipped folder, so
  /// that files which name each other cannot make opening go on for ever.
  Archive read_file(const stores::StoredFile& stored, const OpenOptions& options,
                    bool is_member) const;
  Archive read_folder(const formats::Format& format, const stores::StorePtr& folder,
                      const std::string& label, const OpenOptions& options) const;
  /// Null if the folder as a whole is of no format, though it may hold a model's file.
  const formats::Format* format_of_folder(const stores::Store& folder, const Limits& limits) const;
  formats::MemberReader member_reader() const;

  std::span<const formats::Format> table_;
};

}  // namespace tenfold::opening
