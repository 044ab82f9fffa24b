#include <tenfold/open.h>

#include "core/fail.h"
#include "open/opener.h"
#include "passes/branch.h"
#include "passes/dequantize.h"
#include "passes/rename.h"
#include "passes/select.h"

namespace tenfold {

Archive open(const std::filesystem::path& path, const OpenOptions& options) {
  Archive archive;
  opening::run_opening(options.execution, [&] { archive = opening::Opener().open(path, options); });
  return archive;
}

Archive open(Buffer buffer, const OpenOptions& options) {
  return open(make_source(std::move(buffer)), options);
}

Archive open(const SourcePtr& source, const OpenOptions& options) {
  if (!source) fail(ErrorKind::invalid_argument, "the source is null");
  return opening::Opener().open(stores::alone(source), options);
}

Archive open(Archive archive, const OpenOptions& options) {
  if (!options.select.empty()) archive = passes::select_branch(std::move(archive), options.select);
  if (options.dequantize) archive = passes::dequantize(std::move(archive));
  passes::require_matches({&archive, 1}, options.include, options.exclude, options.execution);
  archive = passes::keep_matching(std::move(archive), options.include, options.exclude);
  if (options.rename.empty()) return archive;
  passes::Renamer renamer(options.rename);
  archive = passes::rename(std::move(archive), renamer);
  renamer.warn_of_unmatched(options.execution);
  return archive;
}

}  // namespace tenfold
