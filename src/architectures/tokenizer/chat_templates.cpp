// Of a template's three homes, chat_template.jinja wins, then chat_template.json, then the
// tokenizer's config.
#include <algorithm>
#include <cctype>
#include <map>

#include "architectures/tokenizer/special_tokens.h"
#include "core/fail.h"
#include "io/text.h"

namespace tenfold::architectures {
namespace {

std::map<std::string, std::string> templates_in(const stores::Store& folder,
                                                const Config& tokenizer_config) {
  std::map<std::string, std::string> templates;
  const auto text_of = [&](const std::string& name) {
    return io::read_text(*folder.open(name), 64 << 20);
  };
  if (folder.holds("chat_template.jinja")) {
    templates["default"] = text_of("chat_template.jinja");
    for (const std::filesystem::path name : folder.list(true)) {
      if (name.parent_path() == "additional_chat_templates" && name.extension() == ".jinja")
        templates[name.stem()] = text_of(name);
    }
    return templates;
  }
  const Config config = Config::read(folder, "chat_template.json").value_or(tokenizer_config);
  const Value* value = config.find("chat_template");
  if (value == nullptr) return {};
  if (value->kind() != Value::Kind::array) return {{"default", config.text("chat_template")}};
  for (const Config& each : config.sections("chat_template"))
    templates[each.text("name")] = each.text("template");
  return templates;
}

}  // namespace

void describe_chat_templates(const stores::Store& folder, const Config& tokenizer_config,
                             Attributes& keys) {
  Value::Array others;
  for (auto& [given, text] : templates_in(folder, tokenizer_config)) {
    std::string name = given;
    std::ranges::replace_if(
        name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
    if (name != "default") others.emplace_back(name);
    keys.set(name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name,
             std::move(text));
  }
  if (!others.empty())
    keys.set("tokenizer.chat_templates", Value(std::move(others), DType::string));
}

}  // namespace tenfold::architectures
