// Reads tensors into device memory with the same code that reads them into host memory. A `Link`
// wraps each source, so that its reads fill a pinned buffer and start a copy to the device.
// `io::read_all` then supplies the threads, checksums and progress, and reading overlaps with
// copying.
#include <tenfold/cuda.h>

#include <vector>

#include "core/fail.h"
#include "io/read.h"
#include "load/cuda/to_device.h"
#include "model/ties.h"
#include "transforms/cast.h"
#include "transforms/spared.h"

namespace tenfold::cuda {
namespace {

/// Sources, and their places on one device.
class Transfer {
 public:
  explicit Transfer(Stream stream) : link_(stream) {}

  void add(const io::Input& input, std::span<std::byte> out) {
    link_.accept(out, input.source->size());
    if (out.empty()) return;
    inputs_.push_back({link_.to_device(input.source), input.tensor});
    outputs_.push_back(out);
  }

  void run(const Execution& execution) {
    if (inputs_.empty()) return;
    io::read_all(inputs_, outputs_, execution);
    link_.finish();
  }

 private:
  Link link_;
  std::vector<io::Input> inputs_;
  std::vector<std::span<std::byte>> outputs_;
};

}  // namespace

void read_into(const Tensor& tensor, std::span<std::byte> out, Stream stream,
               const Execution& execution) {
  Transfer transfer(stream);
  transfer.add({source_of(tensor)}, out);
  transfer.run(execution);
}

void load(const Archive& archive, const Placement& place, Stream stream,
          const LoadOptions& options) {
  const std::span entries(archive.begin(), archive.size());
  // Nothing is placed unless all can be.
  for (const auto& entry : entries) in_tensor(entry.name, [&] { source_of(entry.tensor); });
  const auto ties = find_ties(archive, RecordedTies::verify);
  const auto spared = options.dtype ? transforms::spared_from_cast(archive, options.execution)
                                    : transforms::Names();
  Transfer transfer(stream);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string& name = entries[i].name;
    in_tensor(name, [&] {
      const auto dtype = spared.contains(name) ? std::nullopt : options.dtype;
      const Archive::Entry cast{name,
                                transforms::cast_floating(entries[i].tensor, dtype, options.cast)};
      const auto tied_to = ties[i].first != i ? std::optional(ties[i].first) : std::nullopt;
      const auto out = place(cast, tied_to);
      if (!tied_to || !out.empty()) transfer.add({source_of(cast.tensor), name}, out);
    });
  }
  transfer.run(options.execution);
}

}  // namespace tenfold::cuda
