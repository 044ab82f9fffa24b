#include "cli/sources.h"

#include <fmt/ranges.h>
#include <tenfold/text.h>

#include <algorithm>

namespace tenfold::cli {

Exit for_each_source(const Arguments& arguments, Console& console,
                     const std::function<Finding(const std::string&)>& look) {
  const bool are_several = arguments.paths.size() > 1;
  Exit worst = Exit::ok;
  std::vector<std::string> objects;
  for (const std::string& source : arguments.paths) {
    try {
      const Finding found = look(source);
      worst = std::max(worst, found.status);
      if (!arguments.json) {
        found.is_only_success ? console.success(found.text) : console.result(found.text);
      } else if (are_several) {
        objects.push_back(fmt::format("{{\"path\":{},{}", to_json(display_name(source)),
                                      std::string_view(found.text).substr(1)));
      } else {
        console.result(found.text);
        console.result("\n");
      }
    } catch (Error& error) {
      if (!are_several) throw;
      console.error(error);
      worst = Exit::failed;
    }
  }
  if (arguments.json && are_several) console.result(fmt::format("[{}]\n", fmt::join(objects, ",")));
  return worst;
}

}  // namespace tenfold::cli
