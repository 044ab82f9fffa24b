/// Hugging Face's sharded models: an index.json that says which file holds each tensor.
#pragma once

#include <tenfold/value.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/format.h"

namespace tenfold::ops {

constexpr std::string_view index_suffix = ".index.json";

/// Tensor names and the files that hold them.
using WeightMap = std::vector<std::pair<std::string, std::string>>;

struct IndexJson {
  WeightMap weight_map;
  /// Without the totals, which follow from the tensors.
  Attributes metadata;
};

IndexJson read_index(const formats::InputFile& file);
std::string encode_index(const WeightMap& weight_map, std::uint64_t total_size);

/// For "model.safetensors", as in "model-00001-of-00003.safetensors". Numbers start at 1.
std::string shard_name(const std::filesystem::path& model, std::size_t number, std::size_t count);
/// Whether the file's name ends as `shard_name` ends them.
bool has_shard_name(const std::filesystem::path& file);
/// Undoes `shard_name`.
std::filesystem::path model_of_shard(const std::filesystem::path& shard);

}  // namespace tenfold::ops
