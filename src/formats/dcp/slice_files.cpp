// A file is named shard-0000R-model-0000I-of-0000N.safetensors, where R is the rank plus 1, and I
// says which of N groups of tensors it has slices of. Its metadata says where each slice starts.
// Nothing gives the whole shapes or the number of ranks, so a lost last rank shows only beside the
// model's config.
#include "formats/dcp/slice_files.h"

#include <algorithm>

#include "codecs/json.h"
#include "core/fail.h"
#include "core/text.h"
#include "core/value.h"
#include "formats/dcp/gathering.h"
#include "formats/shards.h"
#include "model/config.h"
#include "model/payload.h"

namespace tenfold::formats::dcp {
namespace {

constexpr std::string_view offsets_key = "DCP_SHARDING_INFO";

/// Nothing for any other name.
std::optional<std::uint64_t> rank_of_slices(std::string_view name) {
  constexpr std::string_view start = "shard-";
  if (!name.starts_with(start) || !name.ends_with(".safetensors") || !has_shard_name(name))
    return std::nullopt;
  name.remove_prefix(start.size());
  const std::uint64_t number = take_number(name).value_or(0);
  return number != 0 && name.starts_with("-model-") ? std::optional(number - 1) : std::nullopt;
}

void require_all_files(const std::vector<std::string>& names) {
  std::set<std::uint64_t> ranks;
  std::set<std::uint64_t> groups;
  const std::uint64_t count = place_of_shard(names[0]).count;
  for (const std::string& name : names) {
    if (place_of_shard(name).count != count)
      reject("{} and {} are from different saves", quote(names[0]), quote(name));
    ranks.insert(rank_of_slices(name).value_or(0));
    groups.insert(place_of_shard(name).number);
  }
  require_all_ranks(ranks, 0);
  for (std::uint64_t group = 1; group <= count; ++group) {
    if (!groups.contains(group))
      reject("no rank's file model-{:05}-of-{:05} is there", group, count);
  }
}

void gather_slices(const Archive& file, Gathering& tensors) {
  const Value* text = file.metadata().find(offsets_key);
  if (text == nullptr) reject("it has no {} to say where its slices belong", offsets_key);
  const Attributes places = fields_of(codecs::parse_json(text->as_string(), 8));
  for (const auto& [name, slice] : file) {
    const Value* place = places.find(name);
    if (place == nullptr) reject("its {} does not say where {} belongs", offsets_key, quote(name));
    tensors.declare(name, std::nullopt);
    tensors.add(name, Config(place->as_map(), "").lengths("saved_offsets"), slice);
  }
}

}  // namespace

bool has_slice_files(const stores::Store& folder) {
  return std::ranges::any_of(
      folder.list(false), [](const std::string& name) { return rank_of_slices(name).has_value(); });
}

Archive read_slice_files(const ReadContext& context) {
  std::vector<std::string> names = context.folder()->list(false);
  std::erase_if(names, [](const std::string& name) { return !rank_of_slices(name); });
  require_all_files(names);
  context.folder()->expect(names);
  OpenOptions options{.limits = context.limits()};
  options.limits.formats = {"safetensors"};
  Gathering tensors;
  Attributes metadata;
  std::string version;
  for (const std::string& name : names) {
    const stores::StoredFile stored = context.folder()->open_in_folder(name);
    const Archive file = context.member_reader()(stored, options);
    in_file(stored.source->name(), [&] { gather_slices(file, tensors); });
    if (version.empty()) metadata = file.metadata();
    version += file.version();
  }
  Archive archive = std::move(tensors).finish(context);
  metadata.erase(offsets_key);
  metadata.erase("DCP_VERSION");
  archive.metadata() = std::move(metadata);
  add_version(archive, version);
  Payload::edit(archive).has_inferred_shapes = true;
  return archive;
}

}  // namespace tenfold::formats::dcp
