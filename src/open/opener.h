#pragma once

#include <tenfold/archive.h>
#include <tenfold/open.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <span>

#include "formats/table.h"
#include "open/model_folder.h"
#include "stores/locate.h"
#include "stores/store.h"

namespace tenfold::opening {

/// What a source's path or URL leads to.
stores::Place locate(const std::filesystem::path& path);

/// Runs `body` as opening runs: its waits can be cancelled and it can warn, but it makes no
/// progress.
void run_opening(const Execution& execution, const std::function<void()>& body);

/// Finds out which row of a table of formats reads a file or a folder, and has it read.
class Opener {
 public:
  /// The table outlives every archive that is opened.
  explicit Opener(std::span<const formats::Format> table = formats::readers()) : table_(table) {}

  /// These do all that `tenfold::open` does. `label` names the place or the folder in messages.
  Archive open(const std::filesystem::path& path, const OpenOptions& options) const;
  Archive open(const stores::Place& place, const std::string& label,
               const OpenOptions& options) const;
  Archive open(const stores::Store& folder, const ModelFiles& model, const std::string& label,
               const OpenOptions& options) const;
  Archive open(const stores::StoredFile& file, const OpenOptions& options) const;

 private:
  /// What a file may be besides one of a format. Less is allowed the deeper a file lies in others,
  /// so that files which name or hold each other cannot make opening go on for ever.
  struct Allowed {
    bool index;
    bool gzip;
    bool package;
  };
  static constexpr Allowed anything{.index = true, .gzip = true, .package = true};

  Archive read_joined(const stores::StoredFile& file, const OpenOptions& options) const;
  Archive read_file(const stores::StoredFile& stored, const OpenOptions& options,
                    Allowed allowed) const;
  /// Nothing if no row of the table takes the file.
  std::optional<Archive> read_by_table(const formats::InputFile& file, Allowed allowed) const;
  /// Nothing if the file is no zip or tar, or holds no checkpoint.
  std::optional<Archive> read_package(const formats::InputFile& file) const;
  Archive read_shards(const stores::Store& folder, const ModelFiles& model,
                      const std::string& label, const OpenOptions& options) const;
  Archive read_folder(const formats::Format& format, const stores::StorePtr& folder,
                      const std::string& label, const OpenOptions& options) const;
  formats::MemberReader member_reader() const;

  std::span<const formats::Format> table_;
};

}  // namespace tenfold::opening
