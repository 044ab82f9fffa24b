#include <tenfold/hash.h>

#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"

namespace tenfold {

std::string hash(const Archive& archive, std::string_view algorithm, const Execution& execution) {
  for (const auto known : {codecs::Algorithm::xxh3, codecs::Algorithm::sha256}) {
    if (algorithm == to_string(known)) return formats::content_digest(archive, known, execution);
  }
  fail(ErrorKind::invalid_argument, "unknown algorithm {}; choose xxh3 or sha256",
       quote(algorithm));
}

}  // namespace tenfold
