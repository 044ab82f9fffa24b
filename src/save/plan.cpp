#include "save/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/shards.h"
#include "io/file.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/records.h"
#include "passes/checksums.h"
#include "passes/dequantize.h"
#include "passes/fit.h"
#include "passes/retype.h"
#include "passes/ties.h"

namespace tenfold::saving {
namespace {

namespace fs = std::filesystem;
using formats::Format;

/// The size at which the save itself splits an archive; 0 if it does not, or the format does.
std::uint64_t indexed_shard_size(const Target& target, const SaveOptions& options) {
  return target.format->sharding == formats::Sharding::index_json ? options.max_shard_size : 0;
}

/// None if the archive is one file without an index.
std::vector<Archive> into_shards(const Archive& archive, std::uint64_t max_size, bool needs_index) {
  const auto runs = formats::split(archive, max_size);
  if (runs.size() == 1) return needs_index ? std::vector{archive} : std::vector<Archive>();
  // The tree grows with the model, so only the first shard has it.
  Attributes common = archive.metadata();
  common.erase(tree_key);
  std::vector<Archive> shards(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    shards[i].metadata() = i == 0 ? archive.metadata() : common;
    for (const auto& [name, tensor] : runs[i]) shards[i].add(name, tensor);
  }
  return shards;
}

void summarise(const formats::FilePlan& layout, const fs::path& folder, SavePlan& summary) {
  for (const auto& sidecar : layout.sidecars) summarise(sidecar, folder, summary);
  SavePlan::File& file = summary.files.emplace_back(folder / layout.name, layout.size);
  file.tensors.reserve(layout.tensors.size());
  for (const auto& [entry, offset] : layout.tensors) {
    file.tensors.push_back({entry->name, entry->tensor.dtype(), entry->tensor.shape(),
                            entry->tensor.nbytes(), offset});
  }
  for (const std::string& loss : layout.losses) {
    if (std::ranges::count(summary.losses, loss) == 0) summary.losses.push_back(loss);
  }
}

/// Has the format lay the file out, with checksums in its metadata if it has none of its own.
formats::FilePlan lay_out(Archive& archive, const Format& format, formats::OutputFile file) {
  if (file.options.checksum && format.holds_metadata && !format.has_checksums)
    archive = passes::record_checksums(std::move(archive), file.fill_in);
  formats::FilePlan plan = format.plan(archive, file);
  if (plan.name.empty()) plan.name = file.name;
  if (!plan.members.empty()) plan.size = 0;
  for (const formats::FilePlan& member : plan.members) {
    plan.work += member.work;
    plan.size = plan.size && member.size ? std::optional(*plan.size + *member.size) : std::nullopt;
  }
  return plan;
}

formats::FilePlan plan_index(Plan& plan, const Target& target, const SaveOptions& options) {
  const std::span shards(plan.shards);
  // Shards without metadata cannot record a tie between them, so the index does.
  Attributes metadata;
  if (!target.format->holds_metadata) encode_ties(*plan.whole, metadata);
  formats::FilePlan index{.name = target.index().filename()};
  std::vector<std::string> names;
  for (Archive& shard : shards) {
    names.push_back(formats::shard_name(target.model.filename(), names.size() + 1, shards.size()));
    index.sidecars.push_back(lay_out(shard, *target.format, {names.back(), options}));
  }
  const auto encode = [shards, metadata](formats::FilePlan::Names shard_names) {
    formats::WeightMap weight_map;
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < shards.size(); ++i) {
      for (const auto& [name, tensor] : shards[i]) {
        weight_map.emplace_back(name, shard_names[i]);
        total += tensor.nbytes();
      }
    }
    return formats::encode_index(weight_map, total, metadata);
  };
  index.size = encode(names).size();
  index.write = [encode](io::Sink& sink, io::Job&, formats::FilePlan::Names now) {
    sink.write(encode(now));
  };
  return index;
}

SourcePtr open_base(const fs::path& base, const Target& target) {
  if (base.empty()) return nullptr;
  auto file = std::make_shared<io::File>(base);
  std::error_code absent;
  if (target.model.empty() || base.extension() != target.format->extensions[0] ||
      !fs::equivalent(fs::absolute(base).parent_path(), fs::absolute(target.model).parent_path(),
                      absent) ||
      fs::equivalent(base, target.model, absent)) {
    fail(ErrorKind::invalid_argument,
         "the base must be another {} file in the same folder, since that is where readers look "
         "for it",
         target.format->extensions[0]);
  }
  return file;
}

formats::FilePlan plan_file(Plan& plan, const Target& target, const SaveOptions& options) {
  if (options.append) plan.previous = target.store->open(target.model.filename().native());
  return lay_out(
      *plan.whole, *target.format,
      {target.model.filename(), options, open_base(options.base, target), plan.previous});
}

void check_layouts(const Archive& archive) {
  for (const auto& entry : archive) {
    for (const Tensor& leaf : leaves_of(entry.tensor))
      in_tensor(entry.name, [&] { check_layout_data(leaf); });
  }
}

/// The passes that every save runs, in order.
Archive run_passes(Archive archive, const Target& target, const SaveOptions& options,
                   std::span<const TensorType> types, passes::Losses& losses) {
  const Format& format = *target.format;
  decode_records(archive);
  archive.metadata().erase(passes::checksums_key);
  archive.metadata().erase(passes::shapes_key);
  check_layouts(archive);
  if (options.dequantize) archive = passes::dequantize_weights(std::move(archive));
  passes::require_type_matches(std::span(&archive, 1), types);
  const passes::TargetTypes named = passes::match_types(archive, types);
  // Rounding can make tensors equal that were not, so a stale record has to go before it.
  if (format.holds_ties || options.dtype || !options.quantize.empty() || !named.empty())
    archive = passes::restore_ties(std::move(archive));
  const Archive before = options.quantize.empty() ? Archive() : archive;
  archive = passes::retype(std::move(archive), format, options, named);
  passes::raise_objections(archive, format);
  if (!options.quantize.empty()) passes::warn_of_unquantized(before, archive, options, named);
  const bool is_split =
      target.needs_index || formats::split(archive, indexed_shard_size(target, options)).size() > 1;
  return passes::fit_to_format(std::move(archive), format, is_split, losses);
}

}  // namespace

