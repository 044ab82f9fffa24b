#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/sets/sets.h"
#include "formats/shards.h"
#include "model/payload.h"
#include "model/records.h"

namespace tenfold::formats::sets {

namespace {

/// The shards in the folder that the index does not list. None if the folder cannot be listed.
std::vector<std::string> unlisted_shards(const stores::Store& folder,
                                         const std::set<std::string>& listed) try {
  std::vector<std::string> names = folder.list(false);
  std::erase_if(names, [&](const std::string& name) {
    return listed.contains(name) || !has_shard_name(name);
  });
  return names;
} catch (const Error&) {
  return {};
}

/// Where a shard is missing and others lie there, the index is most likely left from an older save.
Archive read_shard(const InputFile& index, const std::string& name,
                   const std::set<std::string>& listed) try {
  return index.read_member(name);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::file_not_found) throw;
  const auto others = unlisted_shards(*index.folder(), listed);
  if (others.empty()) throw;
  throw make_error(error.kind(), "{}. The index {} may be stale: it does not list {}",
                   error.message(), quote(index.name().native()), quote_some(others))
      .in_file(error.file());
}

}  // namespace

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
    if (is_new) shard->second = read_shard(file, shard_name, names);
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
