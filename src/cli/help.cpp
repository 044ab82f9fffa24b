#include "cli/help.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace tenfold::cli {
namespace {

/// A term, and its meaning in a column beside it.
std::string entry(const std::string& term, const std::string& meaning, std::size_t column) {
  constexpr std::size_t line_width = 80;
  std::string text = fmt::format("  {:<{}}", term + ' ', column - 3);
  std::size_t used = text.size();
  std::istringstream words(meaning);
  for (std::string word; words >> word; used += 1 + word.size()) {
    if (used + 1 + word.size() > line_width) {
      text += '\n' + std::string(column - 1, ' ');
      used = column - 1;
    }
    text += ' ' + word;
  }
  return text + '\n';
}

std::string spelling(const Flag& flag) {
  const std::string names = (flag.letter.empty() ? "" : '-' + flag.letter + ',') + "--" + flag.name;
  if (flag.placeholder.empty() || flag.placeholder.starts_with('['))
    return names + flag.placeholder;
  return names + ' ' + flag.placeholder;
}

}  // namespace

std::string help_for(const Usage& usage) {
  std::string text =
      fmt::format("{}\n\nUsage: tenfold {} {}\n", usage.help, usage.command, usage.arguments);
  std::vector<std::string> groups;
  for (const Flag& flag : usage.flags) {
    if (std::ranges::count(groups, flag.group) == 0) groups.push_back(flag.group);
  }
  std::ranges::stable_partition(groups,
                                [](const std::string& group) { return group != "General"; });
  for (const std::string& group : groups) {
    text += fmt::format("\n{}:\n", group);
    for (const Flag& flag : usage.flags) {
      if (flag.group == group) text += entry(spelling(flag), flag.help, 26);
    }
  }
  return text + fmt::format("\nExamples:\n{}\n", usage.examples);
}

std::string help_for_all(const std::vector<Usage>& commands) {
  std::string text =
      "Opens, checks and converts tensor files and models.\n\n"
      "Usage: tenfold COMMAND ...\n"
      "       tenfold COMMAND --help\n"
      "       tenfold --version\n\nCommands:\n";
  for (const Usage& usage : commands) text += entry(usage.command, usage.help, 15);
  return text +
         "\nA source is a tensor file, an index.json, a folder or a URL.\n"
         "Exit status: 0 fine; 1 damage, a difference or a NaN found; 2 any other failure.\n\n"
         "Examples:\n"
         "  tenfold ls hf://openai/whisper-tiny --tree\n"
         "  tenfold convert model/ model.gguf --quantize q4_k_m\n"
         "  tenfold convert model.pt model.safetensors --dtype bf16\n"
         "  tenfold diff model.pt model.safetensors --rtol 0.01\n";
}

}  // namespace tenfold::cli
