#include "convert/adapters.h"

#include <tenfold/text.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "convert/edits.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/read.h"
#include "open/opener.h"
#include "open/repository.h"
#include "stores/overlay.h"

namespace tenfold {
namespace {

constexpr const char* adapter_config = "adapter_config.json";
constexpr std::array vocabulary_files{
    "tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model",
    "tekken.json",    "vocab.json",      "vocab.txt"};
constexpr std::array other_tokenizer_files{"merges.txt", "tokenizer_config.json",
                                           "special_tokens_map.json", "added_tokens.json"};

using Homes = std::map<std::string, stores::StorePtr>;

std::vector<std::string> files_among(const stores::Store& folder,
                                     std::span<const char* const> names) {
  std::vector<std::string> held;
  std::ranges::copy_if(names, std::back_inserter(held),
                       [&](const char* name) { return folder.holds(name); });
  return held;
}

std::vector<std::string> tokenizer_files(const stores::Store& folder) {
  std::vector<std::string> names = files_among(folder, vocabulary_files);
  std::ranges::copy(files_among(folder, other_tokenizer_files), std::back_inserter(names));
  return names;
}

std::vector<std::string> template_files(const stores::Store& folder) {
  std::vector<std::string> names =
      files_among(folder, std::array{"chat_template.jinja", "chat_template.json"});
  std::ranges::copy_if(folder.list(true), std::back_inserter(names), [](const std::string& name) {
    return name.starts_with("additional_chat_templates/");
  });
  return names;
}

/// A tokenizer's files belong together, and so do a template's. So a set is replaced whole, or a
/// file of the model's could outrank or contradict the adapter's.
void take_files(const stores::StorePtr& adapter, const stores::Store& model, Homes& homes) {
  const auto tokenizer = Config::read(*adapter, "tokenizer_config.json");
  const std::vector<std::string> templates = template_files(*adapter);
  if (!files_among(*adapter, vocabulary_files).empty()) {
    for (const std::string& name : tokenizer_files(model)) homes[name] = nullptr;
  }
  if (!templates.empty() || (tokenizer && tokenizer->find("chat_template") != nullptr)) {
    for (const std::string& name : template_files(model)) homes[name] = nullptr;
  } else if (!tokenizer_files(*adapter).empty() && template_files(model).empty()) {
    // The model's template stays, though the file that it lies in may not.
    const Config old = Config::read(model, "tokenizer_config.json").value_or(Config());
    if (const Value* text = old.find("chat_template");
        text != nullptr && text->kind() == Value::Kind::string)
      homes["chat_template.jinja"] = stores::one_file(
          "chat_template.jinja", make_source(Buffer::copy_of(bytes_of(text->as_string()))));
  }
  for (const std::string& name : tokenizer_files(*adapter)) homes[name] = adapter;
  for (const std::string& name : templates) homes[name] = adapter;
}

/// The weights in a folder that has no adapter_config.json, or the adapter's in one that has.
Archive open_in(const stores::Place& place, const std::string& label, const OpenOptions& reading) {
  if (place.folder->holds(adapter_config)) {
    for (const char* name : {"adapter_model.safetensors", "adapter_model.bin"}) {
      if (place.folder->holds(name))
        return opening::Opener().open(place.folder->open_in_folder(name), reading);
    }
  }
  return opening::Opener().open(place, label, reading);
}

}  // namespace

Lora parse_lora(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view number = colon != std::string_view::npos ? text.substr(colon + 1) : "";
  if (number.starts_with('+')) number.remove_prefix(1);
  double strength = 1;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), strength);
  if (error != std::errc() || end != number.data() + number.size()) return {text};
  return {text.substr(0, colon), strength};
}

Adapters::Adapters(const ConvertOptions& options) : options_(options) {
  for (const Lora& lora : options.lora) {
    if (!std::isfinite(lora.strength))
      fail(ErrorKind::invalid_argument, "an adapter's strength is a finite number, not {}",
           lora.strength);
    opening::run_opening(options.save.execution,
                         [&] { in_file(display_name(lora.path), [&] { add(lora); }); });
  }
}

void Adapters::add(const Lora& lora) {
  const std::string label = display_name(lora.path);
  const stores::Place place = opening::locate(lora.path);
  OpenOptions reading = reading_options(options_);
  reading.select.clear();
  const Archive file =
      place.folder ? open_in(place, label, reading) : opening::Opener().open(place, label, reading);
  if (const auto empty = opening::empty_weights(file); !empty.empty())
    throw Error(ErrorKind::invalid_file, std::string(opening::empty_weight_advice))
        .in_tensor(empty[0]);

  // Single files often share a folder with others, so a config beside one is not always its own.
  const stores::StorePtr& folder = place.folder ? place.folder : place.file.folder;
  const bool is_peft = place.folder || place.file.name.native().starts_with("adapter_model") ||
                       (!file.empty() && file.begin()->name.starts_with(passes::lora::peft_prefix));
  const auto config = is_peft ? Config::read(*folder, adapter_config) : std::nullopt;
  adapters_.push_back(passes::lora::read_adapter(file, config, label, lora.strength));
  if (config) folders_.push_back(folder);
}

void Adapters::merge_into(std::span<passes::lora::Model> models) const {
  if (!empty()) passes::lora::merge(models, adapters_, options_.save);
}

Adapters::Files Adapters::over(const stores::StorePtr& model) const {
  if (empty() || !model->holds("config.json")) return {model, {}};
  Homes homes;
  for (const char* name : {adapter_config, "adapter_model.safetensors", "adapter_model.bin"}) {
    if (model->holds(name)) homes[name] = nullptr;
  }
  for (const stores::StorePtr& adapter : folders_) {
    const Homes earlier = homes;
    take_files(adapter, *stores::overlay(model, earlier), homes);
    std::vector<std::string> lost;
    for (const auto& [name, home] : earlier) {
      const stores::StorePtr& now = homes.at(name);
      if (home && now != home && (!now || !io::same_bytes({home->open(name)}, {now->open(name)})))
        lost.push_back(name);
    }
    if (!lost.empty())
      warn(options_.save.execution,
           "the adapters differ in these files, and the last one's count: " + quote_some(lost));
  }
  Files files{stores::overlay(model, homes), {}};
  for (const auto& [name, home] : homes) {
    if (!home && model->holds(name)) files.hidden.push_back(name);
  }
  return files;
}

}  // namespace tenfold
