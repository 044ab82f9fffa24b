// A checkpoint is any Python object with tensors somewhere inside. The walk goes depth first from
// the pickle's root and builds a tree of `Node`s. Each tensor is added to the archive under the
// keys and indices that lead to it, joined by dots. A module becomes its `state_dict()`, and an
// object of an unknown class becomes its class's name and its contents. A pickle is a graph, so a
// small file can expand without bound: cycles are cut, and shared containers are walked again only
// while a budget lasts.

#include "formats/torch/walk.h"

#include <algorithm>
#include <unordered_set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/torch/arrays.h"
#include "formats/torch/slices.h"
#include "model/layout.h"

namespace tenfold::formats::torch {
namespace {

Node object_of(std::string_view class_name, Node content) {
  Node node = Node::tagged(Node::Kind::object, std::string(class_name));
  node.items.push_back(std::move(content));
  return node;
}

/// Whether a call's argument is data. Classes, functions and None only say how to make the object.
bool is_content(const pickle::Object* object) {
  return object->kind != pickle::Kind::global && object->kind != pickle::Kind::none &&
         referenced_class(*object) == nullptr;
}

/// dill passes a masked array's function to one of its own.
bool is_masked_array(const pickle::Object& object) {
  const bool is_wrapped = object.called().starts_with("dill.") && !object.arguments->items.empty();
  return (is_wrapped ? object.arguments->items[0]->string : object.called())
      .ends_with("._mareconstruct");
}

bool is_plain(const pickle::Object& object) { return object.kind < pickle::Kind::global; }

/// Makes a node usable as a dict key or a set member. An object of an unknown class is written back
/// as its contents, and Python cannot hash a dict or a list. So contents that are None or not a
/// plain value are replaced by `position`, the node's index in its dict or set.
void make_hashable(Node& node, std::size_t position) {
  if (node.kind == Node::Kind::object && node.items[1].value.kind() == Value::Kind::null)
    node.items[1] = Node::of(static_cast<std::int64_t>(position));
  if (node.kind != Node::Kind::tuple) return;
  for (Node& item : node.items) make_hashable(item, position);
}

/// Simplifies a call's arguments if they are all plain values. A pathlib path becomes its text, and
/// a single argument, such as an enum's value, loses its tuple.
Node simplified(std::string_view class_name, Node arguments) {
  if (!std::ranges::all_of(arguments.items,
                           [](const Node& item) { return item.kind == Node::Kind::plain; }))
    return arguments;
  if (!class_name.starts_with("pathlib."))
    return arguments.items.size() == 1 ? arguments.items[0] : arguments;
  std::filesystem::path path;
  for (const Node& item : arguments.items) path /= name_of_key(item);
  return Node::of(path.native());
}

/// Returns the dicts of attributes in an object's state. The state is one dict or, for a class with
/// `__slots__`, a pair of a dict (or None) and a dict of slots.
std::vector<const pickle::Object*> attribute_dicts(const pickle::Object* state) {
  if (state == nullptr) return {};
  if (state->kind == pickle::Kind::dict) return {state};
  if (state->kind != pickle::Kind::tuple || state->items.size() != 2 ||
      state->items[1]->kind != pickle::Kind::dict)
    return {};
  if (state->items[0]->kind == pickle::Kind::dict) return {state->items[0], state->items[1]};
  return state->items[0]->kind == pickle::Kind::none ? std::vector{state->items[1]}
                                                     : std::vector<const pickle::Object*>();
}

}  // namespace

/// Whether a tensor or a NumPy array can be reached from `start`. Objects that the walk has reached
/// are skipped unless `even_listed` is set. Once the budget runs out, the answer is true.
bool Walker::holds_data(const Object& start, bool even_listed) {
  std::vector<const Object*> pending{&start};
  std::unordered_set<const Object*> visited;
  while (!pending.empty()) {
    const Object* object = pending.back();
    pending.pop_back();
    if (object == nullptr || is_plain(*object) ||
        (!even_listed && seen_[object->id] != Seen::never) || !visited.insert(object).second)
      continue;
    const std::string_view called = object->called();
    if (called.starts_with("torch._utils._rebuild") || is_array(*object) ||
        looks_left_ <= object->items.size())
      return true;
    looks_left_ -= 1 + object->items.size();
    pending.insert(pending.end(), {object->arguments, object->state});
    pending.insert(pending.end(), object->items.begin(), object->items.end());
  }
  return false;
}

/// Appends a key to the walker's path, and removes it on destruction. Throws past `max_nesting`.
class Walker::Step {
 public:
  Step(Walker& walker, std::string_view key) : walker_(walker), length_(walker.path_.size()) {
    if (walker.depth_ == walker.file_.limits().max_nesting)
      fail(ErrorKind::limit, "the checkpoint is nested deeper than {} levels", walker.depth_);
    ++walker.depth_;
    (walker.path_ += '.') += key;
  }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() {
    --walker_.depth_;
    walker_.path_.resize(length_);
  }

