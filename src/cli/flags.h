/// The flags of each command, in the groups that --help shows.
#pragma once

#include <CLI/CLI.hpp>
#include <vector>

#include "cli/commands.h"
#include "cli/completion.h"

namespace tenfold::cli {

/// Adds flags to a command. They write to `arguments`, which outlives the parsing.
class Flags {
 public:
  Flags(CLI::App& app, Arguments& arguments) : app_(app), arguments_(arguments) {}

  void add_for_ls();
  void add_for_show();
  void add_for_stats();
  void add_for_diff();
  void add_for_hash();
  void add_for_convert();
  void add_for_blend();
  void add_json();
  /// Those that every command has.
  void add_common();

 private:
  template <class Field>
  CLI::Option* value(const char* name, const char* placeholder, Field& field,
                     const std::string& help);
  template <class Field, class Parse>
  void parsed(const char* name, const char* placeholder, Field& field, Parse parse,
              const std::string& help);
  void repeatable(const char* name, const char* placeholder, std::vector<std::string>& values,
                  const std::string& help);
  void flag(const char* name, bool& field, const char* help);

  void add_ranking(const std::string& columns);
  void add_dequantize();
  void add_html();
  void add_types();
  void add_model_edits();
  void add_files();
  void add_writing();

  CLI::App& app_;
  Arguments& arguments_;
  /// The group that flags join as they are added.
  std::string group_;
};

/// The flags that a command has been given.
std::vector<Flag> flags_of(const CLI::App& app);

}  // namespace tenfold::cli
