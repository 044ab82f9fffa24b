/// Turns a pickle's calls to torch's `_rebuild_*` functions into tensors, without running them.
#pragma once

#include <optional>
#include <unordered_map>

#include "formats/torch/container.h"
#include "model/dense_tensors.h"

namespace tenfold::formats::torch {

class Rebuilder {
 public:
  /// `file` and `document` must outlive the rebuilder.
  Rebuilder(const InputFile& file, const Document& document)
      : file_(file), document_(document), dense_(document.pickle->persistent_ids().size()) {}

  /// Returns the tensor that the object describes, or nullopt if it is not a tensor, a storage or a
  /// NumPy array. Throws if the description is malformed.
  std::optional<Tensor> tensor_in(const pickle::Object& object);

 private:
  using Arguments = std::span<const pickle::Object* const>;

  std::optional<Tensor> rebuild(std::string_view function, const pickle::Object& arguments);
  std::optional<Tensor> from_state(const pickle::Object& call);
  std::optional<Tensor> of_unknown_function(const pickle::Object& call);
  Tensor dense_in(const pickle::Object& object);
  Storage storage_in(const pickle::Object& object);
  Tensor strided(Arguments arguments, const pickle::Object* dtype, const pickle::Object* flags);
  Tensor quantized(Arguments arguments);
  Tensor sparse(Arguments arguments);
  Tensor nested(Arguments arguments);
  Tensor jagged(const pickle::Object& fields);

  const InputFile& file_;
  const Document& document_;
  DenseTensors dense_;
  /// The tensors other than dense ones that were already rebuilt.
  std::unordered_map<const pickle::Object*, Tensor> known_;
  /// The storages that are inside the pickle, and their bytes in all, which the pickle's size
  /// bounds.
  std::unordered_map<const pickle::Object*, Storage> inline_storages_;
  std::uint64_t inline_bytes_ = 0;
  unsigned depth_ = 0;
};

}  // namespace tenfold::formats::torch
