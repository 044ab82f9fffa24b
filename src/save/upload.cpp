#include "save/upload.h"

#include <deque>

#include "core/fail.h"
#include "io/names.h"
#include "stores/http/upload.h"

namespace tenfold::saving {

void check_bucket(const Plan& plan, const Target& target, const SaveOptions& options) {
  const std::filesystem::path& root = plan.summary.files.back().path;
  http::Client client(http::Location(root).service);
  const auto exists = [&](const std::filesystem::path& url) {
    return http::exists(client, http::Location(url)).value_or(false);
  };
  std::vector<std::filesystem::path> roots;
  if (!plan.root.sidecars.empty()) roots.push_back(root);
  if (target.is_set && target.model != root) roots.push_back(target.model);
  if (target.is_set && target.index() != root) roots.push_back(target.index());
  if (const auto old = std::ranges::find_if(roots, exists); old != roots.end()) {
    throw Error(ErrorKind::file_exists,
                "a model is there, and S3 cannot swap several files at once; save under another "
                "prefix, or remove it first")
        .in_file(old->native());
  }
  for (const SavePlan::File& file : plan.summary.files) {
    if (!options.force && exists(file.path)) io::fail_exists(file.path);
  }
}

void upload(Plan& plan, const SaveOptions& options) {
  const http::Location root(plan.summary.files.back().path);
  http::Client client(root.service);
  io::Job job(options.execution, plan.root.total_work());
  std::deque<http::Upload> uploads;
  std::vector<std::string> names;
  const auto send = [&](const formats::FilePlan& layout, formats::FilePlan::Names sidecars) {
    SavePlan::File& file = plan.summary.files[uploads.size()];
    http::Upload& sink =
        uploads.emplace_back(client, http::Location(file.path), layout.size.value_or(layout.work));
    layout.write(sink, job, sidecars);
    file.size = sink.position();
    sink.finish();
  };
  job.run(1, [&] {
    for (const formats::FilePlan& sidecar : plan.root.sidecars) {
      send(sidecar, {});
      names.push_back(sidecar.name);
    }
    send(plan.root, names);
    job.report();
    // Not every store takes a condition, so one is set only where looking first told nothing.
    const bool is_guarded =
        (!options.force || uploads.size() > 1) && !http::exists(client, root).has_value();
    for (http::Upload& each : uploads) each.publish(is_guarded);
  });
}

}  // namespace tenfold::saving
