#include "save/folder.h"

#include <algorithm>
#include <array>
#include <deque>
#include <ranges>

#include "save/save.h"
#include "stores/locate.h"

namespace tenfold::saving {
namespace {

stores::Update update_of(const FolderContents::File& file, const stores::WritableStore& store,
                         const SaveOptions& options) {
  const auto write = [&file](io::Sink& sink, io::Job& job, auto /*others*/) {
    sink.write(std::array{io::Input{file.bytes}}, job);
  };
  const auto old_files = [&file, &store] {
    std::vector<std::string> names{file.name};
    names.insert(names.end(), file.outdates.begin(), file.outdates.end());
    std::erase_if(names, [&](const std::string& name) { return !store.is_known_to_hold(name); });
    return names;
  };
  return {.model = file.name,
          .files = {{file.name, file.bytes->size(), file.bytes->size(), write}},
          .old_files = old_files,
          .may_replace = options.force,
          .may_replace_read_only = options.replace_read_only,
          .is_durable = options.durable};
}

}  // namespace

SavePlan to_folder(FolderContents contents, const std::filesystem::path& path,
                   const SaveOptions& options, bool dry_run) {
  const auto store = stores::store_for_saving(path / "config.json");
  std::vector<stores::PlacedUpdate> updates;
  std::uint64_t work = 0;

  std::deque<stores::Update> files;
  const auto add_file = [&](const FolderContents::File& file) {
    // In a conversion in place, the file is there already.
    if (store->is_stored_in(*file.bytes, file.name)) return;
    stores::Update& update = files.emplace_back(update_of(file, *store, options));
    update.completes_folder = &file == &contents.configs.back();
    updates.push_back({"", &update});
    work += file.bytes->size();
  };
  std::ranges::for_each(contents.companions, add_file);

  SavePlan summary;
  std::deque<SaveOptions> settings;
  std::deque<Prepared> saves;
  for (FolderContents::Weights& weights : contents.weights) {
    SaveOptions& own = settings.emplace_back(options);
    own.max_shard_size = weights.max_shard_size;
    Target target = resolve_target(path / weights.name, own);
    target.is_folder = true;
    const Prepared& save = saves.emplace_back(std::move(weights.archive), std::move(target), own,
                                              std::span<const TensorType>(), dry_run);
    updates.push_back({weights.name.substr(0, weights.name.rfind('/') + 1), &save.update});
    work += save.plan.root.total_work();
    summary.format = save.plan.summary.format;
    std::ranges::copy(save.plan.summary.files, std::back_inserter(summary.files));
    std::ranges::copy(save.plan.summary.losses, std::back_inserter(summary.losses));
  }
  std::ranges::for_each(contents.configs, add_file);
  // The config comes first, so that a model which is there is refused as a whole.
  for (const stores::Update& update : std::views::reverse(files)) store->check(update);
  if (dry_run) return summary;

  io::Job job(options.execution, work);
  store->commit_folder(updates, job);
  return summary;
}

}  // namespace tenfold::saving
