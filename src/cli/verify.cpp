#include <fmt/format.h>
#include <tenfold/text.h>
#include <tenfold/verify.h>

#include "cli/commands.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

std::string as_text(const Verification& result, const std::string& file) {
  std::string text;
  for (const auto& [tensor, message] : result.problems) {
    text += fmt::format("{}: {}{}\n", file,
                        tensor ? fmt::format("tensor \"{}\": ", printable(*tensor)) : "", message);
  }
  if (!result.ok() && result.checked + result.unchecked == 0) return text;
  return text + fmt::format("{}: {}; {} with a checksum, {} without\n", file,
                            result.ok() ? "ok" : count_of(result.problems.size(), "problem"),
                            count_of(result.checked, "tensor"), result.unchecked);
}

}  // namespace

Exit verify(const Arguments& arguments, Console& console) {
  const Verification result = tenfold::verify(arguments.source, arguments.open);
  if (arguments.json) {
    console.result(to_json(result) + '\n');
  } else if (result.ok()) {
    console.success(as_text(result, printable(display_name(arguments.source))));
  } else {
    console.result(as_text(result, printable(display_name(arguments.source))));
  }
  return result.ok() ? Exit::ok : Exit::found_fault;
}

}  // namespace tenfold::cli
