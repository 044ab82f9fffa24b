#include "formats/index_json.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "core/value.h"

namespace tenfold::formats {
namespace {

const Value::Map* find_object(const Value& root, std::string_view key) {
  const Value::Map* found = nullptr;
  for (const auto& [name, value] : root.as_map()) {
    if (name.as_string() != key || value.kind() != Value::Kind::map) continue;
    if (found != nullptr) reject("the index has {} twice", key);
    found = &value.as_map();
  }
  return found;
}

}  // namespace

bool has_index_name(const std::string& file) {
  return file.ends_with(index_suffix) || file.ends_with(".weights.json") ||
         ::fnmatch("*.index.*.json", file.c_str(), 0) == 0;
}

IndexJson read_index(const Value& root) {
  const auto* weight_map = find_object(root, "weight_map");
  if (weight_map == nullptr) {
    reject("this is JSON without a weight_map, so neither a tensor file nor an index of them: {}",
           to_json(root).substr(0, 100));
  }
  IndexJson index;
  for (const auto& [name, shard] : *weight_map) {
    // Keras lists groups, each with a file or a list of them.
    const bool is_list = shard.kind() == Value::Kind::array;
    if (name.as_string().starts_with('/') && (is_list || shard.as_string().ends_with(".h5"))) {
      for (const Value& each : is_list ? shard.as_array() : Value::Array{shard})
        index.whole_files.push_back(each.as_string());
      continue;
    }
    if (shard.kind() != Value::Kind::string)
      reject("the weight_map must give a file name for {}", quote(name.as_string()));
    index.weight_map.emplace_back(name.as_string(), shard.as_string());
  }
  if (const auto* metadata = find_object(root, "metadata")) index.metadata = fields_of(*metadata);
  index.metadata.erase("total_size");
  index.metadata.erase("total_parameters");
  return index;
}

std::string encode_index(const WeightMap& weight_map, std::uint64_t total_size,
                         const Attributes& metadata) {
  Value::Map fields{{"total_size", total_size}};
  fields.insert(fields.end(), metadata.begin(), metadata.end());
  return to_json(Value::Map{{"metadata", std::move(fields)},
                            {"weight_map", Value::Map(weight_map.begin(), weight_map.end())}},
                 2) +
         '\n';
}

}  // namespace tenfold::formats
