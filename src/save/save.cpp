#include "save/save.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "formats/table.h"
#include "io/file.h"
#include "io/names.h"
#include "model/payload.h"
#include "open/model_folder.h"
#include "save/plan.h"
#include "save/publication.h"
#include "save/upload.h"

namespace tenfold {
namespace {

namespace fs = std::filesystem;
using saving::Plan;
using saving::Target;

bool may_replace(const SaveOptions& options) { return options.force || options.append; }

bool is_file_at(const ByteSource& source, const fs::path& path) {
  std::error_code absent;
  const io::File* file = io::File::holding(source);
  return file != nullptr && fs::equivalent(file->absolute_path(), path, absent);
}

/// The caller names only the root, and may not know that a sidecar's name is one of the source's.
void protect_source(const Archive& archive, const SavePlan& plan) {
  const auto& payload = archive.payload();
  const fs::path& root = plan.files.back().path;
  const bool has_siblings =
      payload && !payload->siblings.empty() && !is_file_at(*payload->source, root);
  for (const auto& file : std::span(plan.files).first(plan.files.size() - 1)) {
    if (!io::name_exists(file.path)) continue;
    const auto is_sibling = [&](const auto& open) { return is_file_at(*open(), file.path); };
    const auto lies_there = [&](const Archive::Entry& entry) {
      return std::ranges::any_of(entry.tensor.parts(), [&](const Part& part) {
        return std::ranges::any_of(io::sources_under(*part.source), [&](const ByteSource* source) {
          return is_file_at(*source, file.path);
        });
      });
    };
    // Without a root to replace, a file that holds a tensor can only be another model's.
    if ((has_siblings && std::ranges::any_of(payload->siblings, is_sibling)) ||
        (!io::name_exists(root) && std::ranges::any_of(archive, lies_there))) {
      throw Error(
          ErrorKind::file_exists,
          "it holds the data of a source, which replacing it would break; choose another name")
          .in_file(file.path.native());
    }
  }
}

void warn_of_models_beside(const Target& target, const Execution& execution) {
  if (!target.is_set && !target.model.empty() && io::name_exists(target.index())) {
    warn(execution,
         fmt::format("{} and its shards stay beside the new file, and hold another model",
                     target.index().native()));
  }
  if (!target.is_folder) return;
  for (const std::string& name : opening::conventional_names()) {
    if (name == target.model.filename()) return;
    if (io::name_exists(target.model.parent_path() / name))
      return warn(execution,
                  fmt::format("the folder still opens as {}, which is another model", name));
  }
}

Plan prepare(Archive archive, const Target& target, const SaveOptions& options,
             bool dry_run = false) {
  if (!may_replace(options)) saving::refuse_existing(target);
  Plan plan = in_file(target.model.native(), [&] {
    return saving::make_plan(std::move(archive), target, options, dry_run);
  });
  if (target.is_remote) saving::check_bucket(plan, target, options);
  protect_source(*plan.whole, plan.summary);
  for (const auto& file : plan.summary.files) {
    if (!may_replace(options) && io::name_exists(file.path)) io::fail_exists(file.path);
  }
  for (const std::string& loss : plan.summary.losses) warn(options.execution, loss);
  if (options.dtype && !is_floating(component_type(*options.dtype)) &&
      options.cast != Casting::exact) {
    warn(options.execution,
         fmt::format("casting to {} rounds each value to a whole number; it does not quantize",
                     to_string(*options.dtype)));
  }
  warn_of_models_beside(target, options.execution);
  return plan;
}

}  // namespace

std::string format_of(const fs::path& path) {
  const formats::Format* format = formats::by_extension(path);
  return std::string(format != nullptr ? format->id : "");
}

SavePlan plan_save(const Archive& archive, const fs::path& path, const SaveOptions& options) {
  return saving::to_path(archive, path, options, true);
}

SavePlan save(const Archive& archive, const fs::path& path, const SaveOptions& options) {
  return saving::to_path(archive, path, options, false);
}

Buffer save_to_buffer(const Archive& archive, const SaveOptions& options) {
  return saving::to_buffer(archive, options);
}

SavePlan saving::to_path(Archive archive, const fs::path& path, const SaveOptions& options,
                         bool dry_run) {
  const Target target = resolve_target(path, options);
  Plan plan = prepare(std::move(archive), target, options, dry_run);
  if (!dry_run) target.is_remote ? upload(plan, options) : publish(plan, target, options);
  return std::move(plan.summary);
}

Buffer saving::to_buffer(Archive archive, const SaveOptions& options) {
  if (options.format.empty()) fail(ErrorKind::invalid_argument, "saving to memory needs a format");
  const Plan plan = prepare(std::move(archive), resolve_target({}, options), options);
  if (!plan.root.sidecars.empty())
    fail(ErrorKind::invalid_argument, "a model of several files cannot be saved to memory");
  io::Job job(options.execution, plan.root.work);
  io::MemorySink sink;
  sink.reserve(plan.root.size.value_or(0));
  plan.root.write(sink, job, {});
  job.report();
  return sink.take();
}

}  // namespace tenfold
