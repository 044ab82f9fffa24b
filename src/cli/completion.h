#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenfold::cli {

struct Flag {
  /// Without its dashes.
  std::string name;
  /// Its short form, if it has one.
  std::string letter;
  /// What stands for its value in the help; empty if it takes none.
  std::string placeholder;
  std::string group;
  std::string help;
  bool takes_value;
  /// The values that it usually takes, with spaces between.
  std::string values;
};

struct Usage {
  std::string command;
  std::string help;
  /// As in "SRC... DST [FLAGS]".
  std::string arguments;
  std::string examples;
  std::vector<Flag> flags{};
};

/// A script for "bash", "zsh" or "fish" that completes the commands, their flags and files.
std::string completion_script(std::string_view shell, const std::vector<Usage>& commands);

}  // namespace tenfold::cli
