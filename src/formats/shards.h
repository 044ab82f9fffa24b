/// Models in several files, named as Hugging Face and llama.cpp both name them.
#pragma once

#include <tenfold/archive.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tenfold::formats {

/// For "model.safetensors", as in "model-00001-of-00003.safetensors". Numbers start at 1.
std::string shard_name(const std::filesystem::path& model, std::size_t number, std::size_t count);
/// Whether the file's name ends as `shard_name` ends them.
bool has_shard_name(const std::filesystem::path& file);
/// Undoes `shard_name`.
std::filesystem::path model_of_shard(const std::filesystem::path& shard);

struct ShardPlace {
  std::size_t number;
  std::size_t count;
};

/// The two numbers in a shard's name.
ShardPlace place_of_shard(const std::filesystem::path& shard);

/// At least one run of tensors, in order. One that is larger than a shard gets its own. A size of
/// 0 never splits.
std::vector<std::span<const Archive::Entry>> split(const Archive& archive, std::uint64_t max_size);

}  // namespace tenfold::formats
