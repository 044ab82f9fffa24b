// The pickle has three dicts. `state_dict_metadata` gives each name a dtype, a size and chunks, or
// marks it as another value. `storage_data` gives each chunk and value a range of a file.
// `planner_data` gives each name its path in the nested state. Values are read at once, since they
// are part of the tree. Chunks are read when they are needed.
#include "formats/dcp/metadata.h"

#include <algorithm>

#include "codecs/pickle.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/dcp/gathering.h"
#include "formats/dcp/items.h"
#include "model/payload.h"
#include "model/tree_builder.h"

namespace tenfold::formats::dcp {
namespace {

using codecs::pickle::Object;

std::string metadata_of_rank(std::uint64_t rank) {
  return fmt::format("__{}{}", rank, metadata_name);
}

/// The ranks that have a file whose name is `__<rank>` and then something that ends so.
std::set<std::uint64_t> ranks_with(const std::vector<std::string>& names, std::string_view ending) {
  std::set<std::uint64_t> ranks;
  for (std::string_view name : names) {
    if (!name.starts_with("__") || !name.ends_with(ending)) continue;
    name.remove_prefix(2);
    if (const auto rank = take_number(name)) ranks.insert(*rank);
  }
  return ranks;
}

std::span<const Object* const> entries_of(const Object& dict) {
  if (!dict.has_pairs && dict.kind != codecs::pickle::Kind::dict)
    reject("it has something else where a dict belongs");
  return dict.items;
}

std::string text_in(const Object& text) {
  if (!text.is_string() || text.string.size() != text.size)
    reject("it has something else where a name belongs");
  return std::string(text.string);
}

DType dtype_in(const Object& properties) {
  const bool is_tuple =
      properties.state != nullptr && properties.state->kind == codecs::pickle::Kind::tuple;
  const std::string_view name =
      (is_tuple ? *properties.state->as_sequence(1)[0] : properties.at("dtype")).string;
  const auto dtype = dtype_named(name.substr(name.find('.') + 1));
  if (!dtype || !is_numeric(*dtype))
    fail(ErrorKind::unsupported, "its dtype {} is not supported", quote(name));
  return *dtype;
}

/// Gives the tensors in a value's tree the names that they have in the checkpoint.
void name_tensors(Node& node, const std::function<std::string(const std::string&)>& new_name) {
  if (node.is_tensor()) node.items = {{.value = new_name(node.text())}};
  for (Node& item : node.items) name_tensors(item, new_name);
}

class MetadataReader {
 public:
  explicit MetadataReader(const ReadContext& context)
      : context_(context),
        listing_(context.folder()->list(false)),
        bytes_left_(context.limits().max_header_bytes) {}

  Archive read() && {
    std::vector<std::string> names{std::string(metadata_name)};
    if (!context_.folder()->holds(metadata_name)) names = metadata_of_ranks();
    std::string version;
    for (const std::string& name : names) {
      const SourcePtr file = context_.folder()->open(name);
      in_file(file->name(), [&] { add_metadata(file); });
      version += file->version();
    }
    Archive archive = std::move(tensors_).finish(context_);
    add_values(archive);
    add_version(archive, version);
    return archive;
  }

 private:
  struct Item {
    std::shared_ptr<const DataFile> file;
    DataFile::Place place;
  };
  /// By name and, for a chunk, its start.
  using Items = std::map<std::pair<std::string, Shape>, Item>;

  struct Leaf {
    std::string name;
    Value::Array path;
    /// Nothing for a tensor.
    std::optional<Item> value;
  };

  std::vector<std::string> metadata_of_ranks() const {
    const auto ranks = ranks_with(listing_, metadata_name);
    if (ranks.empty())
      reject(
          "it has no {}, which is written last; the save did not finish, or a copy left out hidden "
          "files",
          metadata_name);
    require_all_ranks(ranks, 0);
    if (const auto with_data = ranks_with(listing_, ".distcp"); !with_data.empty())
      require_all_ranks(ranks, *with_data.rbegin() + 1);
    std::vector<std::string> names;
    std::ranges::transform(ranks, std::back_inserter(names), metadata_of_rank);
    return names;
  }

  /// A pickle may use one long list many times, so what is taken from it is counted.
  void spend(std::uint64_t bytes) {
    if (bytes > bytes_left_)
      fail(ErrorKind::limit, "it describes more than a header may; the limit is {} bytes",
           context_.limits().max_header_bytes);
    bytes_left_ -= bytes;
  }

  Shape shape_in(const Object& object) {
    Shape shape = object.as_shape();
    spend(8 + 8 * shape.size());
    return shape;
  }

  Item item_in(const Object& info) {
    const std::string name = text_in(info.at("relative_path"));
    auto& file = files_[name];
    if (!file) {
      file = std::make_shared<DataFile>(context_, name);
      if (!listing_.empty() && !std::ranges::binary_search(listing_, name) &&
          !context_.folder()->holds(name))
        reject("a rank's file {} is missing", quote(name));
    }
    Item item{
        file,
        {{Value(info.at("offset").as_int()).as_uint(), Value(info.at("length").as_int()).as_uint()},
         false}};
    if (const Object* transforms = info.attribute("transform_descriptors")) {
      for (const Object* each : transforms->as_sequence()) {
        if (!each->is("stream.zstd/1") || std::exchange(item.place.is_zstd, true))
          fail(ErrorKind::unsupported, "its stream transform {} is not supported",
               quote(each->string));
      }
    }
    return item;
  }

