#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/onnx/schema.h"
#include "io/deferred.h"
#include "model/payload.h"

namespace tenfold::formats::onnx {

/// A tensor, with what its proto says about it.
struct StoredTensor {
  /// The name in the proto, which may be empty.
  std::string name;
  Tensor tensor;
  /// Whether any of its data is in another file.
  bool is_external = false;
  /// The indices in `TensorReader::checks()` of the checks that cover its data.
  std::vector<std::size_t> checks{};
};

/// Turns TensorProtos into tensors. External files are opened when their bytes are wanted.
class TensorReader {
 public:
  /// `wire` must outlive the reader. External files are looked for in `folder`.
  TensorReader(WireReader& wire, stores::StorePtr folder)
      : wire_(wire), folder_(std::move(folder)) {}

  /// Reads a TensorProto. An element type that we do not know gives an opaque tensor.
  StoredTensor read_dense(const Field& proto);
  /// Reads a SparseTensorProto as a COO tensor.
  StoredTensor read_sparse(const Field& proto);
  /// Reads the values in the repeated fields of a TensorProto or an AttributeProto, such as
  /// float_data or ints.
  Part read_typed(const std::vector<Field>& fields, const ElementType& type);

  /// One check for each checksum of an external file that the tensors so far have given.
  std::vector<Payload::Check>& checks() { return checks_; }

  /// The external files that the tensors so far refer to, by location.
  const std::map<std::string, io::Opener>& files() const { return files_; }

 private:
  using Entries = std::map<std::string, std::string>;

  StoredTensor describe(const Field& proto, const std::string& name);
  SourcePtr external_data(const Entries& entries, std::optional<std::uint64_t> size,
                          std::vector<std::size_t>& checks);

  WireReader& wire_;
  stores::StorePtr folder_;
  std::map<std::string, io::Opener> files_;
  std::map<std::pair<std::string, std::string>, std::size_t> check_positions_;
  std::vector<Payload::Check> checks_;
};

/// Returns the key and the value of a StringStringEntryProto.
std::pair<std::string, std::string> read_entry(WireReader& wire, const Field& proto);

}  // namespace tenfold::formats::onnx
