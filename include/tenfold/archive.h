#pragma once

#include <tenfold/export.h>
#include <tenfold/tensor.h>
#include <tenfold/value.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

struct Origin;
class Payload;
struct Tree;

/// Named tensors in order, and metadata. Copies share the tensors' bytes.
///
/// An archive also keeps the tree of a nested checkpoint (see tree.h), and the ties that its file
/// records. A tensor that is replaced or removed leaves its recorded tie.
class TENFOLD_API Archive {
 public:
  struct Entry {
    std::string name;
    Tensor tensor;
  };

  /// The id of the format it was read from; empty for one built in memory.
  const std::string& format() const { return format_; }

  /// Text that differs if the same path is opened again after its files have changed.
  const std::string& version() const { return version_; }

  Attributes& metadata() { return metadata_; }
  const Attributes& metadata() const { return metadata_; }

  /// What the file held besides, such as an ONNX graph; null if nothing. Saving in the same format
  /// keeps it, and resetting it gives a file of tensors alone.
  const std::shared_ptr<const Payload>& payload() const { return payload_; }
  void set_payload(std::shared_ptr<const Payload> payload) { payload_ = std::move(payload); }

  /// Further names that `find` and `at` accept, each with the name that it stands for.
  Attributes& aliases() { return aliases_; }
  const Attributes& aliases() const { return aliases_; }

  /// Throws if the name is taken.
  void add(std::string name, Tensor tensor);
  /// Makes room for this many tensors in all.
  void reserve(std::size_t count);
  void remove_if(const std::function<bool(const Entry&)>& unwanted);
  /// These three throw `ErrorKind::tensor_not_found` if there is no such name.
  void replace(std::string_view name, Tensor tensor);
  void remove(std::string_view name);
  const Tensor& at(std::string_view name) const;
  /// Null if there is no such name.
  const Tensor* find(std::string_view name) const;
  bool contains(std::string_view name) const { return find(name) != nullptr; }

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  friend void set_format(Archive& archive, std::string format) {
    archive.format_ = std::move(format);
  }
  friend void add_version(Archive& archive, const std::string& of_file) {
    archive.version_ += of_file + ' ';
  }
  /// Names with the same number are tied.
  using Ties = std::map<std::string, std::size_t, std::less<>>;
  friend Ties& recorded_ties(Archive& archive) { return archive.ties_; }
  friend const Ties& recorded_ties(const Archive& archive) { return archive.ties_; }
  friend std::shared_ptr<const Tree>& recorded_tree(Archive& archive) { return archive.tree_; }
  friend const std::shared_ptr<const Tree>& recorded_tree(const Archive& archive) {
    return archive.tree_;
  }
  friend std::shared_ptr<const Origin>& origin_of(Archive& archive) { return archive.origin_; }
  friend const std::shared_ptr<const Origin>& origin_of(const Archive& archive) {
    return archive.origin_;
  }
  /// Where a name is in `slots_`, or would be. `number` is its position plus one, or 0.
  struct Slot {
    std::uint32_t index = 0;
    std::uint32_t tag = 0;
    std::uint32_t number = 0;
  };
  Slot slot_of(std::string_view name) const;
  std::uint32_t lookup(std::string_view name) const;
  std::size_t position_of(std::string_view name) const;
  void rebuild_slots(std::size_t room);

  std::string format_;
  std::string version_;
  Attributes metadata_;
  Attributes aliases_;
  std::shared_ptr<const Payload> payload_;
  std::shared_ptr<const Tree> tree_;
  std::shared_ptr<const Origin> origin_;
  Ties ties_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> slots_;
};

}  // namespace tenfold
