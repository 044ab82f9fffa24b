#pragma once

#include <tenfold/open.h>
#include <tenfold/save.h>

#include <string>

#include "cli/console.h"

namespace tenfold::cli {

enum class Exit : std::uint8_t { ok = 0, found_fault = 1, failed = 2 };

/// Everything that the command line can say. Each command reads its own share.
struct Arguments {
  std::string source;
  std::string target;
  OpenOptions open;
  SaveOptions save;
  bool json = false;
  bool dry_run = false;
  bool sha256 = false;
};

Exit ls(const Arguments& arguments, Console& console);
Exit convert(const Arguments& arguments, Console& console);
Exit hash(const Arguments& arguments, Console& console);
Exit verify(const Arguments& arguments, Console& console);

}  // namespace tenfold::cli
