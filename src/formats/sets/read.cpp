#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/sets/sets.h"
#include "model/payload.h"
#include "model/records.h"

namespace tenfold::formats::sets {

bool detect(const InputFile& file) { return file.json() != nullptr; }

/// The index decides which shard a name comes from. A tensor that it forgets is still a tensor.
Archive read(const InputFile& file) {
  IndexJson index = read_index(*file.json());
  std::set<std::string> names(index.whole_files.begin(), index.whole_files.end());
  for (const auto& [name, shard_name] : index.weight_map) names.insert(shard_name);
  file.folder()->expect(std::vector(names.begin(), names.end()));

  Archive archive;
  std::map<std::string, Archive> shards;
  for (const auto& [name, shard_name] : index.weight_map) {
    auto [shard, is_new] = shards.try_emplace(shard_name);
    if (is_new) shard->second = file.read_member(shard_name);
    const Tensor* tensor = shard->second.find(name);
    if (tensor == nullptr) {
      throw Error(ErrorKind::invalid_file,
                  fmt::format("the index puts it in {}, which does not hold it", quote(shard_name)))
          .in_tensor(name);
    }
    file.add(archive, name, *tensor);
  }
  for (const std::string& name : index.whole_files) {
    if (!shards.contains(name)) shards.emplace(name, file.read_member(name));
  }
  const Archive listed = archive;
  set_format(archive, shards.empty() ? "safetensors" : shards.begin()->second.format());
  Payload& payload = Payload::edit(archive);
  archive.metadata() = std::move(index.metadata);
  for (const auto& [shard_name, shard] : shards) {
    payload.absorb(shard);
    add_version(archive, shard.version());
    if (!recorded_tree(archive)) recorded_tree(archive) = recorded_tree(shard);
    if (payload.description.empty() && shard.payload())
      payload.description = shard.payload()->description;
    for (const auto& [name, tensor] : shard) {
      if (!listed.contains(name)) file.add(archive, name, tensor);
    }
    for (const auto& [key, value] : shard.metadata()) {
      const Value* earlier = archive.metadata().find(key);
      if (earlier == nullptr) {
        archive.metadata().set(key, value);
      } else if (*earlier != value && key == ties_key) {
        archive.metadata().set(key, join_records(key, *earlier, value));
      } else if (*earlier != value) {
        file.warn(fmt::format("{} has another value for the metadata key {}; the first is kept",
                              shard_name, quote(key)));
      }
    }
  }
  return archive;
}

}  // namespace tenfold::formats::sets
