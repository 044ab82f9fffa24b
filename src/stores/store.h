/// A store is a place with named files: a local folder, a zip, a tar, or a folder on a server.
/// Formats, opening and saving work on this interface, and cannot tell which of these they have.
#pragma once

#include <tenfold/byte_source.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold::stores {

class Store;
using StorePtr = std::shared_ptr<const Store>;

/// An open file, and the folder that has the files it may name, such as its shards.
struct StoredFile {
  SourcePtr source;
  /// Without its folder; empty for a file in memory.
  std::filesystem::path name;
  StorePtr folder;
};

/// Any thread may call its functions. A name is a relative path with "/" between its parts. Names
/// come from files, so each is checked before a store sees it.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// Throws `file_not_found` if there is none. Follows symbolic links, which model caches are made
  /// of.
  SourcePtr open(std::string_view name) const;
  /// The same, together with the folder that the file is in.
  StoredFile open_in_folder(std::string_view name) const;
  /// Whether anything has this name, even a link that leads nowhere.
  bool holds(std::string_view name) const;
  /// A hint that these will soon be opened one by one, so that a server can be asked for all at
  /// once.
  void expect(std::span<const std::string> names) const;

  /// The names of the files, sorted. With `recursive`, those in folders below it too.
  virtual std::vector<std::string> list(bool recursive) const = 0;
  /// Which reads of its files are cheap, for planning before one is open.
  virtual ByteSource::Access access() const { return {}; }

 protected:
  /// These three are the functions above, given a name that stays inside the store.
  virtual SourcePtr do_open(const std::string& name) const = 0;
  virtual bool do_holds(const std::string& name) const = 0;
  virtual void do_expect(std::span<const std::string> /*names*/) const {}
  /// The folder of `file`, which was just opened under this name.
  virtual StorePtr folder_of(const std::string& name, const ByteSource& file) const = 0;
};

/// Rejects a name that is empty or absolute, or has ".." in it.
void check_name(std::string_view name);

/// The names that start with `prefix`, without it. Unless `recursive`, only those with no further
/// folder.
std::vector<std::string> names_under(const std::vector<std::string>& names, std::string_view prefix,
                                     bool recursive);

/// The folder of a store that has this prefix, which is empty or ends with "/".
StorePtr subfolder(StorePtr store, std::string prefix);

/// A file with nothing beside it, such as one in memory.
StoredFile alone(SourcePtr source);

/// Throws that a target exists, and how to replace it.
[[noreturn]] void fail_exists(const std::filesystem::path& path);

}  // namespace tenfold::stores
