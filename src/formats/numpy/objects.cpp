#include "formats/numpy/objects.h"

#include "core/fail.h"
#include "core/text.h"
#include "formats/table.h"
#include "io/source.h"
#include "stores/unpacked.h"

namespace tenfold::formats::numpy {

std::optional<Archive> tensors_in_objects(const Tensor& array, const InputFile& file) try {
  const Part& part = array.parts()[0];
  if (!part.opaque || part.opaque->name != "'|O'" || part.source->size() < 2) return std::nullopt;
  // Only a pickle goes to the other readers, so that arrays cannot hold each other without end.
  const Buffer start = io::fetch(*part.source, 0, 2);
  if (const std::string_view text = as_text(start.bytes());
      text[0] != '\x80' || text[1] < 2 || text[1] > 5)
    return std::nullopt;
  if (!file.member_reader() || !is_allowed("torch", file.limits())) return std::nullopt;
  stores::StoredFile pickle =
      stores::alone(io::as_file(stores::seekable(part.source), file.source()->name(), ""));
  pickle.name = file.name();
  return file.member_reader()(pickle, file.options());
} catch (const Error& error) {
  if (error.kind() != ErrorKind::invalid_file && error.kind() != ErrorKind::unsupported) throw;
  return std::nullopt;
}

}  // namespace tenfold::formats::numpy
