#include "save/save.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/fail.h"
#include "formats/table.h"
#include "open/model_folder.h"
#include "save/neighbours.h"
#include "save/plan.h"

namespace tenfold {
namespace saving {
namespace {

/// Tensors may be ranges of one compressed stream, which going back and forth would decode anew.
bool can_be_read_in_any_order(const Archive& archive) {
  const auto is_free = [](const Part& part) {
    const auto access = part.source->access();
    return !access.sequential || access.overlaps;
  };
  return std::ranges::all_of(archive, [&](const Archive::Entry& entry) {
    return in_tensor(entry.name,
                     [&] { return std::ranges::all_of(entry.tensor.parts(), is_free); });
  });
}

stores::Update update_for(const Plan& plan, const Target& target, const SaveOptions& options) {
  stores::Update update = describe_update(target, options);
  const auto add = [&](const formats::FilePlan& file) {
    update.files.push_back(
        {file.name, file.size, file.work,
         [&file](io::Sink& sink, io::Job& job, auto others) { file.write(sink, job, others); }});
  };
  std::ranges::for_each(plan.root.sidecars, add);
  std::ranges::for_each(plan.root.members, add);
  if (plan.root.members.empty()) add(plan.root);
  update.may_write_side_by_side = [&plan] { return can_be_read_in_any_order(*plan.whole); };
  update.appended_to = plan.previous;
  return update;
}

void warn_of_models_beside(const Target& target, const Execution& execution) {
  if (!target.is_set && target.store->is_known_to_hold(target.index().filename())) {
    warn(execution,
         fmt::format("{} and its shards stay beside the new file, and hold another model",
                     target.index().native()));
  }
  if (!target.is_folder) return;
  for (const std::string& name : opening::names_that_folders_open_by()) {
    if (name == target.model.filename()) return;
    if (target.store->is_known_to_hold(name))
      return warn(execution,
                  fmt::format("the folder still opens as {}, which is another model", name));
  }
}

void warn_of_losses(const Plan& plan, const SaveOptions& options) {
  for (const std::string& loss : plan.summary.losses) warn(options.execution, loss);
  if (options.dtype && !is_floating(component_type(*options.dtype)) &&
      options.cast != Casting::exact) {
    warn(options.execution,
         fmt::format("casting to {} rounds each value to a whole number; it does not quantize",
                     to_string(*options.dtype)));
  }
}

}  // namespace

Prepared::Prepared(Archive archive, Target where, const SaveOptions& options,
                   std::span<const TensorType> types, bool dry_run)
    : target(std::move(where)),
      plan(in_file(target.model.native(),
                   [&] { return make_plan(std::move(archive), target, options, types, dry_run); })),
      update(update_for(plan, target, options)) {
  protect_other_models(plan, target, update, options.execution);
  target.store->check(update);
  warn_of_losses(plan, options);
  warn_of_models_beside(target, options.execution);
}

SavePlan to_path(Archive archive, const std::filesystem::path& path, const SaveOptions& options,
                 std::span<const TensorType> types, bool dry_run) {
  Prepared save(std::move(archive), resolve_target(path, options), options, types, dry_run);
  SavePlan& summary = save.plan.summary;
  if (dry_run) return std::move(summary);

  io::Job job(options.execution, save.plan.root.total_work());
  const std::vector<std::uint64_t> sizes = save.target.store->commit(save.update, job);
  for (std::size_t i = 0; i < sizes.size(); ++i) summary.files[i].size = sizes[i];
  return std::move(summary);
}

Buffer to_buffer(Archive archive, const SaveOptions& options, std::span<const TensorType> types) {
  const Plan plan = make_plan(std::move(archive), memory_target(options), options, types, false);
  if (!plan.root.sidecars.empty())
    fail(ErrorKind::invalid_argument, "a model of several files cannot be saved to memory");
  warn_of_losses(plan, options);
  io::Job job(options.execution, plan.root.work);
  io::MemorySink sink;
  sink.reserve(plan.root.size.value_or(0));
  plan.root.write(sink, job, {});
  job.report();
  return sink.take();
}

}  // namespace saving

std::string format_of(const std::filesystem::path& path) {
  const formats::Format* format = formats::by_extension(path);
  if (format == nullptr) format = formats::by_folder_extension(path);
  return std::string(format != nullptr ? format->id : "");
}

SavePlan plan_save(const Archive& archive, const std::filesystem::path& path,
                   const SaveOptions& options) {
  return saving::to_path(archive, path, options, {}, true);
}

SavePlan save(const Archive& archive, const std::filesystem::path& path,
              const SaveOptions& options) {
  return saving::to_path(archive, path, options, {}, false);
}

Buffer save_to_buffer(const Archive& archive, const SaveOptions& options) {
  return saving::to_buffer(archive, options, {});
}

}  // namespace tenfold
