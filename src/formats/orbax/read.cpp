// A tree's _METADATA lists its leaves, each with its path and its kind. An array or a Python number
// is a Zarr array named by that path with dots, in the folder itself or in an OCDBT database there.
// Strings are in _strings.json.
#include <algorithm>
#include <map>

#include "codecs/python_json.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/orbax/orbax.h"
#include "model/config.h"
#include "model/tree_builder.h"
#include "stores/ocdbt.h"

namespace tenfold::formats::orbax {
namespace {

constexpr const char* tree_file = "_METADATA";
constexpr const char* step_file = "_CHECKPOINT_METADATA";

/// The folder of an array that has every chunk stored. One that is absent was lost, and must not
/// read as Zarr's fill value.
class FullArray final : public stores::Store {
 public:
  explicit FullArray(stores::StorePtr folder) : folder_(std::move(folder)) {}

  std::vector<std::string> list(bool recursive) const override { return folder_->list(recursive); }
  ByteSource::Access access() const override { return folder_->access(); }

 private:
  SourcePtr do_open(const std::string& name) const override {
    try {
      return folder_->open(name);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::file_not_found) throw;
      reject("its chunk {} is missing", quote(name));
    }
  }
  bool do_holds(const std::string& name) const override { return folder_->holds(name); }
  stores::StorePtr folder_of(const std::string& /*name*/,
                             const ByteSource& /*file*/) const override {
    return folder_;
  }

  stores::StorePtr folder_;
};

struct Leaf {
  Value::Array path;
  Node node;
};

std::string joined_with_dots(const Value::Array& path) {
  std::string name;
  for (const Value& step : path) (name += '.') += name_of_key(Node::of(step));
  return name.substr(name.empty() ? 0 : 1);
}

Value::Array path_of(const Config& leaf) {
  constexpr std::int64_t position_in_list = 1;
  Value::Array path;
  for (const Config& step : leaf.sections("key_metadata")) {
    const std::string key = step.text("key");
    path.push_back(step.integer("key_type", 0) == position_in_list
                       ? Value(codecs::parse_python_json(key).as_uint())
                       : Value(key));
  }
  if (path.empty()) reject("a leaf of its tree has no path");
  return path;
}

Node node_of_number(const Tensor& number) {
  if (number.dtype() == DType::bool_) return Node::of(bool{number.to_vector<bool>()[0]});
  if (is_floating(number.dtype())) return Node::of(number.to_vector<double>()[0]);
  if (number.dtype() == DType::uint64) return Node::of(number.to_vector<std::uint64_t>()[0]);
  return Node::of(number.to_vector<std::int64_t>()[0]);
}

Node node_of_json(const Value& value) {
  if (value.kind() == Value::Kind::array) {
    Node list{Node::Kind::list};
    std::ranges::transform(value.as_array(), std::back_inserter(list.items), node_of_json);
    return list;
  }
  if (value.kind() != Value::Kind::map) return Node::of(value);
  Node dict{Node::Kind::dict};
  for (const auto& [key, item] : value.as_map())
    dict.items.insert(dict.items.end(), {Node::of(key), node_of_json(item)});
  return dict;
}

class TreeReader {
 public:
  TreeReader(const ReadContext& context, const stores::StorePtr& folder)
      : context_(context),
        settings_(Config::read(*folder, tree_file).value_or(Config())),
        strings_(Config::read(*folder, "_strings.json").value_or(Config())),
        folder_(folder),
        options_{.limits = context.limits()} {
    if (settings_.find("tree_metadata") == nullptr)
      reject("it has no {} with a tree; the save did not finish?", tree_file);
    options_.limits.formats = {"zarr"};
  }

  /// `top` is the path that this tree has in the whole.
  void add_to(Archive& archive, std::vector<Leaf>& leaves, const Value::Array& top) {
    const Config tree = settings_.section("tree_metadata");
    for (const auto& [key, value] : tree.fields()) {
      const Config leaf(value.as_map(), tree.file());
      const Value::Array own = path_of(leaf);
      Value::Array path = top;
      path.insert(path.end(), own.begin(), own.end());
      const std::string name = joined_with_dots(path);
      leaves.push_back({std::move(path), in_tensor(name, [&] {
                          return read_leaf(leaf.section("value_metadata"), joined_with_dots(own),
                                           name, archive);
                        })});
    }
    if (const Value* custom = settings_.find("custom_metadata");
        custom != nullptr && *custom != Value(Value::Map()))
      archive.metadata().set(joined_with_dots(top) + (top.empty() ? "" : ".") + "custom_metadata",
                             codecs::with_numbers(*custom));
  }

