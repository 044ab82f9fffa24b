#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/onnx/schema.h"
#include "formats/onnx/tensor_reader.h"
#include "model/payload.h"

namespace tenfold::formats::onnx {

/// A tensor's place in a model.
struct Site {
  /// How the tensor is stored: as a TensorProto, a SparseTensorProto or a plain attribute.
  enum class Kind : std::uint8_t {
    dense,
    sparse,
    attribute,  ///< A Constant node's value_int, value_floats and the like.
  };

  Kind kind;
  /// The tensor as it was read.
  StoredTensor stored;
  bool is_initializer = false;
  /// Its name in the archive; nullopt for a tensor that only configures an operator, which the
  /// archive does not list.
  std::optional<std::string> name{};
  /// The subgraph or function that it is in; empty for the main graph.
  std::string scope{};
  /// False in a function, and in the graphs for training.
  bool is_under_main_graph = true;
};

/// A message that is a site or contains one. Branches form a tree that leads to every site.
struct Branch {
  Field field;
  /// In the order of the file.
  std::vector<Branch> children{};
  /// The index in `Model::sites`, if this message is a site.
  std::optional<std::size_t> site{};
};

/// What the reader keeps so that the model can be written again with other tensors, and with every
/// other field unchanged.
struct Model final : Payload {
  Branch root;
  std::vector<Site> sites;
  /// The names of all nodes' inputs, and of all graphs' inputs and outputs.
  std::set<std::string> used;
  /// The names of all nodes' outputs.
  std::set<std::string> produced;
  /// As it was read, so that a rewrite can tell whether it has changed.
  Attributes metadata;
  /// Whether `weights_only` wrote the model. Such a model is built afresh and not rewritten, since
  /// its graph only lists its tensors.
  bool is_weights_only = false;
};

}  // namespace tenfold::formats::onnx
