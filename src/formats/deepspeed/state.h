/// A file of DeepSpeed's: a torch file whose tree is looked into as Python's dicts and lists.
#pragma once

#include <tenfold/archive.h>

#include <string>
#include <utility>
#include <vector>

#include "model/tree.h"

namespace tenfold::formats::deepspeed {

/// One value in such a file, or the absence of one. It points into the archive. Asking for a kind
/// of value that it is not rejects the file.
class State {
 public:
  /// The whole file.
  explicit State(const Archive& file);

  /// Whether it is there, and is not None.
  explicit operator bool() const { return node_ != nullptr; }
  State operator[](std::string_view key) const;

  /// An absent list or dict is empty.
  std::vector<State> items() const;
  std::vector<std::pair<std::string, State>> entries() const;

  bool is_list() const;
  std::uint64_t number() const;
  std::string text() const;
  Shape shape() const;
  /// The name that a tensor has in the file.
  const std::string& tensor_name() const;
  const Tensor& tensor() const;

 private:
  State(const Archive& file, const Node* node, std::string key);
  [[noreturn]] void reject_as(std::string_view kind) const;

  const Archive* file_;
  const Node* node_;
  /// For messages.
  std::string key_;
};

}  // namespace tenfold::formats::deepspeed
