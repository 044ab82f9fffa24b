// Loading decides for each tensor whether its stored bytes can serve as they are. Those are mapped,
// and all the others are then copied together, in parallel. A tied tensor gets the array of its
// first name.
#include <tenfold/load.h>

#include "core/fail.h"
#include "io/memory.h"
#include "io/read.h"
#include "load/arrays.h"
#include "model/ties.h"
#include "transforms/cast.h"
#include "transforms/spared.h"

namespace tenfold {
namespace {

/// Loads some tensors: maps those that can be mapped, then copies the rest together.
class Loader {
 public:
  Loader(const LoadOptions& options, std::size_t count, bool whole_files)
      : options_(options), planner_(options, whole_files) {
    arrays_.reserve(count);
    inputs_.reserve(count);
  }

  void add(const Tensor& stored, std::optional<std::string_view> name, bool may_map,
           bool may_cast = true) {
    SourcePtr source = planner_.plan(stored, may_map, may_cast, arrays_.emplace_back());
    if (!source) return;
    copied_.push_back(arrays_.size() - 1);
    inputs_.push_back({std::move(source), name});
  }

  /// Adds an array that shares the memory of an earlier one.
  void add_tied(std::size_t earlier) { arrays_.push_back({.tied_to = earlier}); }

  std::vector<Array> finish() {
    std::vector<std::uint64_t> sizes;
    sizes.reserve(inputs_.size());
    for (const io::Input& input : inputs_) sizes.push_back(input.source->size());
    std::vector<std::span<std::byte>> outputs;
    outputs.reserve(sizes.size());
    for (io::Block& block : io::allocate_together(sizes)) {
      outputs.push_back(block.bytes());
      arrays_[copied_[outputs.size() - 1]].data = std::move(block.data);
    }
    io::read_all(inputs_, outputs, options_.execution);
    for (Array& array : arrays_) {
      if (const auto earlier = array.tied_to) {
        array = arrays_[*earlier];
        array.tied_to = earlier;
      }
    }
    return std::move(arrays_);
  }

 private:
  const LoadOptions& options_;
  loading::ArrayPlanner planner_;
  std::vector<Array> arrays_;
  std::vector<std::size_t> copied_;
  std::vector<io::Input> inputs_;
};

}  // namespace

Tensor cast_floats(const Tensor& tensor, DType dtype, Casting cast) {
  return transforms::cast_floating(tensor, dtype, cast);
}

void read_into(std::span<const Destination> destinations, const Execution& execution) {
  std::vector<io::Input> inputs;
  std::vector<std::span<std::byte>> outputs;
  for (const auto& [tensor, out, name] : destinations) {
    try {
      inputs.push_back(
          {loading::stored_bytes(tensor), name.empty() ? std::nullopt : std::optional(name)});
      if (out.size() != tensor.nbytes())
        fail(ErrorKind::invalid_argument, "the tensor has {} bytes, but there is room for {}",
             tensor.nbytes(), out.size());
    } catch (Error& error) {
      if (!name.empty()) error.in_tensor(name);
      throw;
    }
    outputs.push_back(out);
  }
  io::read_all(inputs, outputs, execution);
}

Array load(const Tensor& tensor, const LoadOptions& options) {
  Loader loader(options, 1, false);
  loader.add(tensor, std::nullopt, true);
  return std::move(loader.finish()[0]);
}

std::vector<Array> load(const Archive& archive, const LoadOptions& options) {
  // Read-only arrays gain nothing from a tie that has to be verified first.
  const auto ties = find_ties(
      archive, options.memory == Memory::shared ? RecordedTies::ignore : RecordedTies::verify);
  const std::span entries(archive.begin(), archive.size());
  const auto spared = options.dtype ? transforms::spared_from_cast(archive, options.execution)
                                    : transforms::Names();
  Loader loader(options, entries.size(), true);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (ties[i].first != i) {
      loader.add_tied(ties[i].first);
      continue;
    }
    // Tensors that share bytes without being tied get a copy, so that an edit reaches only one.
    in_tensor(entries[i].name, [&] {
      loader.add(entries[i].tensor, entries[i].name,
                 !ties[i].overlaps || options.memory == Memory::shared,
                 !spared.contains(entries[i].name));
    });
  }
  return loader.finish();
}

}  // namespace tenfold