 private:
  Walker& walker_;
  std::size_t length_;
};

Walker::Walker(const InputFile& file, const Document& document, Modules& modules, Archive& archive)
    : file_(file),
      pickle_(*document.pickle),
      rebuilder_(file, document),
      modules_(modules),
      archive_(archive),
      is_plain_pickle_(!document.storage),
      seen_(pickle_.object_count()),
      repeats_left_(2'000'000 + 16 * std::uint64_t{pickle_.object_count()}),
      looks_left_(repeats_left_),
      bytes_left_(file.limits().max_header_bytes) {}

Node Walker::walk(std::string name) {
  path_ = name.empty() ? "" : '.' + std::move(name);
  Node tree = visit(pickle_.root());
  if (!unlisted_.empty()) file_.warn("masked arrays are left out: " + quote_some(unlisted_));
  if (first_cut_ && has_cut_data_) {
    file_.warn(fmt::format(
        "objects are shared so often that, from {} on, each is listed only under its first name",
        quote(*first_cut_)));
  }
  return tree;
}

void Walker::spend(std::uint64_t bytes) {
  if (bytes > bytes_left_)
    fail(ErrorKind::limit,
         "its names and values take more bytes than a header may; the limit is {}",
         file_.limits().max_header_bytes);
  bytes_left_ -= bytes;
}

/// Marks a container as being walked. Returns false instead if the walk is already inside it (a
/// cycle), or if it was walked before and the budget does not cover a repeat.
bool Walker::enter(const Object& object) {
  if (seen_[object.id] == Seen::inside) return false;
  if (seen_[object.id] != Seen::never) {
    std::uint64_t cost =
        16 + object.items.size() + (object.state != nullptr ? object.state->items.size() : 0);
    if (const auto array = objects_in(object)) cost += array->items.size() * array->shape.size();
    // Count a call's arguments too: protocol 2 pickles a set, for example, as a call with a list.
    if (object.arguments != nullptr) {
      cost += object.arguments->items.size();
      if (!object.arguments->items.empty()) cost += object.arguments->items[0]->items.size();
    }
    if (cost > repeats_left_) {
      if (!first_cut_) first_cut_ = path_.substr(path_.empty() ? 0 : 1);
      has_cut_data_ = has_cut_data_ || holds_data(object, true);
      return false;
    }
    repeats_left_ -= cost;
  }
  seen_[object.id] = Seen::inside;
  return true;
}

Node Walker::visit_under(std::string_view key, const Object& object) {
  const Step step(*this, key);
  return visit(object);
}

Node Walker::visit(const Object& object) {
  std::string name = path_.empty() ? file_.stem() : path_.substr(1);
  if (auto tensor = in_tensor(name, [&] { return rebuilder_.tensor_in(object); })) {
    spend(name.size());
    seen_[object.id] = Seen::before;
    file_.add(archive_, name, *std::move(tensor));
    return leaf(object, std::move(name));
  }
  if (is_masked_array(object)) unlisted_.push_back(name);
  if (auto node = scalar(object)) return *std::move(node);
  if (!enter(object)) return object_of("a repeated reference", {});
  Node node = container(object);
  seen_[object.id] = Seen::before;
  return node;
}

Node Walker::leaf(const Object& object, std::string name) {
  if (is_array(object)) return Node::tagged(Node::Kind::array, std::move(name));
  const bool is_subclass = object.called().find("._rebuild_from_type") != std::string_view::npos;
  if ((is_subclass || object.called().ends_with("_with_state")) &&
      object.arguments->items.size() > 3 && !is_nested(archive_.at(name)))
    add_attributes(*object.arguments->items[3], name);
  if (object.called().starts_with("torch._utils._rebuild_parameter")) {
    if (object.called().ends_with("_with_state")) subclasses_.emplace("a Parameter's attributes");
    return Node::tagged(object.arguments->as_sequence(2)[1]->number != 0 ? Node::Kind::parameter
                                                                         : Node::Kind::frozen,
                        std::move(name));
  }
  if (is_subclass)
    subclasses_.emplace(class_of(object) == "torch.Tensor" ? "a Tensor's attributes"
                                                           : class_of(object));
  return Node::tagged(Node::Kind::tensor, std::move(name));
}

/// Lists the tensors among a tensor's attributes, such as the scales of a quantized weight. The
/// tree has no place for them under a tensor, so fitting it puts them beside their owner.
void Walker::add_attributes(const Object& state, const std::string& owner) {
  const std::string outer = std::exchange(path_, '.' + owner);
  for (const Object* attributes : attribute_dicts(&state)) visit(*attributes);
  path_ = outer;
}

/// An array of objects becomes nested lists or, if it has no axes, its one item.
Node Walker::object_array(std::span<const std::uint64_t> shape, Objects items) {
  if (shape.empty()) return visit(*items[0]);
  Node list{Node::Kind::list};
  const std::size_t step = items.empty() ? 0 : items.size() / shape[0];
  for (std::size_t i = 0; i * step < items.size(); ++i) {
    const Step position(*this, std::to_string(i));
    list.items.push_back(object_array(shape.subspan(1), items.subspan(i * step, step)));
  }
  return list;
}

std::optional<Node> Walker::scalar(const Object& object) {
  using enum pickle::Kind;
  spend(object.size);
  switch (object.kind) {
    case none:
      return Node();
    case boolean:
      return Node::of(object.number != 0);
    case integer:
      return Node::of(object.number);
    case real:
      return Node::of(object.as_real());
    case long_integer:
      return Node::tagged(Node::Kind::integer, to_hex(bytes_of(pickle_.text(object))));
    case text:
      return Node::of(pickle_.text(object));
    case old_string:
      if (is_utf8(pickle_.text(object))) return Node::of(pickle_.text(object));
      break;
    case global:
      if (object.string.starts_with("torch.") && type_named(object.string.substr(6)) != nullptr)
        return Node::tagged(Node::Kind::dtype, std::string(object.string.substr(6)));
      return object_of(object.string, Node::of(object.string));
    case persistent:
      return object_of(referenced_class(object)->string, {});
    default:
      break;
  }
  if (auto content = bytes_in(object, pickle_)) {
    spend(2 * content->size());
    return Node::of(*std::move(content));
  }
  const auto number = scalar_in(object, pickle_);
  return number ? std::optional(Node::of(*number)) : std::nullopt;
}

Node Walker::container(const Object& object) {
  Node dict{Node::Kind::dict};
  switch (object.kind) {
    case pickle::Kind::tuple:
      return sequence(Node::Kind::tuple, object.items);
    case pickle::Kind::list:
      return sequence(Node::Kind::list, object.items);
    case pickle::Kind::set:
      return sequence(Node::Kind::set, object.items);
    case pickle::Kind::frozenset:
      return object_of("builtins.frozenset", sequence(Node::Kind::tuple, object.items));
    case pickle::Kind::dict:
      add_pairs(dict, object.items);
      return dict;
    default:
      break;
  }
  // Calls can nest without adding a key to the path, so their depth is counted separately.
  if (++calls_ > file_.limits().max_nesting)
    fail(ErrorKind::limit, "the checkpoint is nested deeper than {} levels", calls_ - 1);
  auto known = is_sliced(object) ? own_slices(object) : builtin(object);
  Node node = known ? *std::move(known) : instance(object);
  --calls_;
  return node;
}

Node Walker::sequence(Node::Kind kind, Objects items) {
  Node node{kind};
  node.items.reserve(items.size());
  for (const Object* item : items)
    node.items.push_back(visit_under(std::to_string(node.items.size()), *item));
  for (std::size_t i = 0; kind == Node::Kind::set && i < items.size(); ++i)
    make_hashable(node.items[i], i);
  return node;
}

void Walker::add_pairs(Node& dict, Objects items) {
  dict.items.reserve(dict.items.size() + items.size());
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    Node key = items[i]->kind == pickle::Kind::text
                   ? scalar(*items[i]).value_or(Node())
                   : visit_under(fmt::format("{}.key", i / 2), *items[i]);
    if (key.is_tensor()) key = object_of("torch.Tensor, as a key", {});
    make_hashable(key, i / 2);
    Node value = visit_under(name_of_key(key), *items[i + 1]);
    dict.items.push_back(std::move(key));
    dict.items.push_back(std::move(value));
  }
}