 private:
  Node read_leaf(const Config& leaf, const std::string& stored_name, const std::string& name,
                 Archive& archive) {
    const std::string type = leaf.text("value_type");
    if (type == "None" || type == "NamedTuple") return {};
    if (type == "Dict") return {Node::Kind::dict};
    if (type == "List") return {Node::Kind::list};
    if (type == "Tuple") return {Node::Kind::tuple};
    if (leaf.flag("skip_deserialize", false))
      fail(ErrorKind::unsupported,
           "it is an aggregated value, in the msgpack file \"checkpoint\"; open that file");
    if (type == "string") {
      if (strings_.find(stored_name) == nullptr) reject("_strings.json lacks it");
      return Node::of(strings_.text(stored_name));
    }
    const Tensor tensor = read_array(stored_name, type);
    if (type == "scalar" && tensor.size() == 1 && !is_complex(tensor.dtype()))
      return node_of_number(tensor);
    context_.add(archive, name, tensor);
    return tensor_node(name);
  }

  Tensor read_array(const std::string& name, const std::string& type) {
    if (!arrays_) {
      const bool in_database = settings_.find("use_ocdbt") != nullptr
                                   ? settings_.flag("use_ocdbt", false)
                                   : folder_->holds(stores::ocdbt_manifest);
      arrays_ =
          in_database ? stores::open_ocdbt(folder_, context_.limits().max_header_bytes) : folder_;
    }
    const char* description = settings_.flag("use_zarr3", false) ? "zarr.json" : ".zarray";
    stores::StorePtr folder = stores::subfolder(arrays_, name + '/');
    if (!folder->holds(description))
      reject("the tree lists it as {}, but its array is missing", quote(type));
    if (settings_.flag("store_array_data_equal_to_fill_value", false))
      folder = std::make_shared<FullArray>(folder);
    try {
      const Archive array =
          context_.member_reader()({folder->open(description), description, folder}, options_);
      if (array.size() != 1) reject("it is a group, not an array");
      return array.begin()->tensor;
    } catch (const Error& error) {
      // Zarr's reader does not know the array's name.
      throw Error(error.kind(), error.message()).in_file(error.file());
    }
  }

  const ReadContext& context_;
  Config settings_;
  Config strings_;
  stores::StorePtr folder_;
  stores::StorePtr arrays_;
  OpenOptions options_;
};

/// The folders of a step's items, each with the name of the class that saved it, if that is known.
std::map<std::string, std::string> items_of_step(const stores::Store& step) {
  std::map<std::string, std::string> items;
  const Config settings = Config::read(step, step_file).value_or(Config());
  if (const Value* handlers = settings.find("item_handlers");
      handlers != nullptr && handlers->kind() == Value::Kind::map) {
    for (const auto& [name, handler] : handlers->as_map())
      items[name.as_string()] = to_json(handler);
    return items;
  }
  for (const std::filesystem::path name : step.list(true)) {
    if (name.filename() == tree_file) items.try_emplace(name.parent_path());
  }
  return items;
}

/// Nothing if the folder has no file under any of the names that Orbax gives JSON.
std::optional<Value> read_json_item(const ReadContext& context, const stores::Store& folder) {
  for (const char* name : {"metadata", "data.json", "metrics"}) {
    if (!folder.holds(name)) continue;
    const SourcePtr text = folder.open(name);
    return codecs::with_numbers(
        codecs::parse_python_json(as_text(context.read_header(*text, 0, text->size()).bytes())));
  }
  return std::nullopt;
}

/// A step's only item is the whole. Several are each a branch. The metrics that a manager ranks
/// steps by do not count, and become metadata.
void read_step(const ReadContext& context, Archive& archive, std::vector<Leaf>& leaves) {
  const auto items = items_of_step(*context.folder());
  if (items.empty()) reject("it has no {}; the save did not finish?", tree_file);
  for (const auto& [name, handler] : items) {
    const auto folder = stores::subfolder(context.folder(), name + '/');
    const auto is_by = [&kind = handler](std::string_view word) {
      return kind.find(word) != std::string::npos;
    };
    const bool is_alone = items.size() - items.count("metrics") == 1;
    if (folder->holds(tree_file) || is_by("PyTree") || is_by("Standard")) {
      TreeReader(context, folder)
          .add_to(archive, leaves,
                  is_alone && name != "metrics" ? Value::Array() : Value::Array{name});
    } else if (const auto json = is_by("Json") ? read_json_item(context, *folder) : std::nullopt) {
      name == "metrics" ? archive.metadata().set(name, *json)
                        : leaves.push_back({{name}, node_of_json(*json)});
    } else {
      context.warn(fmt::format("the item {} is no tree of arrays, and is left out", quote(name)));
    }
  }
}

}  // namespace

bool detect_folder(const stores::Store& folder) {
  return folder.holds(tree_file) || folder.holds(step_file);
}

Archive read_folder(const ReadContext& context) {
  Archive archive;
  std::vector<Leaf> leaves;
  if (context.folder()->holds(tree_file)) {
    TreeReader(context, context.folder()).add_to(archive, leaves, {});
  } else {
    read_step(context, archive, leaves);
  }
  TreeBuilder tree(leaves.size(), context.limits().max_nesting);
  for (Leaf& leaf : leaves) tree.add(leaf.path, std::move(leaf.node));
  set_tree(archive, std::move(tree).take());
  return archive;
}

}  // namespace tenfold::formats::orbax
