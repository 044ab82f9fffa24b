#include "passes/lora/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "codecs/python_json.h"
#include "core/fail.h"
#include "core/text.h"
#include "passes/renamer.h"

namespace tenfold::passes::lora {
namespace {

/// Whether Python takes it for true.
bool is_set(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::null:
      return false;
    case Value::Kind::boolean:
      return value.as_bool();
    case Value::Kind::array:
      return !value.as_array().empty();
    case Value::Kind::map:
      return !value.as_map().empty();
    default:
      return true;
  }
}

/// PEFT turns each variant of LoRA on by a `use_` or a `_config` field, so one that is newer than
/// this code is refused too.
bool changes_the_algebra(std::string_view key) {
  constexpr std::array harmless{"use_rslora",      "use_dora",       "eva_config",
                                "megatron_config", "runtime_config", "velora_config"};
  constexpr std::array others{"trainable_token_indices", "layer_replication",
                              "alora_invocation_tokens"};
  return std::ranges::count(others, key) != 0 ||
         ((key.starts_with("use_") || key.ends_with("_config")) &&
          std::ranges::count(harmless, key) == 0);
}

void check_supported(const Config& config) {
  if (const std::string kind = config.text("peft_type", "LORA"); kind != "LORA")
    fail(ErrorKind::unsupported, "its peft_type is {}, and Tenfold merges only LORA", quote(kind));
  const Value* start = config.find("init_lora_weights");
  constexpr std::array keep_the_base{"gaussian", "eva", "orthogonal"};
  if (start != nullptr && start->kind() == Value::Kind::string &&
      std::ranges::count(keep_the_base, lowercase(start->as_string())) == 0)
    fail(ErrorKind::unsupported,
         "its init_lora_weights is {}, so it may have been trained on a changed base; have PEFT "
         "save it as a plain LoRA, with path_initial_model_for_weight_conversion",
         quote(start->as_string()));
  for (const auto& [key, value] : config.fields()) {
    if (is_set(value) && changes_the_algebra(key.as_string()))
      fail(ErrorKind::unsupported, "it sets {}, which Tenfold does not merge",
           quote(key.as_string()));
  }
  for (const char* key : {"r", "lora_alpha"}) {
    if (config.find(key) == nullptr) reject("it has no {}", quote(key));
  }
}

/// The value of the first pattern that matches the whole of a name, or its end after a dot.
double by_pattern(const Config& patterns, const std::string& name, double otherwise) {
  for (const auto& [key, value] : patterns.fields()) {
    const Rename to_nothing{fmt::format(R"(^(.*\.)?({})$)", key.as_string()), ""};
    if (in_file(patterns.file(), [&] {
          return Renamer(std::span(&to_nothing, 1)).apply(name);
        }).empty())
      return patterns.number(key.as_string(), otherwise);
  }
  return otherwise;
}

/// The texts in a field that is one, or a list of them.
std::vector<std::string> texts_of(const Config& config, std::string_view key) {
  const Value* value = config.find(key);
  if (value != nullptr && value->kind() == Value::Kind::string) return {value->as_string()};
  std::vector<std::string> texts;
  for (const Value& item : config.list(key))
    texts.push_back(in_file(config.file(), [&] { return item.as_string(); }));
  return texts;
}

}  // namespace

Settings::Settings(const std::optional<Config>& config, const Attributes& metadata) {
  if (config) {
    by_prefix_.emplace("", *config);
  } else if (const Value* text = metadata.find("lora_adapter_metadata")) {
    // Its keys are as in "unet.lora_alpha".
    const Value fields = codecs::parse_python_json(text->as_string());
    std::map<std::string, Value::Map> parts;
    for (const auto& [key, value] : fields.as_map()) {
      const std::string& name = key.as_string();
      parts[name.substr(0, name.find('.') + 1)].emplace_back(name.substr(name.find('.') + 1),
                                                             value);
    }
    for (auto& [prefix, part] : parts) by_prefix_.emplace(prefix, Config(std::move(part), ""));
  }
  for (const auto& each : by_prefix_)
    in_file(each.second.file(), [&] { check_supported(each.second); });
}

Config Settings::top() const { return by_prefix_.contains("") ? by_prefix_.at("") : Config(); }

std::pair<const Config*, std::string> Settings::find(const std::string& module) const {
  const auto own = by_prefix_.find(module.substr(0, module.find('.') + 1));
  if (own != by_prefix_.end()) return {&own->second, module.substr(own->first.size())};
  const auto common = by_prefix_.find("");
  return {common != by_prefix_.end() ? &common->second : nullptr,
          module.substr(module.starts_with(peft_prefix) ? peft_prefix.size() : 0)};
}

double Settings::scale(const std::string& module, std::string_view parameter,
                       std::uint64_t rank) const {
  auto [config, name] = find(module);
  if (config == nullptr) return 1;
  if (targets(module, parameter)) name.append(".").append(parameter);
  const double stated = by_pattern(config->section("rank_pattern"), name, config->number("r", 0));
  if (stated != static_cast<double>(rank))
    reject("its rank is {}, but the adapter's config gives {}", rank, stated);
  const double alpha =
      by_pattern(config->section("alpha_pattern"), name, config->number("lora_alpha", 0));
  return alpha / (config->flag("use_rslora", false) ? std::sqrt(stated) : stated);
}

std::optional<bool> Settings::uses_dora(const std::string& module) const {
  const Config* config = find(module).first;
  return config != nullptr ? std::optional(config->flag("use_dora", false)) : std::nullopt;
}

bool Settings::saves_module(std::string_view module) const {
  return !top().flag("ensure_weight_tying", false) &&
         std::ranges::any_of(texts_of(top(), "modules_to_save"),
                             [&](const std::string& ending) { return module.ends_with(ending); });
}

bool Settings::targets(std::string_view module, std::string_view parameter) const {
  const std::string name = fmt::format(".{}.{}", module, parameter);
  return std::ranges::any_of(texts_of(top(), "target_parameters"), [&](const std::string& ending) {
    return name.ends_with('.' + ending);
  });
}

bool Settings::targets_all_layers() const {
  const Config config = top();
  const Value* modules = config.find("target_modules");
  const Value* excluded = config.find("exclude_modules");
  return modules != nullptr && modules->kind() == Value::Kind::array &&
         config.find("layers_to_transform") == nullptr &&
         (excluded == nullptr || !is_set(*excluded)) &&
         std::ranges::none_of(texts_of(config, "target_modules"), [](const std::string& name) {
           return name.find('.') != std::string::npos;
         });
}

std::string Settings::model_class() const {
  const std::string task = top().text("task_type");
  if (task == "CAUSAL_LM") return "ForCausalLM";
  if (task == "SEQ_CLS") return "ForSequenceClassification";
  if (task == "TOKEN_CLS") return "ForTokenClassification";
  return top().section("auto_mapping").text("base_model_class");
}

bool Settings::has_old_experts() const {
  // The field itself is older than that change.
  const std::string version = top().text("peft_version", "0.0");
  unsigned minor = 0;
  if (!version.starts_with("0.")) return false;
  std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  return minor < 19;
}

}  // namespace tenfold::passes::lora