std::optional<Node> Walker::builtin(const Object& call) {
  const std::string_view name = call.called();
  const Objects arguments = call.arguments->items;
  if (name == "collections.OrderedDict") {
    Node dict{Node::Kind::ordered};
    add_pairs(dict, pairs_in(call));
    if (call.state == nullptr || call.state->kind != pickle::Kind::dict) return dict;
    Node attributes = visit(*call.state);
    return attributes.kind == Node::Kind::dict
               ? Node{Node::Kind::state, {std::move(dict), std::move(attributes)}}
               : dict;
  }
  // In what torch.save wrote, it is an object like any other, and its items are among its state.
  if (const auto array = is_plain_pickle_ ? objects_in(call) : std::nullopt) {
    if (&call != &pickle_.root()) subclasses_.emplace("an array of objects");
    return object_array(array->shape, array->items);
  }
  if (arguments.empty()) return std::nullopt;
  if (name.starts_with("torch.jit._pickle.")) return visit(*arguments[0]);
  // Python 3.11 pickles a member of an enum by its name, and not by its value.
  if (name == "builtins.getattr" && arguments.size() == 2 &&
      arguments[0]->kind == pickle::Kind::global && arguments[1]->kind == pickle::Kind::text)
    return object_of(arguments[0]->string, visit(*arguments[1]));
  if (name == "builtins.complex" && arguments.size() == 2)
    return sequence(Node::Kind::complex, arguments);
  if (name == "builtins.frozenset")
    return object_of(name, sequence(Node::Kind::tuple, arguments[0]->as_sequence()));
  if (name == "builtins.set" || name == "torch.Size")
    return sequence(name == "torch.Size" ? Node::Kind::size : Node::Kind::set,
                    arguments[0]->as_sequence());
  if (name == "torch.device")
    return Node::tagged(Node::Kind::device,
                        printable(arguments[0]->string) +
                            (arguments.size() > 1 ? fmt::format(":{}", arguments[1]->number) : ""));
  if (name != "collections.Counter" || !arguments[0]->has_pairs) return std::nullopt;
  Node counter{Node::Kind::counter};
  add_pairs(counter, arguments[0]->items);
  return counter;
}

