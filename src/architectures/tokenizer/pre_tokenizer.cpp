// llama.cpp has a fixed list of pre-tokenizers, and a file names one. The name is found here from
// the steps in tokenizer.json, so it holds for any vocabulary.
#include <algorithm>

#include "architectures/tokenizer/vocabulary.h"
#include "core/fail.h"

namespace tenfold::architectures {
namespace {

struct PreTokenizer {
  std::string_view name;
  /// Its steps, as `spell` gives them.
  std::string steps;
  /// Whether a word that is a token is taken whole, whatever the merges would make of it.
  bool ignores_merges = false;
};

std::vector<PreTokenizer> pre_tokenizers() {
  const std::string contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
  const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
  const std::string words = contraction + "|" + lead + R"(\p{L}+)";
  const auto words_by_case = [&](const std::string& end) {
    return lead + upper + "*" + lower + "+" + end + "|" + lead + upper + "+" + lower + "*" + end;
  };
  const auto split = [](const std::string& letters, const char* digits, const char* slash) {
    return fmt::format(
        R"(split {}|\p{{N}}{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n{}]*|\s*[\r\n]+|\s+(?!\S)|\s+; bytes; )",
        letters, digits, slash);
  };
  return {{"gpt-2", "GPT-2's words; "},
          {"smollm", "digits; GPT-2's words; "},
          {"llama-bpe", split(words, "{1,3}", ""), true},
          {"dbrx", split(words, "{1,3}", "")},
          {"qwen2", split(words, "", "")},
          {"tekken", split(words_by_case(""), "", "/"), true},
          {"gpt-4o", split(words_by_case(contraction + "?"), "{1,3}", "/")}};
}

std::string spell(const Config& step) {
  const std::string type = step.text("type");
  if (type == "ByteLevel" && !step.flag("add_prefix_space", true))
    return step.flag("use_regex", true) ? "GPT-2's words" : "bytes";
  if (type == "Digits" && step.flag("individual_digits", false)) return "digits";
  // These patterns match all of any text, so keeping the matches alone comes to the same.
  if (type == "Split" &&
      step.text("behavior") == (step.flag("invert", false) ? "Removed" : "Isolated"))
    return "split " + step.section("pattern").text("Regex");
  return to_json(step.value());
}

}  // namespace

std::vector<Config> steps_of(const Config& stage) {
  if (stage.text("type") != "Sequence")
    return stage.empty() ? std::vector<Config>() : std::vector{stage};
  std::vector<Config> steps;
  for (const char* key : {"normalizers", "pretokenizers", "processors"}) {
    for (const Config& step : stage.sections(key))
      std::ranges::move(steps_of(step), std::back_inserter(steps));
  }
  return steps;
}

std::string pre_tokenizer_of(const Config& settings) {
  std::string steps;
  for (const Config& step : steps_of(settings.section("pre_tokenizer")))
    steps += spell(step) + "; ";
  const bool ignores_merges = settings.section("model").flag("ignore_merges", false);
  std::string name;
  for (const PreTokenizer& each : pre_tokenizers()) {
    if (each.steps == steps && (name.empty() || each.ignores_merges == ignores_merges))
      name = each.name;
  }
  if (name.empty())
    throw make_error(ErrorKind::unsupported,
                     "Tenfold knows no name of llama.cpp's for its pre-tokenizer: {}",
                     to_json(settings.section("pre_tokenizer").value()).substr(0, 600))
        .in_file(settings.file());
  return name;
}

}  // namespace tenfold::architectures
