#include "formats/deepspeed/files.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "formats/deepspeed/state.h"
#include "io/source.h"

namespace tenfold::formats::deepspeed {
namespace {

constexpr std::string_view whole_model = "mp_rank_00_model_states.pt";

std::string model_of_rank(std::uint64_t rank) {
  return fmt::format("zero_pp_rank_{}_{}", rank, whole_model);
}

std::string optimizer_of_rank(std::string_view prefix, std::uint64_t rank) {
  return fmt::format("{}zero_pp_rank_{}_mp_rank_00_optim_states.pt", prefix, rank);
}

bool is_of_a_rank(const std::string& name) {
  return name.find("zero_pp_rank_") != std::string::npos && name.ends_with("_states.pt");
}

[[noreturn]] void refuse_parallelism(std::string_view kind) {
  fail(ErrorKind::unsupported, "DeepSpeed checkpoints with {} parallelism are not supported", kind);
}

void refuse_by_names(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!name.ends_with("_states.pt")) continue;
    if (name.find("expert_") != std::string::npos || name.starts_with("expp_rank_"))
      refuse_parallelism("expert");
    if (name.starts_with("layer_")) refuse_parallelism("pipeline");
  }
  for (const std::string& name : names) {
    if (name.ends_with("_states.pt") && name.find("mp_rank_01_") != std::string::npos)
      refuse_parallelism("tensor");
  }
}

void refuse_by_state(const State& model) {
  const auto exceeds_one = [](const State& count) { return count && count.number() > 1; };
  const State degrees = model["checkpoint_parallel_dimensions"];
  if (exceeds_one(degrees["pp_degree"])) refuse_parallelism("pipeline");
  if (exceeds_one(model["mp_world_size"]) || exceeds_one(degrees["tp_degree"]))
    refuse_parallelism("tensor");
  if (model["num_experts"] || !model["ds_autoep_layers"].items().empty() ||
      !model["autoep_layers"].items().empty())
    refuse_parallelism("expert");
}

/// Stages 1 and 2 give a count for each group of parameters.
std::uint64_t count_ranks(const State& counts) {
  if (!counts.is_list() || counts.items().empty()) return counts.number();
  const std::uint64_t first = counts.items()[0].number();
  for (const State& count : counts.items()) {
    if (count.number() != first) refuse_parallelism("expert");
  }
  return first;
}

}  // namespace

std::optional<std::string> find_step(const stores::Store& folder) {
  const auto has_first_rank = [&](const std::string& prefix) {
    return folder.holds(prefix + model_of_rank(0)) ||
           folder.holds(prefix + optimizer_of_rank("bf16_", 0)) ||
           folder.holds(prefix + optimizer_of_rank("", 0));
  };
  const std::vector<std::string> names = folder.list(false);
  if (names.empty() ? has_first_rank("") : std::ranges::any_of(names, is_of_a_rank)) return "";
  if (names.empty() ? !folder.holds("latest") : !std::ranges::binary_search(names, "latest"))
    return std::nullopt;
  const SourcePtr latest = folder.open("latest");
  if (latest->size() > 255) return std::nullopt;
  std::string tag(first_text(as_text(io::fetch(*latest, 0, latest->size()).bytes())));
  tag.erase(tag.find_last_not_of(" \t\r\n") + 1);
  if (tag.empty()) return std::nullopt;
  tag += '/';
  if (tag.starts_with("global_step") || has_first_rank(tag) ||
      folder.holds(tag + std::string(whole_model)))
    return tag;
  return std::nullopt;
}

StepFiles read_step(const ReadContext& context, const stores::Store& step) {
  refuse_by_names(step.list(false));
  OpenOptions options = context.options();
  options.limits.formats = {"torch"};
  const auto read = [&](const std::string& name) {
    return context.member_reader()(step.open_in_folder(name), options);
  };
  const auto read_of_rank = [&](const std::string& name, std::uint64_t rank) {
    if (!step.holds(name)) reject("the file of rank {}, {}, is missing", rank, quote(name));
    return read(name);
  };

  StepFiles files{};
  files.models.push_back(
      read_of_rank(step.holds(whole_model) ? std::string(whole_model) : model_of_rank(0), 0));
  refuse_by_state(State(files.models[0]));
  if (!State(files.models[0])["param_shapes"])
    fail(ErrorKind::unsupported,
         "the run did not use ZeRO, so its weights are whole; open {}, where they are under "
         "\"module\"",
         quote(whole_model));
  const bool is_plain =
      step.holds(optimizer_of_rank("", 0)) || step.holds(optimizer_of_rank("", 1));
  const std::string_view prefix = is_plain ? "" : "bf16_";
  std::uint64_t ranks = 1;
  for (std::uint64_t rank = 0; rank < ranks; ++rank) {
    const std::string& name = files.optimizer_names.emplace_back(optimizer_of_rank(prefix, rank));
    const State state =
        State(files.optimizers.emplace_back(read_of_rank(name, rank)))["optimizer_state_dict"];
    const std::uint64_t count =
        in_file(name, [&] { return count_ranks(state["partition_count"]); });
    if (rank == 0) files.stage = state["zero_stage"] ? state["zero_stage"].number() : 0;
    if (rank == 0) ranks = count;
    if (count != ranks || count == 0)
      reject("{} is from a run of {} ranks, not of {}", quote(name), count, ranks);
  }
  if (files.stage > 3) fail(ErrorKind::unsupported, "ZeRO stage {} is not supported", files.stage);
  if (const std::string extra = optimizer_of_rank(prefix, ranks); step.holds(extra))
    reject("the run had {} ranks, so {} is left from another save", ranks, quote(extra));
  const bool needs_all =
      files.stage == 3 && !State(files.models[0])["frozen_param_shapes"].entries().empty();
  for (std::uint64_t rank = 1; needs_all && rank < ranks; ++rank)
    files.models.push_back(read_of_rank(model_of_rank(rank), rank));
  return files;
}

}  // namespace tenfold::formats::deepspeed