/// A DTensor or a ShardedTensor becomes a dict of its slices, and where they belong is noted. Its
/// mesh is not walked, since every tensor of a model repeats it.
std::optional<Node> Walker::own_slices(const Object& call) {
  const std::string name = path_.empty() ? file_.stem() : path_.substr(1);
  spend(name.size());
  std::optional<RankSlices> found;
  try {
    found = slices_in(call);
  } catch (const Error& error) {
    sliced_.emplace_back(name, Payload::Sliced{.obstacle = error.message()});
    return std::nullopt;
  }
  Payload::Sliced sliced{found->shape, found->ranks};
  Node dict{Node::Kind::dict};
  for (const auto& [start, key, tensor] : found->slices) {
    spend(8 * start.size());
    dict.items.push_back(Node::of(key));
    const Node& node = dict.items.emplace_back(visit_under(key, *tensor));
    if (node.is_tensor()) sliced.slices.emplace_back(start, node.text());
    if (!node.is_tensor()) sliced.obstacle = "its slice is not a plain tensor";
  }
  sliced_.emplace_back(name, std::move(sliced));
  return object_of(class_of(call), std::move(dict));
}

/// A module becomes its `state_dict()`. Any other object becomes a dict of its items and
/// attributes, plus "args", "items" and "state" for its constructor's arguments, list elements and
/// other state. If it has only one of those three and nothing else, it becomes that value.
Node Walker::instance(const Object& call) {
  if (const auto members = modules_.members(call)) {
    Node state{Node::Kind::ordered};
    add_state(state, *members, "");
    return object_of(class_of(call), std::move(state));
  }
  const bool is_subclass = call.called().starts_with("torch._tensor._rebuild_from_type");
  const Object* state = is_subclass ? call.arguments->as_sequence(4)[3] : call.state;
  if (state == &call) state = nullptr;  // A dict that is its own attributes.
  const bool has_arguments = !is_subclass && std::ranges::any_of(call.arguments->items, is_content);
  std::vector<const Object*> pairs;
  if (call.has_pairs) pairs.assign(call.items.begin(), call.items.end());
  for (const Object* attributes : attribute_dicts(state)) {
    // Some dicts expose their items as attributes too. List each of those only once.
    std::set<std::pair<std::string_view, const Object*>> items;
    for (std::size_t i = 0; i < pairs.size(); i += 2)
      items.emplace(pairs[i]->string, is_plain(*pairs[i + 1]) ? nullptr : pairs[i + 1]);
    for (std::size_t i = 0; i < attributes->items.size(); i += 2) {
      const Object* value = attributes->items[i + 1];
      if (!items.contains({attributes->items[i]->string, is_plain(*value) ? nullptr : value}))
        pairs.insert(pairs.end(), {attributes->items[i], value});
    }
    state = nullptr;
  }

  const bool has_list = !call.has_pairs && !call.items.empty();
  const bool is_alone =
      pairs.empty() && int{has_arguments} + int{has_list} + int{state != nullptr} == 1;
  Node dict{Node::Kind::dict};
  add_pairs(dict, pairs);
  const auto add = [&](std::string key, const auto& make) {
    const auto is_taken = [&](const Object* item) { return item->is(key); };
    while (std::ranges::any_of(pairs, is_taken)) key += '_';
    const auto step = is_alone ? std::nullopt : std::make_optional<Step>(*this, key);
    dict.items.push_back(Node::of(key));
    dict.items.push_back(make());
  };
  if (has_arguments)
    add("args", [&] {
      return simplified(class_of(call), sequence(Node::Kind::tuple, call.arguments->items));
    });
  if (has_list) add("items", [&] { return sequence(Node::Kind::list, call.items); });
  if (state != nullptr) add("state", [&] { return visit(*state); });
  return object_of(class_of(call), std::move(is_alone ? dict.items[1] : dict));
}

