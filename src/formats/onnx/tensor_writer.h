#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/onnx/wire.h"

namespace tenfold::formats::onnx {

/// The number of a part's type in onnx.proto; nothing if it has none.
std::optional<std::uint64_t> type_code(const Part& part);

/// Encodes tensors, and lays out the file of external data.
class TensorWriter {
 public:
  struct Blob {
    SourcePtr source;
    const std::string* tensor;
    std::uint64_t offset;
  };

  /// With an empty `location`, everything is inline.
  TensorWriter(std::string location, std::uint64_t alignment)
      : location_(std::move(location)), alignment_(alignment) {}

  /// Whether `add_data` would put the tensor's data outside.
  bool moves_out(const Tensor& tensor) const;

  /// Adds the fields that hold a dense tensor's data or point to it. `label` names it in errors.
  void add_data(Message& proto, const Tensor& tensor, const std::string* label, bool may_move_out);
  Message dense(std::string_view name, const Tensor& tensor, const std::string* label,
                bool may_move_out);
  Message sparse(std::string_view name, const Tensor& tensor, const std::string* label);

  const std::vector<Blob>& blobs() const { return blobs_; }
  std::uint64_t external_size() const {
    return blobs_.empty() ? 0 : blobs_.back().offset + blobs_.back().source->size();
  }

 private:
  std::string location_;
  std::uint64_t alignment_;
  std::vector<Blob> blobs_;
};

/// A StringStringEntryProto.
Message entry_of(std::string_view key, std::string_view value);

}  // namespace tenfold::formats::onnx
