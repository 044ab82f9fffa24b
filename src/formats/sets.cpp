#include "formats/sets.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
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
Archive read_shard(const ReadContext& context, const std::string& index_name,
                   const std::string& name, const std::set<std::string>& listed) try {
  return context.read_member(name);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::file_not_found) throw;
  const auto others = unlisted_shards(*context.folder(), listed);
  if (others.empty()) throw;
  throw make_error(error.kind(), "{}. The index {} may be stale: it does not list {}",
                   error.message(), quote(index_name), quote_some(others))
      .in_file(error.file());
}

/// The shard that the index names decides. Where it lacks the tensor, any other will do.
const Tensor* find_tensor(const std::map<std::string, Archive>& shards, const std::string& name,
                          const std::string& shard_name) {
  if (const Tensor* tensor = shards.at(shard_name).find(name)) return tensor;
  for (const auto& [other, shard] : shards) {
    if (const Tensor* tensor = shard.find(name)) return tensor;
  }
  return nullptr;
}

/// Null if no shard has a tree. Where two have different values in one place, the first stays.
std::shared_ptr<const Tree> joined_tree(const std::map<std::string, Archive>& shards) {
  std::optional<TreeJoiner> joiner;
  for (const auto& [name, shard] : shards) {
    if (const auto& own = recorded_tree(shard); own && joiner) {
      joiner->add(own->root, [](Node&, const Node&, const std::string&) {});
    } else if (own) {
      joiner.emplace(own->root);
    }
  }
  return joiner ? std::make_shared<const Tree>(Tree{joiner->tree(), 0}) : nullptr;
}

}  // namespace

bool detect(const InputFile& file) { return file.json() != nullptr; }

Archive read(const InputFile& file) {
  return read_listed(file, read_index(*file.json()), file.name());
}

/// The index decides which shard a name comes from. A tensor that it forgets is still a tensor.
Archive read_listed(const ReadContext& context, IndexJson index, const std::string& index_name) {
  std::set<std::string> names(index.whole_files.begin(), index.whole_files.end());
  for (const auto& [name, shard_name] : index.weight_map) names.insert(shard_name);
  context.folder()->expect(std::vector(names.begin(), names.end()));
  std::map<std::string, Archive> shards;
  for (const std::string& name : names)
    shards.emplace(name, read_shard(context, index_name, name, names));

  Archive archive;
  std::vector<std::string> absent;
  for (auto& [name, shard_name] : index.weight_map) {
    // Flax's index joins a path with slashes.
    if (shards.at(shard_name).format() == "flax" && !shards.at(shard_name).contains(name))
      std::ranges::replace(name, '/', '.');
    const Tensor* tensor = find_tensor(shards, name, shard_name);
    tensor != nullptr ? context.add(archive, name, *tensor) : absent.push_back(name);
  }
  const Archive listed = archive;
  set_format(archive, shards.empty() ? "safetensors" : shards.begin()->second.format());
  Payload& payload = Payload::edit(archive);
  if (!absent.empty()) {
    // transformers loads such a model, since a tied head is often listed and not stored.
    const std::string fault = "the index names tensors that no shard holds: " + quote_some(absent);
    if (archive.empty()) reject("{}", fault);
    context.warn(fault);
    payload.add_fault(fault);
  }
  archive.metadata() = std::move(index.metadata);
  for (const auto& [shard_name, shard] : shards) {
    payload.absorb(shard);
    add_version(archive, shard.version());
    if (payload.description.empty() && shard.payload())
      payload.description = shard.payload()->description;
    for (const auto& [name, tensor] : shard) {
      if (!listed.contains(name)) context.add(archive, name, tensor);
    }
    for (const auto& [key, value] : shard.metadata()) {
      const Value* earlier = archive.metadata().find(key);
      if (earlier == nullptr) {
        archive.metadata().set(key, value);
      } else if (*earlier != value && key == ties_key) {
        archive.metadata().set(key, join_records(key, *earlier, value));
      } else if (*earlier != value) {
        context.warn(fmt::format("{} has another value for the metadata key {}; the first is kept",
                                 shard_name, quote(key)));
      }
    }
  }
  recorded_tree(archive) = joined_tree(shards);
  return archive;
}

}  // namespace tenfold::formats::sets
