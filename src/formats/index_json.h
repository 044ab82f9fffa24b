/// The sharded models of Hugging Face and Keras: an index that says which file holds each tensor.
#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenfold::formats {

constexpr std::string_view index_suffix = ".index.json";

/// Whether a file is named as an index is: with `index_suffix`, as a variant's such as
/// "model.safetensors.index.fp16.json", or as Keras's "model.weights.json".
bool has_index_name(const std::string& file);

/// Tensor names and the files that hold them.
using WeightMap = std::vector<std::pair<std::string, std::string>>;

struct IndexJson {
  WeightMap weight_map;
  /// Files that are named for no tensor in particular.
  std::vector<std::string> whole_files;
  /// Without the totals, which follow from the tensors.
  Attributes metadata;
};

/// Throws if the JSON is no such index.
IndexJson read_index(const Value& root);

/// `total_size` is the bytes of all the tensors.
std::string encode_index(const WeightMap& weight_map, std::uint64_t total_size,
                         const Attributes& metadata);

}  // namespace tenfold::formats
