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
  /// With `keeps_strides`, a transposed or expanded tensor stays so, if that takes no more bytes.
  TensorWriter(codecs::pickle::Writer& out, bool keeps_strides)
      : out_(out), keeps_strides_(keeps_strides) {}

  /// The tensor met no objection, and `name` outlives the storages.
  void write(std::string_view name, const Tensor& tensor);

  /// Each has its position as its key.
  const std::vector<io::Input>& storages() const { return storages_; }
  /// The storage of the tensor that was written last; nothing if it has none.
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
  /// The first four arguments of most functions that rebuild a tensor.
  void view(const Type& type, const SourcePtr& bytes, const Shape& shape, const Strides& strides);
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
