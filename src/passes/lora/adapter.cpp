#include "passes/lora/adapter.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "model/layout.h"

namespace tenfold::passes::lora {
namespace {

enum class Role : std::uint8_t { down, up, alpha, lengths, bias };

/// What follows the module's name in a key, before any ".weight".
struct Ending {
  std::string_view text;
  Role role;
  bool is_embedding = false;
};

constexpr auto endings = std::to_array<Ending>({
    {".lora_A", Role::down},
    {".lora_B", Role::up},
    {".lora_embedding_A", Role::down, true},
    {".lora_embedding_B", Role::up, true},
    {".lora_magnitude_vector", Role::lengths},
    {".lora_down", Role::down},
    {".lora_up", Role::up},
    {".alpha", Role::alpha},
    {".lora.down", Role::down},
    {".lora.up", Role::up},
    {".lora_linear_layer.down", Role::down},
    {".lora_linear_layer.up", Role::up},
    {"_lora.down", Role::down},
    {"_lora.up", Role::up},
});

/// Parts of keys that only other algebra has.
constexpr auto other_kinds = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".hada_w", "LoHa"},
    {".lokr_w", "LoKr"},
    {".oft_", "OFT"},
    {".boft_", "BOFT"},
    {".ia3_l", "IA3"},
    {".lora_E", "AdaLoRA"},
    {".lora_mid", "LoCon with Tucker decomposition"},
    {".dora_scale", "LyCORIS's DoRA"},
    {".vera_lambda", "VeRA"},
    {"prompt_embeddings", "prompt tuning"},
    {"trainable_tokens_delta", "trainable tokens"},
});

bool cut_ending(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

struct Key {
  std::string module;
  Role role;
  bool is_embedding;
};

std::optional<Key> parse_key(std::string_view key) {
  const bool is_bias = !cut_ending(key, ".weight") && cut_ending(key, ".bias");
  // PEFT may leave the adapter's own name in, as in "lora_A.default.weight".
  const std::string_view unnamed = key.substr(0, key.rfind('.'));
  for (const Ending& ending : endings) {
    std::string_view module = key;
    if (!cut_ending(module, ending.text)) {
      module = unnamed;
      if (!ending.text.starts_with(".lora_") || !cut_ending(module, ending.text)) continue;
    }
    if (is_bias && ending.role != Role::up) return std::nullopt;
    return Key{std::string(module), is_bias ? Role::bias : ending.role, ending.is_embedding};
  }
  return std::nullopt;
}

/// Older diffusers put the layers on an attention's processor.
std::string without_processor(std::string module) {
  const std::size_t at = module.find(".processor.");
  if (at == std::string::npos) return module;
  module.erase(at, std::string_view(".processor").size());
  return module.ends_with(".to_out") ? module + ".0" : module;
}

/// The tensors of a layer, by their roles, while they are being found.
struct Found {
  std::map<Role, Archive::Entry> tensors;
  bool is_embedding = false;
};

Layer make_layer(std::string_view module, const Found& found) {
  const auto take = [&](Role role) {
    const auto entry = found.tensors.find(role);
    return entry != found.tensors.end() ? std::optional(entry->second.tensor) : std::nullopt;
  };
  const auto down = take(Role::down);
  const auto up = take(Role::up);
  if (!down || !up)
    throw make_error(ErrorKind::invalid_file, "its layer has no {} matrix",
                     down ? "B, or up," : "A, or down,")
        .in_tensor(found.tensors.begin()->second.name);
  Layer layer{
      "", *down, *up, take(Role::alpha), take(Role::lengths), take(Role::bias), found.is_embedding};
  while (cut_ending(module, ".base_layer")) ++layer.depth;
  layer.module = without_processor(std::string(module));
  for (const auto& [role, entry] : found.tensors) {
    const Tensor& tensor = entry.tensor;
    const bool fits = role == Role::alpha ? tensor.size() == 1 && is_numeric(tensor.dtype())
                                          : is_floating(tensor.dtype()) && tensor.size() != 0 &&
                                                (role > Role::up || tensor.shape().size() >= 2);
    if (!is_dense(tensor) || !fits)
      throw make_error(ErrorKind::invalid_file, "no LoRA has such a tensor: {} {} {}",
                       tensor.layout(), to_string(tensor.dtype()), to_string(tensor.shape()))
          .in_tensor(entry.name);
    layer.keys.push_back(entry.name);
  }
  if (up->size() / up->shape()[0] != down->shape()[0])
    throw make_error(ErrorKind::invalid_file, "its rank is {}, but its other half has the shape {}",
                     down->shape()[0], to_string(up->shape()))
        .in_tensor(layer.keys[0]);
  return layer;
}

/// Beside the trained copy of an embedding, PEFT may save the frozen one that the copy replaces.
bool is_outdated_original(std::string name, const Archive& file) {
  constexpr std::string_view part = ".original_module";
  const std::size_t at = name.find(part);
  return at != std::string::npos && file.contains(name.erase(at, part.size()));
}

Replacement make_replacement(const Archive::Entry& entry, const Settings& settings) {
  std::string name = entry.name;
  if (const std::size_t at = name.find(".base_layer."); at != std::string::npos)
    return {entry.name, name.erase(at, std::string_view(".base_layer").size()), entry.tensor,
            false};
  if (const std::size_t at = name.find(".modules_to_save."); at != std::string::npos) {
    name.erase(at, std::string_view(".modules_to_save").size());
    // The adapter's own name follows, unless the parameter's does.
    if (const std::size_t next = name.find('.', at + 1); next != std::string::npos)
      name.erase(at, next - at);
    return {entry.name, name, entry.tensor, true};
  }
  return {entry.name, name, entry.tensor, settings.saves_module(name.substr(0, name.rfind('.')))};
}

}  // namespace

Adapter read_adapter(const Archive& file, const std::optional<Config>& config, std::string label,
                     double strength) {
  Adapter adapter{std::move(label), strength, file, Settings(config, file.metadata())};
  std::vector<std::string> modules;
  std::map<std::string, Found> layers;
  for (const Archive::Entry& entry : file) {
    for (const auto& [part, kind] : other_kinds) {
      if (entry.name.find(part) != std::string::npos)
        throw make_error(ErrorKind::unsupported, "it is of {}, which Tenfold does not merge", kind)
            .in_tensor(entry.name);
    }
    const auto key = parse_key(entry.name);
    if (!key) {
      if (is_outdated_original(entry.name, file)) continue;
      adapter.replacements.push_back(make_replacement(entry, adapter.settings));
      continue;
    }
    const auto [found, is_new] = layers.try_emplace(key->module);
    if (is_new) modules.push_back(key->module);
    found->second.is_embedding |= key->is_embedding;
    if (const auto [old, is_first] = found->second.tensors.emplace(key->role, entry); !is_first)
      reject("it holds more than one adapter: {} and {}", quote(old->second.name),
             quote(entry.name));
  }
  if (modules.empty())
    fail(ErrorKind::invalid_argument,
         "it is no LoRA adapter, since no tensor is named as a LoRA's is");
  for (const std::string& module : modules) {
    const Layer& layer = adapter.layers.emplace_back(make_layer(module, layers.at(module)));
    if (!config && !layer.alpha && module.starts_with(peft_prefix))
      fail(ErrorKind::file_not_found,
           "PEFT saved it, but no adapter_config.json is beside it to give its scale");
  }
  return adapter;
}

}  // namespace tenfold::passes::lora
