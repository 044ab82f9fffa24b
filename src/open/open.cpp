#include <tenfold/open.h>

#include "core/fail.h"
#include "io/file.h"
#include "io/job.h"
#include "open/opener.h"

namespace tenfold {

Archive open(const std::filesystem::path& path, const OpenOptions& options) {
  // Reading headers may mean waiting. That can be cancelled, but is not progress.
  Execution execution = options.execution;
  execution.progress = nullptr;
  Archive archive;
  io::Job(execution, 0).run(1, [&] {
    io::File::CheckLater rewrites;
    archive = opening::Opener().open(path, options);
    rewrites.finish();
  });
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
  return select(std::move(archive), options.include, options.exclude);
}

}  // namespace tenfold