Plan make_plan(Archive archive, const Target& target, const SaveOptions& options,
               std::span<const TensorType> types, bool dry_run) {
  const Format& format = *target.format;
  SaveOptions settled = options;
  if (settled.compress == "default") settled.compress = format.compressions[0];
  settled.checksum |= archive.payload() && archive.payload()->had_checksums;
  Plan plan{.summary = {.format = std::string(format.id)}};

  // Planning may read tensors. That can be cancelled, but is not progress.
  const Execution quiet{.cancelled = options.execution.cancelled};
  io::Job(quiet, 0).run(1, [&] {
    plan.whole = std::make_unique<Archive>(
        run_passes(std::move(archive), target, options, types, plan.summary.losses));
    plan.shards = into_shards(*plan.whole, indexed_shard_size(target, options), target.needs_index);
    plan.root =
        plan.shards.empty() ? plan_file(plan, target, settled) : plan_index(plan, target, settled);
  });
  // An index is JSON, and ONNX's references are text too.
  if (!plan.root.sidecars.empty() && format.sharding != formats::Sharding::numbered &&
      !is_utf8(target.model.filename().native()))
    fail(ErrorKind::invalid_argument,
         "a model of several files needs a name in UTF-8, since its files refer to each other");
  summarise(plan.root, target.model.parent_path(), plan.summary);

  for (std::string& loss : plan.summary.losses)
    loss = printable(fmt::format("{} cannot hold {}", format.id, loss));
  if (options.strict && !plan.summary.losses.empty())
    fail_strict(fmt::to_string(fmt::join(plan.summary.losses, ". ")));
  if (!dry_run) passes::check_shared_checksums(*plan.whole, options.execution);
  return plan;
}

}  // namespace tenfold::saving
