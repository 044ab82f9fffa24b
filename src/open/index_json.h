/// The sharded models of Hugging Face and Keras: an index that says which file holds each tensor.
#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/format.h"

namespace tenfold::opening {

constexpr std::string_view index_suffix = ".index.json";

/// Tensor names and the files that hold them.
using WeightMap = std::vector<std::pair<std::string, std::string>>;

struct IndexJson {
  WeightMap weight_map;
  /// Files that are named for no tensor in particular.
  std::vector<std::string> whole_files;
  /// Without the totals, which follow from the tensors.
  Attributes metadata;
};

/// The JSON of an index of any kind.
Value parse_index(const formats::InputFile& file);

IndexJson read_index(const Value& root);
inline IndexJson read_index(const formats::InputFile& file) {
  return read_index(parse_index(file));
}

std::string encode_index(const WeightMap& weight_map, std::uint64_t total_size,
                         const Attributes& metadata);

}  // namespace tenfold::opening