void Walker::add_state(Node& dict, const std::vector<Member>& members, const std::string& prefix) {
  for (const auto& [name, value, is_state] : members) {
    const Step step(*this, name);
    const std::string key = prefix + std::string(name);
    if (!is_state) {
      if (holds_data(*value, false)) left_out_.push_back(path_.substr(1));
    } else if (is_plain(*value) && (name == "scale" || name == "zero_point")) {
      // A quantized layer stores these as Python numbers, but its `state_dict()` has tensors.
      file_.add(archive_, path_.substr(1),
                name == "scale" ? Tensor::from_vector<double>({value->as_real()}, {})
                                      .astype(DType::float32, Casting::round)
                                : Tensor::from_vector<std::int64_t>({value->as_int()}, {}));
      dict.items.insert(dict.items.end(),
                        {Node::of(key), Node::tagged(Node::Kind::tensor, path_.substr(1))});
    } else if (const auto inner = modules_.members(*value); !inner) {
      spend(key.size());
      dict.items.push_back(Node::of(key));
      Node& node = dict.items.emplace_back(visit(*value));
      if (node.is_tensor()) node.kind = Node::Kind::tensor;
    } else if (enter(*value)) {
      add_state(dict, *inner, key + '.');
      seen_[value->id] = Seen::before;
    }
  }
}

}  // namespace tenfold::formats::torch
