#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/format.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/wire.h"
#include "io/deferred.h"
#include "model/payload.h"

namespace tenfold::formats::onnx {

struct StoredTensor {
  std::string name;
  Tensor tensor;
  bool is_external = false;
  /// The positions, among the reader's checks, of those that cover its data.
  std::vector<std::size_t> checks{};
};

/// Turns TensorProtos into tensors. External files are opened when their bytes are wanted.
class TensorReader {
 public:
  TensorReader(WireReader& wire, stores::StorePtr folder)
      : wire_(wire), folder_(std::move(folder)) {}

  StoredTensor read_dense(const Field& proto);
  StoredTensor read_sparse(const Field& proto);
  /// The values in repeated fields of a TensorProto or an AttributeProto.
  Part read_typed(const std::vector<Field>& fields, const ElementType& type);

  /// One for each external file that has a checksum.
  std::vector<Payload::Check>& checks() { return checks_; }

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

/// A StringStringEntryProto.
std::pair<std::string, std::string> read_entry(WireReader& wire, const Field& proto);

}  // namespace tenfold::formats::onnx