  Items items_in(const Object& storage) {
    Items items;
    const auto entries = entries_of(storage);
    for (std::size_t i = 0; i < entries.size(); i += 2) {
      const Object* start = entries[i]->attribute("offset");
      const std::string name = text_in(entries[i]->at("fqn"));
      spend(name.size());
      items.insert_or_assign({name, start != nullptr ? shape_in(*start) : Shape()},
                             item_in(*entries[i + 1]));
    }
    return items;
  }

  static const Item& item_at(const Items& items, const std::string& name, const Shape& start) {
    const auto found = items.find({name, start});
    if (found == items.end()) reject("no file is named for its part at {}", to_string(start));
    return found->second;
  }

  void add_tensor(const std::string& name, const Object& description, const Items& items) {
    const DType dtype = dtype_in(description.at("properties"));
    const Shape shape = shape_in(description.at("size"));
    tensors_.declare(name, shape);
    tensors_.add(name, dtype, {{}, {0}});
    for (const Object* chunk : description.at("chunks").as_sequence()) {
      transforms::Piece piece{shape_in(chunk->at("offsets")), shape_in(chunk->at("sizes"))};
      if (std::ranges::count(piece.shape, 0U) != 0) continue;
      const Item& item = item_at(items, name, piece.start);
      piece.source = item.file->slice(item.place, dtype, piece.shape);
      tensors_.add(name, dtype, std::move(piece));
    }
  }

  Value::Array path_in(const Object& steps) {
    Value::Array path;
    for (const Object* step : steps.as_sequence(1)) {
      spend(64 + step->size);
      path.push_back(step->is_string() ? Value(text_in(*step)) : Value(step->as_int()));
    }
    return path;
  }

  void add_metadata(const SourcePtr& file) {
    const codecs::pickle::Pickle pickle(file, 0, context_.limits().max_header_bytes);
    const Object& root = pickle.root();
    if (!root.called().ends_with(".Metadata"))
      reject("it is not the metadata of torch.distributed.checkpoint");
    const Items items = items_in(root.at("storage_data"));
    std::map<std::string_view, const Object*> paths;
    if (const Object* planner = root.attribute("planner_data");
        planner != nullptr && planner->has_pairs) {
      for (std::size_t i = 0; i < planner->items.size(); i += 2)
        paths[planner->items[i]->string] = planner->items[i + 1];
    }
    const auto entries = entries_of(root.at("state_dict_metadata"));
    for (std::size_t i = 0; i < entries.size(); i += 2) {
      const std::string name = text_in(*entries[i]);
      in_tensor(name, [&] {
        const bool is_value = entries[i + 1]->called().ends_with(".BytesStorageMetadata");
        if (!is_value) add_tensor(name, *entries[i + 1], items);
        if (!names_.insert(name).second) return;
        leaves_.push_back({name, paths.contains(name) ? path_in(*paths[name]) : Value::Array{name},
                           is_value ? std::optional(item_at(items, name, {})) : std::nullopt});
      });
    }
  }

  /// A value may be any object, with tensors of its own.
  void add_values(Archive& archive) const {
    std::vector<Archive> values(leaves_.size());
    io::Job::wait_for_all(leaves_.size(), [&](std::size_t i) {
      if (const auto& item = leaves_[i].value)
        values[i] = in_tensor(leaves_[i].name, [&] { return item->file->read(item->place); });
    });
    TreeBuilder builder(leaves_.size(), context_.limits().max_nesting);
    for (std::size_t i = 0; i < leaves_.size(); ++i) {
      const Leaf& leaf = leaves_[i];
      Node node = tensor_node(leaf.name);
      if (leaf.value) {
        node = recorded_tree(values[i]) ? recorded_tree(values[i])->root : flat_tree(values[i]);
        const auto new_name = [&, is_bare = node.is_tensor()](const std::string& inner) {
          return is_bare ? leaf.name : leaf.name + '.' + inner;
        };
        for (const auto& [inner, tensor] : values[i])
          context_.add(archive, new_name(inner), tensor);
        name_tensors(node, new_name);
      }
      builder.add(leaf.path, std::move(node));
    }
    Node tree = std::move(builder).take();
    if (const auto classes = classes_in(tree); !classes.empty())
      Payload::edit(archive).description = describe_objects(classes);
    set_tree(archive, std::move(tree));
  }

  const ReadContext& context_;
  /// Empty on a server that lists nothing.
  std::vector<std::string> listing_;
  std::uint64_t bytes_left_;
  std::map<std::string, std::shared_ptr<const DataFile>> files_;
  Gathering tensors_;
  std::set<std::string> names_;
  std::vector<Leaf> leaves_;
};

}  // namespace

bool has_metadata(const stores::Store& folder) {
  return folder.holds(metadata_name) || !ranks_with(folder.list(false), ".distcp").empty();
}

Archive read_by_metadata(const ReadContext& context) { return MetadataReader(context).read(); }

}  // namespace tenfold::formats::dcp
