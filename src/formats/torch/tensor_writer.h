/// Pickles tensors as torch does, and gathers their storages.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "codecs/pickle_writer.h"
#include "formats/format.h"
#include "formats/torch/spec.h"
#include "io/identity.h"

namespace tenfold::formats::torch {

class TensorWriter {
 public:
  /// With `keeps_strides`, a transposed or expanded tensor is written with its strides, if that
  /// takes no more bytes than a contiguous copy.
  TensorWriter(codecs::pickle::Writer& out, bool keeps_strides)
      : out_(out), keeps_strides_(keeps_strides) {}

  /// Pickles the call that rebuilds the tensor, and records its storages. `objection_to` must have
  /// accepted the tensor, and `name` must outlive `storages()`.
  void write(std::string_view name, const Tensor& tensor);

  /// The storages that the pickle refers to so far. A storage's key is its index here.
  const std::vector<io::Input>& storages() const { return storages_; }
  /// The index of the first storage of the tensor that was written last; nullopt if it has none.
  std::optional<std::size_t> last_storage() const { return last_; }

 private:
  /// Tensors with equal keys share a storage in the file.
  struct StorageKey {
    ByteSource::Identity identity;
    std::uint64_t size;
    const Type* type;

    bool operator==(const StorageKey& other) const = default;
    struct Hash {
      std::size_t operator()(const StorageKey& key) const {
        return key.identity.hash() ^ std::hash<const void*>()(key.identity.owner);
      }
    };
  };

  void dense(const Tensor& tensor);
  void quantized(const Tensor& tensor);
  void sparse(const Tensor& tensor);
  void nested(const Tensor& tensor);
  /// Pickles a storage, an offset, a size and strides: the first four arguments of most functions
  /// that rebuild a tensor.
  void view(const Type& type, const SourcePtr& bytes, const Shape& shape, const Strides& strides);
  /// Pickles `requires_grad` as False, and an empty dict of backward hooks.
  void no_gradient();
  template <class Numbers>
  void numbers(const Numbers& values);

  codecs::pickle::Writer& out_;
  bool keeps_strides_;
  std::string_view name_;
  std::vector<io::Input> storages_;
  std::unordered_map<StorageKey, std::size_t, StorageKey::Hash> keys_;
  std::optional<std::size_t> last_;
};

}  // namespace tenfold::formats::torch
