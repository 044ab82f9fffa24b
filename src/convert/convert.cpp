#include <tenfold/convert.h>
#include <tenfold/error.h>

#include "convert/edits.h"
#include "save/save.h"

namespace tenfold {
namespace {

/// Opens the sources and edits them into the one archive that is saved.
Archive prepare(std::vector<Source> sources, const std::string& format,
                const ConvertOptions& options) {
  const OpenOptions reading{
      .strict = options.save.strict, .limits = options.limits, .execution = options.save.execution};
  std::vector<Archive> archives;
  archives.reserve(sources.size());
  for (Source& source : sources)
    archives.push_back(
        std::visit([&](auto& each) { return open(std::move(each), reading); }, source));
  return apply_edits(std::move(archives), format, options);
}

}  // namespace

SavePlan convert(std::vector<Source> sources, const std::filesystem::path& target,
                 const ConvertOptions& options) {
  SaveOptions writing = options.save;
  writing.force = options.force;
  const std::string format = writing.format.empty() ? format_of(target) : writing.format;
  return saving::to_path(prepare(std::move(sources), format, options), target, writing,
                         options.dry_run);
}

SavePlan convert(Source source, const std::filesystem::path& target,
                 const ConvertOptions& options) {
  std::vector<Source> sources;
  sources.push_back(std::move(source));
  return convert(std::move(sources), target, options);
}

Buffer convert_to_buffer(std::vector<Source> sources, const ConvertOptions& options) {
  if (options.dry_run) throw Error(ErrorKind::invalid_argument, "a dry run needs a path");
  return saving::to_buffer(prepare(std::move(sources), options.save.format, options), options.save);
}

}  // namespace tenfold
