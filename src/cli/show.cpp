#include <tenfold/show.h>

#include "cli/commands.h"

namespace tenfold::cli {

Exit show(const Arguments& arguments, Console& console) {
  const std::string text =
      tenfold::show(open(arguments.source, arguments.open), arguments.expression);
  // Jinja ignores one line break at a template's end, but not a second.
  console.result(text.ends_with('\n') ? text : text + '\n');
  return Exit::ok;
}

}  // namespace tenfold::cli
