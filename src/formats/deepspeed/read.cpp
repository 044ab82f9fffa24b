// The optimizer keeps a float32 copy of each group of parameters as one flat vector, spread over
// the ranks. In stages 1 and 2, each rank has one stretch of that vector. In stage 3, each rank has
// an equal share of every parameter. Buffers and frozen parameters have no such copy, and come from
// the model's files.
#include <algorithm>
#include <map>
#include <set>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/deepspeed/deepspeed.h"
#include "formats/deepspeed/files.h"
#include "formats/deepspeed/state.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/payload.h"
#include "transforms/concatenate.h"

namespace tenfold::formats::deepspeed {
namespace {

/// Elements of one type, one after another.
class Flat {
 public:
  explicit Flat(const std::vector<Tensor>& parts)
      : dtype_(parts.empty() ? DType::float32 : parts[0].dtype()) {
    std::vector<SourcePtr> sources;
    for (const Tensor& part : parts) {
      if (!is_dense(part) || part.dtype() != dtype_ || !is_numeric(dtype_) || is_packed(dtype_))
        reject("the ranks' parts of the weights are not plain tensors of one type");
      sources.push_back(part.parts()[0].source);
    }
    bytes_ = sources.size() == 1 ? sources[0] : transforms::concatenate(std::move(sources));
  }

  std::uint64_t size() const { return bytes_->size() / item_size(dtype_); }

  Tensor take(std::uint64_t first, const Shape& shape) const {
    const std::uint64_t count = element_count(shape);
    if (!fits(first, count, size())) reject("the ranks' files hold too few elements for it");
    const unsigned item = item_size(dtype_);
    return {shape,
            Part{.dtype = dtype_, .source = io::subrange(bytes_, first * item, count * item)}};
  }

 private:
  DType dtype_;
  SourcePtr bytes_;
};

class ZeroReader {
 public:
  ZeroReader(const ReadContext& context, StepFiles files)
      : context_(context), files_(std::move(files)), model_(files_.models[0]) {}

  Archive read() && {
    add_buffers();
    add_frozen();
    files_.stage == 3 ? add_shared_out() : add_stretches();
    add_shared();
    settle_unlisted();
    for (const Archive& file : files_.optimizers) add_version(archive_, file.version());
    Payload::edit(archive_).checks = std::move(checks_);
    return std::move(archive_);
  }

 private:
  /// A weight reads only a part of a file's tensor, and so not all that its CRC covers. This has
  /// that CRC checked when the weights with these names are verified or converted.
  const Tensor& covering(const Archive& file, const State& part,
                         const std::vector<std::string>& names) {
    const Tensor& tensor = part.tensor();
    if (is_dense(tensor) && tensor.parts()[0].source->has_checksum())
      checks_.push_back({[source = tensor.parts()[0].source] { return source; }, names});
    for (const Payload::Check& check : file.payload()->checks) {
      if (std::ranges::count(check.tensors, part.tensor_name()) != 0)
        checks_.push_back({check.open, names});
    }
    return tensor;
  }

  void add_buffers() {
    std::set<std::string> names;
    for (const State& name : model_["buffer_names"].items()) names.insert(name.text());
    for (const auto& [name, value] : model_["module"].entries()) {
      if (!names.contains(name)) continue;
      const Tensor& buffer = value.tensor();
      context_.add(archive_, name,
                   is_floating(buffer.dtype()) && bit_width(buffer.dtype()) < 32
                       ? buffer.astype(DType::float32)
                       : buffer);
    }
  }

  void add_frozen() {
    std::vector<std::map<std::string, State>> fragments;
    for (const Archive& file : files_.models) {
      const auto entries = State(file)["frozen_param_fragments"].entries();
      fragments.emplace_back(entries.begin(), entries.end());
    }
    for (const auto& entry : model_["frozen_param_shapes"].entries()) {
      const std::string& name = entry.first;
      context_.add(
          archive_, name, in_tensor(name, [&] {
            std::vector<Tensor> parts;
            for (std::size_t rank = 0; rank < fragments.size(); ++rank) {
              if (!fragments[rank].contains(name)) reject("rank {} has no part of it", rank);
              parts.push_back(covering(files_.models[rank], fragments[rank].at(name), {name}));
            }
            return files_.stage == 3 ? Flat(parts).take(0, entry.second.shape()) : parts[0];
          }));
    }
  }

  void add_shared() {
    for (const auto& [name, entry] : model_["shared_params"].entries()) {
      const std::string other = entry.text();
      if (!archive_.contains(other) || archive_.contains(name)) continue;
      context_.add(archive_, name, Tensor(archive_.at(other)));
      for (Payload::Check& check : checks_) {
        if (std::ranges::count(check.tensors, other) != 0) check.tensors.push_back(name);
      }
    }
  }

