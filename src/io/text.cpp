#include "io/text.h"

#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"

namespace tenfold::io {

std::string read_text(const ByteSource& file, std::uint64_t most_bytes) {
  if (file.size() > most_bytes)
    throw make_error(ErrorKind::limit, "it has {} bytes; the limit is {}", file.size(), most_bytes)
        .in_file(file.name());
  const Buffer bytes = fetch(file, 0, file.size());
  std::string_view rest = as_text(bytes.bytes());
  if (!is_utf8(rest))
    throw Error(ErrorKind::invalid_file, "it is not UTF-8 text").in_file(file.name());
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  std::string text;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    if (!rest.starts_with("\r\n")) text += rest[0];
  }
  return text;
}

}  // namespace tenfold::io
