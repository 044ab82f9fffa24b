// A file may hold a whole module instead of its `state_dict()`. To give its tensors the same names,
// we work out what `state_dict()` would return without running any code. An ordinary (eager) module
// keeps its members in the dicts `_parameters`, `_buffers` and `_modules`. A TorchScript module has
// one dict of attributes, so the names of its parameters and buffers are read from its class's
// source, in the archive's code/ folder.

#include "formats/torch/modules.h"

#include <algorithm>
#include <ranges>

#include "core/text.h"

namespace tenfold::formats::torch {
namespace {

constexpr std::string_view script_prefix = "__torch__.";

/// Whether the object is a TorchScript object: a scripted class, or a C++ one such as the packed
/// weights of a quantized layer.
bool is_native(const pickle::Object& object) {
  return object.kind == pickle::Kind::call &&
         (class_of(object) == "torch.ScriptObject" || class_of(object).starts_with(script_prefix));
}

void add_members(std::vector<Member>& members, const pickle::Object* dict,
                 const std::function<bool(const Member&)>& is_state) {
  if (dict == nullptr) return;
  const auto items = pairs_in(*dict);
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    Member member{items[i]->string, items[i + 1], false};
    member.is_state = is_state(member);
    if (member.value->kind != pickle::Kind::none) members.push_back(member);
  }
}

std::vector<Member> eager_members(const pickle::Object& state, bool is_quantized) {
  const pickle::Object* hidden = state.find("_non_persistent_buffers_set");
  if (hidden != nullptr && hidden->kind == pickle::Kind::call)
    hidden = hidden->arguments->as_sequence(1)[0];
  std::set<std::string_view> hidden_names;
  if (hidden != nullptr)
    std::ranges::transform(hidden->items, std::inserter(hidden_names, hidden_names.end()),
                           &pickle::Object::string);
  const auto is_persistent = [&](const Member& member) {
    return !hidden_names.contains(member.name);
  };
  std::vector<Member> members;
  add_members(members, state.find("_parameters"), [](const Member&) { return true; });
  add_members(members, state.find("_buffers"), is_persistent);
  add_members(members, state.find("_modules"), [](const Member&) { return true; });
  add_members(members, &state, [&](const Member& member) {
    return is_native(*member.value) ||
           (is_quantized &&
            (member.name == "scale" || member.name == "zero_point" || member.name == "dtype"));
  });
  std::erase_if(members, [&](const Member& member) {
    return !member.is_state &&
           (member.name == "_parameters" || member.name == "_buffers" || member.name == "_modules");
  });
  for (Member& member : members) {
    // A ScriptObject's state is its packed tensors and then its class's name. Use the tensors.
    if (member.value->kind == pickle::Kind::call &&
        class_of(*member.value) == "torch.ScriptObject" && member.value->state != nullptr)
      member.value = member.value->state->as_sequence(1)[0];
  }
  return members;
}

/// The members of the modules that torch pickles in a form of their own: compiled modules, fx graph
/// modules and quantized convolutions. Returns nullopt for any other object.
std::optional<std::vector<Member>> special_members(const pickle::Object& object) {
  const std::string_view name = class_of(object);
  const auto& arguments = object.arguments->items;
  if (name == "torch._dynamo.eval_frame.OptimizedModule" && !arguments.empty())
    return std::vector<Member>{{"_orig_mod", arguments[0], true}};
  if (name == "torch.fx.graph_module.reduce_graph_module" && !arguments.empty())
    return eager_members(*arguments[0], false);
  const bool is_convolution = name.find(".quantized.") != std::string_view::npos &&
                              name.find(".Conv") != std::string_view::npos;
  if (!is_convolution || object.state == nullptr || object.state->kind != pickle::Kind::tuple ||
      object.state->items.size() != 15)
    return std::nullopt;
  const auto& state = object.state->items;
  return std::vector<Member>{{"weight", state[10], true},
                             {"bias", state[11], true},
                             {"scale", state[12], true},
                             {"zero_point", state[13], true}};
}

}  // namespace

std::vector<const pickle::Object*> pairs_in(const pickle::Object& dict) {
  std::vector<const pickle::Object*> items(dict.items.begin(), dict.items.end());
  // Python 2 gives an OrderedDict its items as a list of pairs.
  if (dict.called() == "collections.OrderedDict" && !dict.arguments->items.empty()) {
    for (const auto* pair : dict.arguments->items[0]->as_sequence())
      std::ranges::copy(pair->as_sequence(2).first(2), std::back_inserter(items));
  }
  return items;
}

std::string_view class_of(const pickle::Object& call) {
  const pickle::Object* named = call.callee;
  if (call.called().ends_with(".__newobj__")) named = call.arguments->as_sequence(1)[0];
  if (call.called().find("._rebuild_from_type") != std::string_view::npos)
    named = call.arguments->as_sequence(2)[1];
  if (const pickle::Object* referenced = referenced_class(*named)) named = referenced;
  return named->kind == pickle::Kind::global ? named->string : "an unnamed class";
}

std::optional<std::vector<Member>> Modules::members(const pickle::Object& object) {
  if (object.kind != pickle::Kind::call) return std::nullopt;
  if (auto special = special_members(object)) return special;
  if (object.state == nullptr || object.state->kind != pickle::Kind::dict) return std::nullopt;
  const pickle::Object& state = *object.state;
  if (state.find("_parameters") != nullptr && state.find("_modules") != nullptr)
    return eager_members(state, class_of(object).find(".quantized.") != std::string_view::npos);
  const auto* declared = declared_in(class_of(object));
  if (declared == nullptr) return std::nullopt;
  const auto rank = [&](const Member& member) { return std::ranges::find(*declared, member.name); };
  std::vector<Member> members;
  add_members(members, &state, [&](const Member& member) {
    return rank(member) != declared->end() || is_native(*member.value);
  });
  std::ranges::stable_sort(members, {}, rank);
  return members;
}

const std::vector<std::string>* Modules::declared_in(std::string_view class_name) {
  if (container_ == nullptr || !class_name.starts_with(script_prefix)) return nullptr;
  const std::string scope(class_name.substr(0, class_name.rfind('.')));
  std::string path = scope;
  std::ranges::replace(path, '.', '/');
  if (const SourcePtr source =
          files_read_.insert(scope).second ? container_->member("code/" + path + ".py") : nullptr) {
    // torch generates this code, so its form is fixed: a line `class Name(Module):`, and under it
    // lines such as `__parameters__ = ["a", "b", ]`.
    const Buffer code = file_.read_header(*source, 0, source->size());
    source->check();
    std::vector<std::string>* names = nullptr;
    for (const auto characters : std::views::split(as_text(code.bytes()), '\n')) {
      const std::string_view line(characters.begin(), characters.end());
      if (line.starts_with("class "))
        names = line.ends_with("(Module):")
                    ? &classes_[scope + '.' + std::string(line.substr(6, line.find('(') - 6))]
                    : nullptr;
      if (names == nullptr ||
          (!line.starts_with("  __parameters__ = ") && !line.starts_with("  __buffers__ = ")))
        continue;
      bool quoted = true;
      for (const auto piece : std::views::split(line, '"')) {
        quoted = !quoted;
        if (quoted) names->emplace_back(piece.begin(), piece.end());
      }
    }
  }
  const auto found = classes_.find(class_name);
  return found == classes_.end() ? nullptr : &found->second;
}

}  // namespace tenfold::formats::torch
