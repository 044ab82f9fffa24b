#include <tenfold/hash.h>
#include <tenfold/text.h>

#include "cli/sources.h"

namespace tenfold::cli {

Exit hash(const Arguments& arguments, Console& console) {
  return for_each_source(arguments, console, [&](const std::string& source) {
    const std::string digest =
        tenfold::hash(open(source, arguments.open), arguments.algorithm, arguments.open.execution);
    return Finding{arguments.json ? to_json(Value::Map{{"digest", digest}})
                                  : digest + "  " + printable(display_name(source)) + '\n'};
  });
}

}  // namespace tenfold::cli
