// There is no standard for the names, so files that differ only in a rank's number are taken for a
// set if the first has sliced tensors. Trainers put the optimizer's set beside the model's.
#include "formats/dcp/rank_files.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/fail.h"
#include "core/text.h"
#include "formats/dcp/gathering.h"
#include "io/source.h"
#include "model/payload.h"
#include "model/tree_builder.h"

namespace tenfold::formats::dcp {
namespace {

/// The files' names by their ranks.
using RankSet = std::map<std::uint64_t, std::string>;

constexpr std::string_view digit_characters = "0123456789";

/// Where the first number after "rank" starts, or else the name's last number.
std::size_t start_of_rank(const std::string& name) {
  if (const std::size_t word = name.rfind("rank"); word != std::string::npos)
    return name.find_first_of(digit_characters, word);
  const std::size_t last = name.find_last_of(digit_characters);
  return last == std::string::npos ? last : name.find_last_not_of(digit_characters, last) + 1;
}

bool pickles_slices(const SourcePtr& file) try {
  const Limits limits;
  if (file->size() < 4 || !codecs::zip::has_magic(io::fetch(*file, 0, 4).bytes())) return false;
  const codecs::zip::Reader zip(file, limits.max_header_bytes);
  for (const auto& entry : zip.entries()) {
    if (!entry.name.ends_with("/data.pkl")) continue;
    const Buffer bytes =
        io::fetch(*zip.open(entry), 0, std::min<std::uint64_t>(entry.size, 16 << 20));
    const std::string_view pickle = as_text(bytes.bytes());
    // A class's name is a line of its own or, from protocol 4 on, follows its length.
    constexpr std::array classes{"\nDTensor\n", "\nShardedTensor\n", "\aDTensor",
                                 "\rShardedTensor"};
    return std::ranges::any_of(
        classes, [&](const char* name) { return pickle.find(name) != std::string_view::npos; });
  }
  return false;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::invalid_file) throw;
  return false;  // Opening it as a file will say what is wrong.
}

/// By their names, with a star for the rank.
std::map<std::string, RankSet> sets_in(const stores::Store& folder) {
  std::map<std::string, RankSet> sets;
  for (const std::string& name : folder.list(false)) {
    const std::size_t start = start_of_rank(name);
    if (start == std::string::npos ||
        !(name.ends_with(".pt") || name.ends_with(".pth") || name.ends_with(".bin")))
      continue;
    std::string_view rest = std::string_view(name).substr(start);
    if (const auto rank = take_number(rest))
      sets[fmt::format("{}*{}", name.substr(0, start), rest)][*rank] = name;
  }
  std::erase_if(sets, [&](const auto& set) {
    return !pickles_slices(folder.open(set.second.begin()->second));
  });
  return sets;
}

RankSet choose_set(std::map<std::string, RankSet> sets) {
  const auto keys = sets | std::views::keys;
  const std::vector<std::string> patterns(keys.begin(), keys.end());
  if (sets.size() > 1)
    std::erase_if(sets, [](const auto& set) { return !set.first.starts_with("model"); });
  if (sets.size() != 1)
    fail(ErrorKind::invalid_argument,
         "the folder holds several sets of ranks' files, {}; put one in a folder of its own",
         quote_some(patterns));
  return sets.begin()->second;
}

/// As in "model_world_size_8_rank_0.pt"; 0 if the name does not say.
std::uint64_t world_size_in(std::string_view name) {
  constexpr std::string_view word = "world_size_";
  if (name.find(word) == std::string_view::npos) return 0;
  name.remove_prefix(name.find(word) + word.size());
  return take_number(name).value_or(0);
}

/// Puts a tensor in the place of each object that stood for its slices.
void put_whole_tensors(Node& node, const std::string& path, const std::set<std::string>& whole) {
  if (node.kind == Node::Kind::object && whole.contains(path)) {
    node = tensor_node(path);
  } else if (node.kind == Node::Kind::object || node.kind == Node::Kind::state) {
    put_whole_tensors(node.items[node.kind == Node::Kind::object ? 1 : 0], path, whole);
  } else if (!node.is_tensor()) {
    for (std::size_t i = node.is_dict() ? 1 : 0; i < node.items.size();
         i += node.is_dict() ? 2U : 1U) {
      const std::string key = node.is_dict() ? name_of_key(node.items[i - 1]) : std::to_string(i);
      put_whole_tensors(node.items[i], path.empty() ? key : fmt::format("{}.{}", path, key), whole);
    }
  }
}

class RankReader {
 public:
  void add(const Archive& file) {
    // The name in the checkpoint of each of the file's tensors that is a slice.
    std::map<std::string, std::string> owners;
    for (const auto& [name, sliced] : file.payload()->sliced) {
      if (!sliced.obstacle.empty())
        throw Error(ErrorKind::unsupported, sliced.obstacle).in_tensor(name);
      least_ranks_ = std::max(least_ranks_, sliced.ranks);
      whole_.insert(name);
      tensors_.declare(name, sliced.shape);
      for (const auto& [start, slice] : sliced.slices) {
        tensors_.add(name, start, file.at(slice));
        owners[slice] = name;
      }
    }
    for (const auto& [name, tensor] : file) {
      if (!owners.contains(name)) tensors_.add_copy(name, tensor);
    }
    for (const Payload::Check& check : file.payload()->checks) {
      Payload::Check& own = checks_.emplace_back(check);
      for (std::string& name : own.tensors) name = owners.contains(name) ? owners[name] : name;
    }
    if (version_.empty()) tree_ = recorded_tree(file);
    version_ += file.version();
  }

  std::uint64_t least_ranks() const { return least_ranks_; }

  /// The values that are not tensors are the first rank's.
  Archive finish(const ReadContext& context) && {
    Archive archive = std::move(tensors_).finish(context);
    Payload::edit(archive).checks = std::move(checks_);
    add_version(archive, version_);
    if (!tree_) return archive;
    Node tree = tree_->root;
    put_whole_tensors(tree, "", whole_);
    if (const auto classes = classes_in(tree); !classes.empty())
      Payload::edit(archive).description = describe_objects(classes);
    set_tree(archive, std::move(tree));
    return archive;
  }

 private:
  Gathering tensors_;
  std::set<std::string> whole_;
  std::uint64_t least_ranks_ = 0;
  std::vector<Payload::Check> checks_;
  std::shared_ptr<const Tree> tree_;
  std::string version_;
};

}  // namespace

bool has_rank_files(const stores::Store& folder) { return !sets_in(folder).empty(); }

Archive read_rank_files(const ReadContext& context) {
  const RankSet set = choose_set(sets_in(*context.folder()));
  const auto ranks = set | std::views::keys;
  const auto names = set | std::views::values;
  context.folder()->expect(std::vector(names.begin(), names.end()));
  OpenOptions options = context.options();
  options.limits.formats = {"torch"};
  RankReader reader;
  for (const std::string& name : names) {
    const stores::StoredFile stored = context.folder()->open_in_folder(name);
    in_file(stored.source->name(), [&] { reader.add(context.member_reader()(stored, options)); });
  }
  const std::uint64_t least = std::max(reader.least_ranks(), world_size_in(names.front()));
  // Some scripts count from 1.
  if (ranks.front() != 1 || ranks.back() != least || set.size() != least)
    require_all_ranks({ranks.begin(), ranks.end()}, least);
  return std::move(reader).finish(context);
}

}  // namespace tenfold::formats::dcp
