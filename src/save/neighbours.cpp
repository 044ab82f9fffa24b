// The caller names only a model's root. Its sidecars get names that follow from that, and may be in
// use: renaming last.onnx to best.onnx leaves its weights in last.onnx.data. The root itself may be
// the base of an overlay. So before files are replaced, the other models in the folder are asked
// what they need.
#include "save/neighbours.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "io/source.h"
#include "model/payload.h"
#include "open/opener.h"
#include "stores/local/leftovers.h"

namespace tenfold::saving {
namespace {

class Neighbours {
 public:
  Neighbours(const Target& target, const stores::Update& update)
      : target_(target), store_(*target.store), at_stake_(store_.files_at_stake(update)) {
    // Nothing that is appended to loses a sidecar.
    if (update.appends)
      std::erase_if(at_stake_, [&](const std::string& name) { return !is_root(name); });
  }

  void protect_source(const Plan& plan) const {
    const Archive& source = *plan.whole;
    const bool has_root = store_.is_known_to_hold(plan.root.name);
    for (const std::string& name : at_stake_) {
      if (is_root(name)) continue;
      // Without a root to replace, a file that holds a tensor can only be another model's.
      const bool is_new_sidecar =
          std::ranges::count(plan.root.sidecars, name, &formats::FilePlan::name) != 0;
      if (needs(source, name) || (!has_root && is_new_sidecar && has_data_in(source, name)))
        refuse(name, "a source");
    }
  }

  void protect_folder() const {
    const formats::Format& format = *target_.format;
    const bool has_sidecars =
        !std::ranges::all_of(at_stake_, [&](const auto& name) { return is_root(name); });
    if (at_stake_.empty() || (!has_sidecars && !format.can_extend)) return;
    const bool names_own_files =
        format.has_external_data || format.sharding == formats::Sharding::own;
    for (const std::string& other : store_.list(false)) {
      if (std::ranges::count(at_stake_, other) != 0 || stores::is_interim_name(other)) continue;
      std::optional<std::string> needed;
      try {
        if (has_sidecars && formats::has_index_name(other)) needed = needed_by_index(other);
        if (names_own_files && formats::by_extension(other) == &format)
          needed = needed_by_model(other);
      } catch (const Error& error) {
        // A model that does not open now cannot be broken.
        if (error.kind() == ErrorKind::cancelled) throw;
      }
      if (needed) refuse(*needed, quote(other));
    }
  }

 private:
  /// Whether the caller named this file.
  bool is_root(const std::string& name) const {
    return name == target_.model.filename() || name == target_.index().filename();
  }

  /// Whether the file is one of the roots under another name, through a link.
  bool is_target(const ByteSource& file) const {
    return std::ranges::any_of(at_stake_, [&](const std::string& name) {
      return is_root(name) && store_.is_stored_in(file, name);
    });
  }

  bool has_data_in(const Archive& archive, const std::string& name) const {
    const auto is_there = [&](const ByteSource* source) {
      return store_.is_stored_in(*source, name);
    };
    return std::ranges::any_of(archive, [&](const Archive::Entry& entry) {
      return std::ranges::any_of(entry.tensor.parts(), [&](const Part& part) {
        return std::ranges::any_of(io::sources_under(*part.source), is_there);
      });
    });
  }

  /// Whether the file is a shard, the base or the external data of a model other than the target.
  bool needs(const Archive& model, const std::string& name) const {
    const auto& payload = model.payload();
    if (!payload || payload->siblings.empty() || is_target(*payload->source)) return false;
    const std::uint64_t size = store_.open(name)->size();
    return std::ranges::any_of(payload->siblings, [&](const Payload::Sibling& sibling) {
      // Finding a sibling may mean hashing files, so the size is compared first.
      return sibling.size.value_or(size) == size && store_.is_stored_in(*sibling.open(), name);
    });
  }

  std::optional<std::string> needed_by_model(const std::string& other) const {
    const Archive model = opening::Opener().open(store_.open_in_folder(other), {});
    const auto needed = std::ranges::find_if(
        at_stake_, [&](const std::string& name) { return needs(model, name); });
    return needed != at_stake_.end() ? std::optional(*needed) : std::nullopt;
  }

  /// A file that the caller named may be replaced though an index lists it, as to rewrite one
  /// shard.
  std::optional<std::string> needed_by_index(const std::string& other) const {
    const OpenOptions options;
    const formats::InputFile index(store_.open_in_folder(other), options);
    if (index.json() == nullptr || is_target(*index.source())) return std::nullopt;
    const std::set<std::string> at_stake(at_stake_.begin(), at_stake_.end());
    for (const auto& [tensor, shard] : formats::read_index(*index.json()).weight_map) {
      if (at_stake.contains(shard) && !is_root(shard)) return shard;
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse(const std::string& name, std::string_view owner) const {
    throw make_error(ErrorKind::file_exists,
                     "it holds the data of {}, which replacing it would break; choose another name",
                     owner)
        .in_file((target_.model.parent_path() / name).native());
  }

  const Target& target_;
  const stores::WritableStore& store_;
  std::vector<std::string> at_stake_;
};

}  // namespace

void protect_other_models(const Plan& plan, const Target& target, const stores::Update& update,
                          const Execution& execution) {
  const Neighbours neighbours(target, update);
  const Execution quiet{.cancelled = execution.cancelled};
  io::Job(quiet, 0).run(1, [&] {
    neighbours.protect_source(plan);
    neighbours.protect_folder();
  });
}

}  // namespace tenfold::saving
