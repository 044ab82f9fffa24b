#include "ops/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/checked.h"
#include "core/text.h"
#include "ops/index_json.h"
#include "transforms/cast.h"

namespace tenfold::ops {
namespace {

namespace fs = std::filesystem;
using formats::Format;

std::vector<std::string> what_has_no_place(const Archive& archive, const Format& format) {
  std::vector<std::string> losses;
  std::vector<std::string> keys;
  for (const auto& [key, value] : archive.metadata()) keys.push_back(key);
  if (!format.holds_metadata && !keys.empty()) losses.push_back("metadata: " + quote_some(keys));
  std::vector<std::string> names;
  for (const auto& [name, tensor] : archive) {
    if (!tensor.attributes().empty()) names.push_back(name);
  }
  if (!format.holds_attributes && !names.empty())
    losses.push_back("the attributes of " + quote_some(names));
  return losses;
}

/// Keeps the tensors' order. One that is larger than a shard gets its own.
std::deque<Archive> split(Archive archive, std::uint64_t max_size) {
  std::deque<Archive> shards(1);
  if (max_size == 0) {
    shards[0] = std::move(archive);
    return shards;
  }
  std::uint64_t size = 0;
  for (const auto& [name, tensor] : archive) {
    size = checked_add(size, tensor.nbytes());
    if (size > max_size && !shards.back().empty()) {
      shards.emplace_back();
      size = tensor.nbytes();
    }
    shards.back().add(name, tensor);
  }
  for (Archive& shard : shards) shard.metadata() = archive.metadata();
  return shards;
}

SavePlan::File summarise(fs::path path, const Archive& archive, const formats::FilePlan& layout) {
  SavePlan::File file{std::move(path), layout.size};
  file.tensors.reserve(archive.size());
  for (const auto& [name, tensor] : archive) {
    file.tensors.push_back({name, tensor.dtype(), tensor.shape(), tensor.nbytes(),
                            layout.offsets[file.tensors.size()]});
  }
  return file;
}

void lay_out(Plan& plan, const Target& target, const SaveOptions& options) {
  const bool indexed = target.needs_index || plan.contents.size() > 1;
  std::vector<std::string> names;
  for (const Archive& content : plan.contents) {
    const auto& layout = plan.layouts.emplace_back(target.format->plan(content, options));
    names.push_back(indexed ? shard_name(target.model, names.size() + 1, plan.contents.size())
                            : target.model.filename().native());
    plan.summary.files.push_back(
        summarise(target.model.parent_path() / names.back(), content, layout));
    for (const std::string& loss : layout.losses) {
      if (std::ranges::count(plan.summary.losses, loss) == 0) plan.summary.losses.push_back(loss);
    }
  }
  if (indexed) plan.summary.files.push_back({target.index(), index_of(plan, names).size()});
}

}  // namespace

void raise_objections(const Archive& archive, const Format& format) {
  std::vector<std::pair<formats::Objection, std::vector<std::string>>> groups;
  for (const auto& [name, tensor] : archive) {
    auto objection = format.object(name, tensor);
    if (!objection) continue;
    auto group = std::ranges::find(groups, objection->what,
                                   [](const auto& other) { return other.first.what; });
    if (group == groups.end()) group = groups.insert(group, {*std::move(objection), {}});
    group->second.push_back(name);
  }
  if (groups.empty()) return;
  std::vector<std::string> sentences;
  sentences.reserve(groups.size());
  for (const auto& [objection, names] : groups) {
    sentences.push_back(fmt::format("{} cannot hold {}, as in {}; pass {}{}--exclude", format.id,
                                    objection.what, quote_some(names), objection.remedy,
                                    objection.remedy.empty() ? "" : " or "));
  }
  throw Error(ErrorKind::loss, fmt::to_string(fmt::join(sentences, ". ")))
      .in_tensor(groups[0].second[0]);
}

Plan make_plan(const Archive& archive, const Target& target, const SaveOptions& options) {
  const Format& format = *target.format;
  SaveOptions settled = options;
  if (settled.compress == "default") settled.compress = format.compressions[0];

  Plan plan;
  Archive cast = archive;
  for (const auto& [name, tensor] : archive) {
    if (options.dtype)
      cast.replace(name, transforms::cast_floating(tensor, options.dtype, options.casting));
  }
  raise_objections(cast, format);
  plan.summary.format = format.id;
  plan.summary.losses = what_has_no_place(cast, format);
  plan.contents = split(std::move(cast), options.max_shard_size);

  // Planning may read tensors. That can be cancelled, but is not progress.
  const Execution quiet{.cancelled = options.execution.cancelled};
  io::Job(quiet, 0).run(1, [&] { lay_out(plan, target, settled); });

  for (std::string& loss : plan.summary.losses)
    loss = printable(fmt::format("{} cannot hold {}", format.id, loss));
  if (options.strict && !plan.summary.losses.empty()) {
    fail(ErrorKind::loss, "{}; without --strict this is a warning",
         fmt::join(plan.summary.losses, ". "));
  }
  return plan;
}

std::string index_of(const Plan& plan, const std::vector<std::string>& shard_names) {
  WeightMap weight_map;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < plan.contents.size(); ++i) {
    for (const auto& [name, tensor] : plan.contents[i]) {
      weight_map.emplace_back(name, shard_names[i]);
      total += tensor.nbytes();
    }
  }
  return encode_index(weight_map, total);
}

}  // namespace tenfold::ops
