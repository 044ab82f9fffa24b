#include <tenfold/save.h>

#include <algorithm>
#include <deque>

#include "core/fail.h"
#include "io/file_sink.h"
#include "ops/plan.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;
using ops::Plan;
using ops::Target;

Plan prepare(const Archive& archive, const Target& target, const SaveOptions& options) {
  if (!options.overwrite) ops::refuse_existing(target);
  Plan plan =
      in_file(target.model.native(), [&] { return ops::make_plan(archive, target, options); });
  for (const auto& file : plan.summary.files) {
    if (!options.overwrite && io::name_exists(file.path)) io::fail_exists(file.path);
  }
  for (const std::string& loss : plan.summary.losses) warn(options.execution, loss);
  return plan;
}

void write(const formats::FilePlan& layout, io::Sink& sink, io::Job& job) {
  if (layout.size) sink.reserve(*layout.size);
  layout.write(sink, job);
}

void publish_index(const Plan& plan, const std::vector<std::string>& shard_names, bool overwrite,
                   bool sync) {
  io::FileSink index(plan.summary.files.back().path);
  index.write(ops::index_of(plan, shard_names));
  index.finish(sync);
  if (sync) io::sync_folder_of(index.target());
  index.publish(overwrite);
}

/// Shards have fixed names, so they cannot all be swapped at once. Instead a first index switches
/// to the new shards under hidden names, and a second to their real names once they have them.
void publish_set(const Plan& plan, std::deque<io::FileSink>& shards, bool overwrite, bool sync) {
  std::vector<std::string> names;
  if (overwrite && io::name_exists(plan.summary.files.back().path)) {
    for (io::FileSink& shard : shards) names.push_back(shard.hidden_name());
    publish_index(plan, names, overwrite, sync);
    for (io::FileSink& shard : shards) shard.keep_hidden_name(true);
    io::sync_folder_of(shards[0].target());
    names.clear();
  }
  for (io::FileSink& shard : shards) {
    shard.publish(overwrite);
    names.push_back(shard.target().filename());
  }
  publish_index(plan, names, overwrite, sync);
  if (sync) io::sync_folder_of(shards[0].target());
  for (io::FileSink& shard : shards) shard.keep_hidden_name(false);
}

}  // namespace

SavePlan plan_save(const Archive& archive, const fs::path& path, const SaveOptions& options) {
  return prepare(archive, ops::resolve_target(path, options), options).summary;
}

SavePlan save(const Archive& archive, const fs::path& path, const SaveOptions& options) {
  const Target target = ops::resolve_target(path, options);
  Plan plan = prepare(archive, target, options);
  const std::vector<fs::path> stale = ops::existing_files(target);
  const bool sync = options.durable || !stale.empty();
  ops::make_folder(target);

  std::uint64_t work = 0;
  for (const auto& layout : plan.layouts) work += layout.work;
  io::Job job(options.execution, work);
  std::deque<io::FileSink> sinks;
  for (std::size_t i = 0; i < plan.layouts.size(); ++i) {
    io::FileSink& sink = sinks.emplace_back(plan.summary.files[i].path);
    write(plan.layouts[i], sink, job);
    plan.summary.files[i].size = sink.position();
    sink.finish(sync);
  }
  job.report();

  if (plan.has_index()) {
    publish_set(plan, sinks, options.overwrite, sync);
  } else {
    sinks[0].publish(options.overwrite);
    if (sync) io::sync_folder_of(target.model);
  }
  for (const fs::path& old : stale) {
    if (std::ranges::count(plan.summary.files, old, &SavePlan::File::path) == 0)
      io::remove_file(old);
  }
  return std::move(plan.summary);
}

Buffer save_to_buffer(const Archive& archive, const SaveOptions& options) {
  if (options.format.empty()) fail(ErrorKind::invalid_argument, "saving to memory needs a format");
  if (options.max_shard_size != 0)
    fail(ErrorKind::invalid_argument, "shards cannot be saved to memory");
  const Plan plan = prepare(archive, ops::resolve_target({}, options), options);
  io::Job job(options.execution, plan.layouts[0].work);
  io::MemorySink sink;
  write(plan.layouts[0], sink, job);
  job.report();
  return sink.take();
}

}  // namespace tenfold
