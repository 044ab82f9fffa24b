/// From a pickle's objects to named tensors and the tree that they sit in.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/torch/modules.h"
#include "formats/torch/rebuild.h"
#include "model/payload.h"

namespace tenfold::formats::torch {

/// Walks one document. Everything that the constructor is given must outlive the walker.
class Walker {
 public:
  Walker(const InputFile& file, const Document& document, Modules& modules, Archive& archive);

  /// Adds the document's tensors to the archive, and returns the tree that holds them. If `name` is
  /// not empty, each tensor's name starts with it.
  Node walk(std::string name);

  /// The paths of module attributes that hold tensors but are not in `state_dict()`.
  const std::vector<std::string>& left_out() const { return left_out_; }
  /// What was dropped in reading tensors as plain ones: the names of subclasses, and phrases such
  /// as "a Parameter's attributes".
  const std::set<std::string>& subclasses() const { return subclasses_; }
  /// The DTensors and ShardedTensors.
  const std::vector<std::pair<std::string, Payload::Sliced>>& sliced() const { return sliced_; }

 private:
  using Object = pickle::Object;
  using Objects = std::span<const Object* const>;
  class Step;

  Node visit(const Object& object);
  Node visit_under(std::string_view key, const Object& object);
  std::optional<Node> scalar(const Object& object);
  Node leaf(const Object& object, std::string name);
  void add_attributes(const Object& state, const std::string& owner);
  Node object_array(std::span<const std::uint64_t> shape, Objects items);
  Node container(const Object& object);
  std::optional<Node> builtin(const Object& call);
  std::optional<Node> own_slices(const Object& call);
  Node instance(const Object& call);
  Node sequence(Node::Kind kind, Objects items);
  void add_pairs(Node& dict, Objects items);
  void add_state(Node& dict, const std::vector<Member>& members, const std::string& prefix);
  bool holds_data(const Object& start, bool even_listed);
  bool enter(const Object& object);
  void spend(std::uint64_t bytes);

  enum class Seen : std::uint8_t { never, inside, before };

  const InputFile& file_;
  const pickle::Pickle& pickle_;
  Rebuilder rebuilder_;
  Modules& modules_;
  Archive& archive_;
  bool is_plain_pickle_;
  /// The keys from the root to the current object, each after a dot.
  std::string path_;
  std::uint64_t depth_ = 0;
  std::uint64_t calls_ = 0;
  /// By object id: whether the walk has not reached it, is inside it, or has finished it.
  std::vector<Seen> seen_;
  /// The budget for walking shared containers again, roughly in items.
  std::uint64_t repeats_left_;
  /// The budget for the searches of `holds_data`, in objects and items.
  std::uint64_t looks_left_;
  /// The budget for the names and values in the tree.
  std::uint64_t bytes_left_;
  /// The path of the first shared container that was skipped for lack of budget.
  std::optional<std::string> first_cut_;
  /// Whether a skipped container may hold a tensor, which then lacks one of its names.
  bool has_cut_data_ = false;
  /// The names of masked arrays.
  std::vector<std::string> unlisted_;
  std::vector<std::string> left_out_;
  std::set<std::string> subclasses_;
  std::vector<std::pair<std::string, Payload::Sliced>> sliced_;
};

}  // namespace tenfold::formats::torch
