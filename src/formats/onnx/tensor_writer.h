#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/onnx/schema.h"

namespace tenfold::formats::onnx {

/// Returns the data_type for a part's elements, or nullopt if ONNX has none.
std::optional<std::uint64_t> type_code(const Part& part);

/// Encodes tensors, and lays out the file of external data.
class TensorWriter {
 public:
  /// One tensor's bytes in the file of external data.
  struct Blob {
    SourcePtr source;
    /// The tensor's name; may be null.
    const std::string* tensor;
    std::uint64_t offset;
  };

  /// `location` names the file of external data, in which each blob starts at a multiple of
  /// `alignment`. If it is empty, all data stays in the model.
  TensorWriter(std::string location, std::uint64_t alignment)
      : location_(std::move(location)), alignment_(alignment) {}

  /// Whether `add_data`, given `may_move_out`, would put the tensor's data in the external file.
  bool moves_out(const Tensor& tensor) const;

  /// Adds the fields that hold a dense tensor's data or point to it. `label` names the tensor in
  /// errors and in the plan. It may be null, and must outlive the message and the blobs.
  void add_data(Message& proto, const Tensor& tensor, const std::string* label, bool may_move_out);
  /// Returns a whole TensorProto. An empty `name` is left out.
  Message dense(std::string_view name, const Tensor& tensor, const std::string* label,
                bool may_move_out);
  /// Returns a SparseTensorProto with sorted flat indices. Its data is never external.
  Message sparse(std::string_view name, const Tensor& tensor, const std::string* label);

  /// The contents of the external file so far, in order of offset.
  const std::vector<Blob>& blobs() const { return blobs_; }
  std::uint64_t external_size() const {
    return blobs_.empty() ? 0 : blobs_.back().offset + blobs_.back().source->size();
  }

 private:
  std::string location_;
  std::uint64_t alignment_;
  std::vector<Blob> blobs_;
};

/// Returns a StringStringEntryProto.
Message entry_of(std::string_view key, std::string_view value);

}  // namespace tenfold::formats::onnx
