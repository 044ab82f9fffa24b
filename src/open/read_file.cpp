#include "open/read_file.h"

#include "core/fail.h"
#include "formats/table.h"
#include "open/unrecognised.h"
#include "passes/checksums.h"

namespace tenfold::opening {

using formats::InputFile;

Archive reading(const ByteSource& source, const std::function<Archive()>& body) {
  try {
    return body();
  } catch (Error& error) {
    error.in_file(source.name());
    if (error.kind() != ErrorKind::invalid_argument && error.kind() != ErrorKind::cast) throw;
    Error fault(ErrorKind::invalid_file, error.message(), error.offset());
    if (error.tensor()) fault.in_tensor(*error.tensor());
    throw fault.in_file(error.file());
  }
}

std::optional<Archive> read_format(const InputFile& file) {
  for (const formats::Format& format : formats::all()) {
    if (!formats::is_allowed(format.id, file.limits()) || !format.detect(file)) continue;
    Archive archive = format.read(file);
    set_format(archive, std::string(format.id));
    passes::attach_checksums(archive, file);
    return archive;
  }
  return std::nullopt;
}

Archive read_shard(const io::Resolver& folder, const std::string& name,
                   const OpenOptions& options) {
  const SourcePtr source = folder.open(name);
  return reading(*source, [&] {
    const InputFile file(source, source->name(), options);
    if (auto archive = read_format(file)) return *std::move(archive);
    if (!options.limits.formats.empty()) formats::refuse_format(options.limits);
    reject_unrecognised(file, name);
  });
}

}  // namespace tenfold::opening
