#include "formats/deepspeed/state.h"

#include "core/fail.h"
#include "core/text.h"

namespace tenfold::formats::deepspeed {

State::State(const Archive& file)
    : State(file, recorded_tree(file) ? &recorded_tree(file)->root : nullptr, "") {}

State::State(const Archive& file, const Node* node, std::string key)
    : file_(&file), node_(node), key_(std::move(key)) {
  // An enum's member stands for its value, and a state dict for its entries.
  while (node_ != nullptr &&
         (node_->kind == Node::Kind::object || node_->kind == Node::Kind::state))
    node_ = &node_->items[node_->kind == Node::Kind::object ? 1 : 0];
  if (node_ != nullptr && node_->kind == Node::Kind::plain &&
      node_->value.kind() == Value::Kind::null)
    node_ = nullptr;
}

void State::reject_as(std::string_view kind) const {
  reject("its {} is {}", quote(key_), node_ == nullptr ? "missing" : fmt::format("not {}", kind));
}

State State::operator[](std::string_view key) const {
  for (std::size_t i = 0; node_ != nullptr && node_->is_dict() && i < node_->items.size(); i += 2) {
    if (name_of_key(node_->items[i]) == key)
      return {*file_, &node_->items[i + 1], std::string(key)};
  }
  return {*file_, nullptr, std::string(key)};
}

bool State::is_list() const {
  return node_ != nullptr && node_->kind >= Node::Kind::list && node_->kind <= Node::Kind::size;
}

std::vector<State> State::items() const {
  if (node_ == nullptr) return {};
  if (!is_list()) reject_as("a list");
  std::vector<State> items;
  items.reserve(node_->items.size());
  for (const Node& item : node_->items) items.push_back({*file_, &item, key_});
  return items;
}

std::vector<std::pair<std::string, State>> State::entries() const {
  if (node_ == nullptr) return {};
  if (!node_->is_dict()) reject_as("a dict");
  std::vector<std::pair<std::string, State>> entries;
  for (std::size_t i = 0; i < node_->items.size(); i += 2) {
    const std::string key = name_of_key(node_->items[i]);
    entries.emplace_back(key, State(*file_, &node_->items[i + 1], key));
  }
  return entries;
}

std::uint64_t State::number() const {
  if (node_ == nullptr || node_->value.kind() != Value::Kind::integer || node_->value.as_int() < 0)
    reject_as("a count");
  return node_->value.as_uint();
}

std::string State::text() const {
  if (node_ == nullptr || node_->value.kind() != Value::Kind::string) reject_as("text");
  return node_->value.as_string();
}

Shape State::shape() const {
  if (!is_list()) reject_as("a shape");
  Shape shape;
  for (const State& length : items()) shape.push_back(length.number());
  return shape;
}

const std::string& State::tensor_name() const {
  if (node_ == nullptr || !node_->is_tensor()) reject_as("a tensor");
  return node_->text();
}

const Tensor& State::tensor() const { return file_->at(tensor_name()); }

}  // namespace tenfold::formats::deepspeed
