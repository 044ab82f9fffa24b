#include "save/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/shards.h"
#include "io/file.h"
#include "model/blocks.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/records.h"
#include "model/sparse.h"
#include "open/index_json.h"
#include "passes/checksums.h"
#include "passes/each_tensor.h"
#include "passes/ties.h"
#include "transforms/blocks.h"
#include "transforms/cast.h"

namespace tenfold::saving {
namespace {

namespace fs = std::filesystem;
using formats::Format;

std::vector<std::string> what_has_no_place(const Archive& archive, const Format& format) {
  std::vector<std::string> losses;
  if (const auto& payload = archive.payload();
      payload && payload->format != format.id && !payload->description.empty()) {
    losses.push_back(payload->description);
  }
  std::vector<std::string> keys;
  for (const auto& [key, value] : archive.metadata()) keys.push_back(key);
  if (!format.holds_metadata && !keys.empty()) losses.push_back("metadata: " + quote_some(keys));
  std::vector<std::string> names;
  for (const auto& [name, tensor] : archive) {
    const auto has_attributes = [](const Tensor& each) {
      return !each.attributes().empty() && !own_attributes(each).empty();
    };
    if (has_attributes(tensor) || std::ranges::any_of(tensor.children(), has_attributes))
      names.push_back(name);
  }
  if (!format.holds_attributes && !names.empty())
    losses.push_back("the attributes of " + quote_some(names));
  return losses;
}

/// Puts the tree and the ties where the format keeps them: in its own structure, or in the
/// metadata.
Archive encode_records(Archive archive, const Format& format, bool is_split,
                       std::vector<std::string>& losses) {
  std::optional<Tree> tree;
  if (has_tree(archive)) {
    Tree whole = tree_in(archive);
    // A checkpoint of one bare tensor has nothing to lose.
    const bool is_bare = whole.root.kind == Node::Kind::tensor;
    auto root = fit_tree(std::move(whole.root), archive);
    if (root && (format.holds_metadata || (format.holds_tree && !is_split))) {
      tree = {*std::move(root), whole.position};
    } else if (!is_bare) {
      losses.push_back(fmt::format("the checkpoint's nesting and its values that are not tensors{}",
                                   !root ? ", since its tensors are all renamed or left out"
                                   : format.holds_tree ? ", in shards"
                                                       : ""));
    }
  }
  recorded_tree(archive) = nullptr;
  if (!format.holds_metadata) {
    if (tree) recorded_tree(archive) = std::make_shared<const Tree>(*std::move(tree));
  } else if (tree) {
    encode_tree(*std::move(tree), all_ties(archive), archive.metadata());
  } else if (const Ties ties = format.holds_ties ? Ties() : all_ties(archive); !ties.empty()) {
    archive.metadata().set(std::string(ties_key), encode_ties(ties, archive));
  }
  return archive;
}

std::deque<Archive> into_shards(Archive archive, std::uint64_t max_size) {
  const auto runs = formats::split(archive, max_size);
  std::deque<Archive> shards(runs.size());
  for (std::size_t i = 0; runs.size() > 1 && i < runs.size(); ++i) {
    shards[i].metadata() = archive.metadata();
    for (const auto& [name, tensor] : runs[i]) shards[i].add(name, tensor);
  }
  if (runs.size() == 1) shards[0] = std::move(archive);
  return shards;
}

void warn_of_unquantized(const Archive& before, const Archive& after, const SaveOptions& options) {
  const auto& type = transforms::quantizer_for(options.quantize);
  std::map<std::string, std::vector<std::string>> left;
  for (const auto& [name, tensor] : after) {
    if (block_type_of(tensor.layout()) == &type) continue;
    const Tensor& given = before.at(name);
    left[is_quantized(tensor)
             ? fmt::format("are quantized already (pass {} too)",
                           spell({"dequantize", "true"}, options.execution.wording))
         : !is_dense(tensor) || !is_floating(given.dtype()) ? "are not dense real floats"
         : tensor.shape().size() < 2
             ? "have fewer than two axes"
             : fmt::format("have rows that are no multiple of {}", type.elements)]
        .push_back(name);
  }
  for (const auto& [why, names] : left)
    warn(options.execution,
         fmt::format("not quantized, since they {}: {}", why, quote_some(names)));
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

formats::FilePlan plan_index(const std::deque<Archive>& shards, const Attributes& metadata,
                             const Target& target, const SaveOptions& options) {
  formats::FilePlan index{.name = target.index().filename()};
  std::vector<std::string> names;
  for (const Archive& shard : shards) {
    names.push_back(formats::shard_name(target.model, names.size() + 1, shards.size()));
    index.sidecars.push_back(target.format->plan(shard, {names.back(), options}));
    index.sidecars.back().name = names.back();
  }
  const auto encode = [all = &shards, metadata](formats::FilePlan::Names shard_names) {
    opening::WeightMap weight_map;
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < all->size(); ++i) {
      for (const auto& [name, tensor] : (*all)[i]) {
        weight_map.emplace_back(name, shard_names[i]);
        total += tensor.nbytes();
      }
    }
    return opening::encode_index(weight_map, total, metadata);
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

formats::FilePlan plan_root(const std::deque<Archive>& contents, const Attributes& index_metadata,
                            const Target& target, const SaveOptions& options) {
  if (target.needs_index || contents.size() > 1)
    return plan_index(contents, index_metadata, target, options);
  const SourcePtr previous = options.append ? std::make_shared<io::File>(target.model) : nullptr;
  formats::FilePlan root = target.format->plan(
      contents[0], {target.model.filename(), options, open_base(options.base, target), previous});
  if (root.name.empty()) root.name = target.model.filename();
  return root;
}

}  // namespace

Tensor prepare_tensor(const Tensor& tensor, const SaveOptions& options) {
  if (is_nested(tensor))
    return transforms::map_children(
        tensor, [&](const Tensor& child) { return prepare_tensor(child, options); });
  const Tensor plain = options.dequantize && is_quantized(tensor) ? tensor.dequantize()
                       : options.densify && is_sparse(tensor)     ? tensor.densify()
                                                                  : tensor;
  if (!options.quantize.empty() && plain.shape().size() >= 2 &&
      transforms::fills_blocks(plain, transforms::quantizer_for(options.quantize)))
    return plain.quantize(options.quantize);
  return transforms::cast_floating(plain, options.dtype, options.cast);
}

void raise_objections(const Archive& archive, const Format& format) {
  std::vector<std::pair<formats::Objection, std::vector<std::string>>> groups;
  for (const auto& [name, tensor] : archive) {
    auto objection = format.objection_to(name, tensor);
    if (!objection) continue;
    auto group = std::ranges::find(groups, objection->what,
                                   [](const auto& other) { return other.first.what; });
    if (group == groups.end()) group = groups.insert(group, {*std::move(objection), {}});
    group->second.push_back(name);
  }
  if (groups.empty()) return;
  Error error(ErrorKind::loss, "");
  for (const auto& [objection, names] : groups) {
    error.suggest(fmt::format("{}{} cannot hold {}, as in {}", error.message().empty() ? "" : ". ",
                              format.id, objection.what, quote_some(names)),
                  {});
    if (objection.remedy) {
      error.suggest("; pass {} or {}", {*objection.remedy, {"exclude"}});
    } else {
      error.suggest("; pass {}", {{"exclude"}});
    }
  }
  throw Error(error.in_tensor(groups[0].second[0]));
}

Plan make_plan(const Archive& archive, const Target& target, const SaveOptions& options,
               bool dry_run) {
  const Format& format = *target.format;
  SaveOptions settled = options;
  if (settled.compress == "default") settled.compress = format.compressions[0];

  // Planning may read tensors. That can be cancelled, but is not progress.
  const Execution quiet{.cancelled = options.execution.cancelled};
  Archive prepared = archive;
  decode_records(prepared);
  io::Job(quiet, 0).run(1, [&] {
    if (format.holds_ties) prepared = passes::restore_ties(std::move(prepared));
  });
  if (options.dtype || options.dequantize || options.densify || !options.quantize.empty()) {
    prepared = passes::change_each_tensor(std::move(prepared), [&](const Archive::Entry& entry) {
      return prepare_tensor(entry.tensor, options);
    });
  }
  raise_objections(prepared, format);
  prepared.metadata().erase(passes::checksums_key);
  if (!options.quantize.empty()) warn_of_unquantized(archive, prepared, options);
  Plan plan{
      .summary = {.format = std::string(format.id), .losses = what_has_no_place(prepared, format)}};
  const std::uint64_t shard_size =
      format.sharding == formats::Sharding::index_json ? options.max_shard_size : 0;
  const bool is_split = target.needs_index || formats::split(prepared, shard_size).size() > 1;
  prepared = encode_records(std::move(prepared), format, is_split, plan.summary.losses);
  Attributes index_metadata;
  if (const Ties ties = is_split && !format.holds_metadata ? all_ties(prepared) : Ties();
      !ties.empty())
    index_metadata.set(std::string(ties_key), encode_ties(ties, prepared));
  plan.contents =
      std::make_unique<std::deque<Archive>>(into_shards(std::move(prepared), shard_size));

  const bool wants_checksums =
      options.checksum || (archive.payload() && archive.payload()->had_checksums);
  for (Archive& shard : *plan.contents) {
    if (wants_checksums && format.holds_metadata && !format.has_checksums)
      passes::record_checksums(shard, dry_run ? nullptr : &options.execution);
  }

  io::Job(quiet, 0).run(1, [&] {
    for (const auto& entry : archive) {
      for (const Tensor& leaf : leaves_of(entry.tensor))
        in_tensor(entry.name, [&] { check_sparse_data(leaf); });
    }
    plan.root = plan_root(*plan.contents, index_metadata, target, settled);
  });
  summarise(plan.root, target.model.parent_path(), plan.summary);

  for (std::string& loss : plan.summary.losses)
    loss = printable(fmt::format("{} cannot hold {}", format.id, loss));
  if (options.strict && !plan.summary.losses.empty())
    fail_strict(fmt::to_string(fmt::join(plan.summary.losses, ". ")));
  if (!dry_run) passes::check_shared_checksums(archive, options.execution);
  return plan;
}

}  // namespace tenfold::saving
