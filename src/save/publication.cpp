#include "save/publication.h"

#include <algorithm>
#include <deque>

#include "io/file_sink.h"
#include "io/leftovers.h"
#include "io/names.h"

namespace tenfold::saving {
namespace {

using formats::FilePlan;
using formats::Sharding;

class Publication {
 public:
  Publication(Plan& plan, const Target& target, const SaveOptions& options)
      : plan_(plan),
        target_(target),
        appends_(options.append),
        overwrite_(options.force || options.append),
        replaces_(!existing_files(target).empty()),
        sync_(options.durable || replaces_),
        job_(options.execution, plan.root.total_work()) {}

  void run() {
    SavePlan::File& file = plan_.summary.files.back();
    io::FileSink root(file.path, target_.model);
    const bool is_set = target_.is_set || !plan_.root.sidecars.empty();
    // A killed save of one new, nameless file leaves nothing, so its folder need not be listed.
    const bool may_have_leftovers = is_set || replaces_ || root.has_hidden_name();
    if (may_have_leftovers) io::remove_leftovers(target_.model, false);

    std::vector<std::string> names;
    for (const FilePlan& sidecar : plan_.root.sidecars) {
      SavePlan::File& side = plan_.summary.files[names.size()];
      finish(sidecar, sidecars_.emplace_back(side.path, target_.model), {}, side);
      names.push_back(sidecar.name);
    }
    finish(plan_.root, root, names, file);

    io::Descriptor lock;
    if (is_set) job_.run(1, [&] { lock = io::lock_folder_of(file.path); });
    const auto old_files = existing_files(target_);
    if (!overwrite_ && !old_files.empty()) io::fail_exists(old_files[0]);
    put_in_place(root);
    if (appends_) return;
    for (const std::filesystem::path& old : old_files) {
      if (std::ranges::count(plan_.summary.files, old, &SavePlan::File::path) == 0)
        io::remove_file(old);
    }
    // An old file that came back after a power cut could open in place of the new ones.
    if (is_set && !old_files.empty()) sync_folder();
    // Beside a single file there may be a set of the same name, which is another model.
    const bool owns_interim =
        is_set || (replaces_ && (target_.format->has_external_data || sharding() == Sharding::own));
    if (owns_interim) io::remove_leftovers(target_.model, true);
  }

 private:
  Sharding sharding() const { return target_.format->sharding; }

  /// Sidecars have fixed names, so they cannot be swapped at once with the file that refers to
  /// them. Instead a first root switches to them under interim names, and a second to their own.
  void put_in_place(io::FileSink& root) {
    if (!sidecars_.empty() && overwrite_ && io::name_exists(root.target()))
      sharding() == Sharding::numbered ? close_old_set(root)
                                       : publish_interim_root(plan_.summary.files.back());
    for (io::FileSink& sidecar : sidecars_) sidecar.publish(overwrite_);
    if (!sidecars_.empty()) sync_folder();
    root.publish(overwrite_);
    sync_folder();
    root.keep_interim_name(false);
    for (io::FileSink& sidecar : sidecars_) sidecar.keep_interim_name(false);
  }

  void finish(const FilePlan& layout, io::FileSink& sink, FilePlan::Names names,
              SavePlan::File& file) {
    if (sync_) sink.write_behind();
    // A size is planned for the final names.
    if (layout.size && std::ranges::equal(layout.sidecars, names, {}, &FilePlan::name))
      sink.reserve(*layout.size);
    layout.write(sink, job_, names);
    file.size = sink.position();
    sink.finish(sync_);
    job_.report();
  }

  void publish_interim_root(SavePlan::File file) {
    std::vector<std::string> names;
    names.reserve(sidecars_.size());
    for (io::FileSink& sidecar : sidecars_) names.push_back(sidecar.interim_name());
    io::FileSink root(file.path, target_.model);
    finish(plan_.root, root, names, file);
    sync_folder();
    root.publish(true);
    for (io::FileSink& sidecar : sidecars_) sidecar.keep_interim_name(true);
    sync_folder();
  }

  /// Shards that are found by name cannot be switched at once. So that no mix opens, the old first
  /// one goes, once all the new ones have names that outlast a kill.
  void close_old_set(io::FileSink& first) {
    first.interim_name();
    for (io::FileSink& sidecar : sidecars_) sidecar.interim_name();
    sync_folder();
    io::remove_file(first.target());
    first.keep_interim_name(true);
    for (io::FileSink& sidecar : sidecars_) sidecar.keep_interim_name(true);
    sync_folder();
  }

  void sync_folder() const {
    if (sync_) io::sync_folder_of(plan_.summary.files.back().path);
  }

  Plan& plan_;
  const Target& target_;
  bool appends_;
  bool overwrite_;
  bool replaces_;
  bool sync_;
  io::Job job_;
  std::deque<io::FileSink> sidecars_;
};

}  // namespace

void publish(Plan& plan, const Target& target, const SaveOptions& options) {
  make_folder(target, options.durable);
  Publication(plan, target, options).run();
}

}  // namespace tenfold::saving
