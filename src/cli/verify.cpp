#include <fmt/format.h>
#include <tenfold/text.h>
#include <tenfold/verify.h>

#include "cli/sources.h"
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
  return for_each_source(arguments, console, [&](const std::string& source) {
    const Verification result = tenfold::verify(source, arguments.open);
    return Finding{
        arguments.json ? to_json(result) : as_text(result, printable(display_name(source))),
        result.ok() ? Exit::ok : Exit::found_fault, result.ok()};
  });
}

}  // namespace tenfold::cli
