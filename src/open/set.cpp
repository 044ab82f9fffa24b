#include "open/set.h"

#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "model/payload.h"
#include "open/distributed.h"
#include "open/index_json.h"
#include "open/read_file.h"

namespace tenfold::opening {

using formats::InputFile;

/// The index decides which shard a name comes from. A tensor that it forgets is still a tensor.
Archive read_set(const InputFile& file, const OpenOptions& options) {
  const Value root = parse_index(file);
  if (is_distributed_index(root)) return read_distributed(file, root);
  IndexJson index = read_index(root);
  std::set<std::string> names(index.whole_files.begin(), index.whole_files.end());
  for (const auto& [name, shard_name] : index.weight_map) names.insert(shard_name);
  file.resolver().expect(std::vector(names.begin(), names.end()));

  Archive archive;
  std::map<std::string, Archive> shards;
  for (const auto& [name, shard_name] : index.weight_map) {
    auto [shard, is_new] = shards.try_emplace(shard_name);
    if (is_new) shard->second = read_shard(file.resolver(), shard_name, options);
    const Tensor* tensor = shard->second.find(name);
    if (tensor == nullptr) {
      throw Error(ErrorKind::invalid_file,
                  fmt::format("the index puts it in {}, which does not hold it", quote(shard_name)))
          .in_tensor(name);
    }
    file.add(archive, name, *tensor);
  }
  for (const std::string& name : index.whole_files) {
    if (!shards.contains(name)) shards.emplace(name, read_shard(file.resolver(), name, options));
  }
  const Archive listed = archive;
  set_format(archive, shards.empty() ? "safetensors" : shards.begin()->second.format());
  Payload& payload = Payload::edit(archive);
  archive.metadata() = std::move(index.metadata);
  for (const auto& [shard_name, shard] : shards) {
    payload.absorb(shard);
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
      } else if (*earlier != value) {
        file.warn(fmt::format("{} has another value for the metadata key {}; the first is kept",
                              shard_name, quote(key)));
      }
    }
  }
  return archive;
}

}  // namespace tenfold::opening
