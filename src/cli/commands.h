#pragma once

#include <tenfold/open.h>
#include <tenfold/save.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"
#include "cli/ranking.h"

namespace tenfold::cli {

enum class Exit : std::uint8_t { ok = 0, found_fault = 1, failed = 2 };

/// Everything that the command line can say. Each command reads its own share.
struct Arguments {
  /// For `show`, `stats` and `diff`, which also has `other`.
  std::string source;
  std::string other;
  /// The sources of the other commands. For `convert` and `blend`, the target follows them.
  std::vector<std::string> paths;
  std::string expression;
  std::string html;
  std::string algorithm = "xxh3";
  std::vector<std::string> rename;
  std::vector<std::string> meta;
  std::vector<std::string> meta_file;
  std::vector<std::string> tensor_type;
  std::vector<std::string> lora;
  std::string method = "linear";
  std::vector<double> weights;
  std::string base_model;
  std::string config_from;
  std::string imatrix;
  bool tensors_only = false;
  std::optional<double> atol;
  std::optional<double> rtol;
  bool metadata = false;
  OpenOptions open;
  SaveOptions save;
  unsigned threads = 0;
  bool quiet = false;
  bool json = false;
  bool dry_run = false;
  bool force = false;
  bool tree = false;
  bool check = false;
  Ranking ranking;
};

Exit ls(const Arguments& arguments, Console& console);
Exit convert(const Arguments& arguments, Console& console);
Exit blend(const Arguments& arguments, Console& console);
Exit show(const Arguments& arguments, Console& console);
Exit stats(const Arguments& arguments, Console& console);
Exit diff(const Arguments& arguments, Console& console);
Exit hash(const Arguments& arguments, Console& console);
Exit verify(const Arguments& arguments, Console& console);

}  // namespace tenfold::cli