  /// Stage 1 does not list its frozen parameters, and no stage lists one that the optimizer was not
  /// given. zero_to_fp32 loses them. Before stage 3, the model's file has them whole.
  void settle_unlisted() {
    std::vector<std::string> names;
    for (const auto& [name, value] : model_["module"].entries()) {
      if (archive_.contains(name) || !files_.models[0].contains("module." + name)) continue;
      files_.stage < 3 ? context_.add(archive_, name, covering(files_.models[0], value, {name}))
                       : names.push_back(name);
    }
    if (!names.empty())
      context_.warn(
          "these are neither frozen nor the optimizer's, so their values were not saved: " +
          quote_some(names));
  }

  State of_optimizer(std::size_t rank, std::string_view key) const {
    return State(files_.optimizers[rank])["optimizer_state_dict"][key];
  }

  static std::vector<std::string> names_in(const std::vector<State>& groups) {
    std::vector<std::string> names;
    for (const State& group : groups) {
      for (const auto& [name, shape] : group.entries()) names.push_back(name);
    }
    return names;
  }

  /// Stages 1 and 2.
  void add_stretches() {
    const std::vector<State> groups = model_["param_shapes"].items();
    const std::vector<State> paddings = of_optimizer(0, "param_alignment_paddings").items();
    for (std::size_t group = 0; group < groups.size(); ++group) {
      const std::vector<std::string> names = names_in({groups[group]});
      std::vector<Tensor> parts;
      for (std::size_t rank = 0; rank < files_.optimizers.size(); ++rank) {
        const auto stretches = of_optimizer(rank, "single_partition_of_fp32_groups").items();
        if (stretches.size() != groups.size())
          reject("{} has {} groups of parameters, but the model has {}",
                 quote(files_.optimizer_names[rank]), stretches.size(), groups.size());
        parts.push_back(covering(files_.optimizers[rank], stretches[group], names));
      }
      const Shape gaps = group < paddings.size() ? paddings[group].shape() : Shape(names.size());
      if (gaps.size() != names.size())
        reject("its param_alignment_paddings do not suit its parameters");
      cut_group(Flat(parts), groups[group], gaps);
    }
  }

  void cut_group(const Flat& flat, const State& group, const Shape& gaps) {
    std::uint64_t used = 0;
    auto gap = gaps.begin();
    for (const auto& entry : group.entries()) {
      const Shape shape = entry.second.shape();
      context_.add(archive_, entry.first,
                   in_tensor(entry.first, [&] { return flat.take(used, shape); }));
      used = checked_add(used + element_count(shape), *gap++);
    }
    // The vector is padded to a multiple of this, and the padding may or may not be saved.
    const std::uint64_t unit = 2 * files_.optimizers.size();
    if (ceil_div(used, unit) != ceil_div(flat.size(), unit))
      reject("the ranks' files hold {} elements of a group whose parameters have {}", flat.size(),
             used);
  }

  /// Stage 3.
  void add_shared_out() {
    const std::vector<State> groups = model_["param_shapes"].items();
    const std::vector<std::string> names = names_in(groups);
    std::vector<Flat> ranks;
    for (const Archive& file : files_.optimizers) {
      std::vector<Tensor> parts;
      for (const State& part : of_optimizer(ranks.size(), "fp32_flat_groups").items())
        parts.push_back(covering(file, part, names));
      ranks.emplace_back(parts);
    }
    std::uint64_t used = 0;
    for (const State& group : groups) {
      for (const auto& entry : group.entries()) {
        const Shape shape = entry.second.shape();
        const std::uint64_t share = ceil_div(element_count(shape), ranks.size());
        context_.add(archive_, entry.first, in_tensor(entry.first, [&] {
                       std::vector<Tensor> shares;
                       shares.reserve(ranks.size());
                       for (const Flat& rank : ranks) shares.push_back(rank.take(used, {share}));
                       return Flat(shares).take(0, shape);
                     }));
        used += share;
      }
    }
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      if (ranks[rank].size() != used)
        reject("{} holds {} elements, but the parameters need {} from each rank",
               quote(files_.optimizer_names[rank]), ranks[rank].size(), used);
    }
  }

  const ReadContext& context_;
  StepFiles files_;
  State model_;
  Archive archive_;
  std::vector<Payload::Check> checks_;
};

}  // namespace

bool detect_folder(const stores::Store& folder) { return find_step(folder).has_value(); }

Archive read_folder(const ReadContext& context) {
  const auto step = stores::subfolder(context.folder(), find_step(*context.folder()).value_or(""));
  return ZeroReader(context, read_step(context, *step)).read();
}

}  // namespace tenfold::formats::deepspeed
