// Each tensor is an array in the folder that its name spells, and each folder above it is a group.
// The root's zarr.json repeats all the others, so that the store opens from a plain web server.
#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/zarr/write_array.h"
#include "formats/zarr/zarr.h"
#include "model/layout.h"
#include "model/payload.h"

namespace tenfold::formats::zarr {
namespace {

/// Whether each part can be a folder's name, and is one that Zarr's libraries take as it is.
bool is_node_path(std::string_view path) {
  const auto is_node_name = [](const auto& letters) {
    const std::string_view part(letters.begin(), letters.end());
    return !part.empty() && part.size() <= 255 && !part.starts_with('.') && part != "zarr.json";
  };
  return !path.empty() && is_utf8(path) &&
         path.find_first_of(std::string_view("\\\0", 2)) == std::string_view::npos &&
         std::ranges::all_of(std::views::split(path, '/'), is_node_name);
}

bool is_plain_json(const Value& value) {
  const auto is_entry = [](const std::pair<Value, Value>& entry) {
    return entry.first.kind() == Value::Kind::string && is_plain_json(entry.first) &&
           is_plain_json(entry.second);
  };
  switch (value.kind()) {
    case Value::Kind::floating:
      return std::isfinite(value.as_double());
    case Value::Kind::string:
      return is_utf8(value.as_string());
    case Value::Kind::array:
      return std::ranges::all_of(value.as_array(), is_plain_json);
    case Value::Kind::map:
      return std::ranges::all_of(value.as_map(), is_entry);
    default:
      return value.kind() != Value::Kind::bytes;
  }
}

bool names_each_axis(const Value& names, const Tensor& tensor) {
  return names.kind() == Value::Kind::array && names.as_array().size() == tensor.shape().size() &&
         std::ranges::all_of(names.as_array(), [](const Value& name) {
           return name.kind() == Value::Kind::string || name.kind() == Value::Kind::null;
         });
}

class StorePlanner {
 public:
  StorePlanner(const Archive& archive, bool compress) : archive_(archive), compress_(compress) {}

  FilePlan plan() && {
    for (const Archive::Entry& entry : archive_) add_array(entry);
    for (const auto& [key, value] : archive_.metadata()) add_metadata(key, value);
    for (const auto& [path, attributes] : groups_) {
      if (archive_.contains(path))
        throw Error(ErrorKind::loss, "zarr cannot hold an array that has others under it")
            .suggest("; pass {}", {{"rename"}})
            .in_tensor(path);
      add_node(path, group_with(attributes));
    }
    Value::Map root = group_with(root_attributes_);
    root.emplace_back(
        "consolidated_metadata",
        Value::Map{{"kind", "inline"}, {"must_understand", false}, {"metadata", nodes_}});
    add_json("zarr.json", root);
    if (!retyped_.empty())
      plan_.losses.push_back("the values that JSON lacks, which become text, in " +
                             quote_some(retyped_));
    return std::move(plan_);
  }

 private:
  static Value::Map group_with(const Value::Map& attributes) {
    return {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}};
  }

  void add_attribute(Value::Map& attributes, const std::string& key, const Value& value) {
    if (!is_utf8(key) || !is_plain_json(value)) retyped_.push_back(key);
    attributes.emplace_back(key, value);
  }

  void add_groups_above(const std::string& path) {
    for (std::size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;)
      groups_.try_emplace(path.substr(0, end));
  }

  void add_array(const Archive::Entry& entry) {
    ArrayPlan array = plan_array(entry, compress_);
    Value::Map attributes;
    for (const auto& [key, value] : entry.tensor.attributes()) {
      if (key == axis_names_key && names_each_axis(value, entry.tensor)) {
        array.description.emplace_back("dimension_names", value);
      } else {
        add_attribute(attributes, key, value);
      }
    }
    array.description.emplace_back("attributes", std::move(attributes));
    if (array.data) {
      array.data->name.insert(0, entry.name + '/');
      plan_.members.push_back(*std::move(array.data));
    }
    plan_.tensors.push_back({&entry});
    add_groups_above(entry.name);
    add_node(entry.name, array.description);
  }

  /// A key that came from a group's attribute goes back to that group.
  void add_metadata(const std::string& key, const Value& value) {
    const std::string path = key.substr(0, key.rfind('/'));
    if (path == key || !is_node_path(path) || !archive_.payload() ||
        std::ranges::count(archive_.payload()->groups, path) == 0)
      return add_attribute(root_attributes_, key, value);
    add_groups_above(path);
    add_attribute(groups_[path], key.substr(path.size() + 1), value);
  }

  void add_node(const std::string& path, const Value& description) {
    nodes_.emplace_back(path, description);
    add_json(path + "/zarr.json", description);
  }

  void add_json(std::string name, const Value& description) {
    std::string text = to_json(description);
    FilePlan& file = plan_.members.emplace_back();
    file.name = std::move(name);
    file.size = text.size();
    file.write = [text = std::move(text)](io::Sink& sink, io::Job&, FilePlan::Names) {
      sink.write(text);
    };
  }

  const Archive& archive_;
  bool compress_;
  FilePlan plan_;
  Value::Map nodes_;
  Value::Map root_attributes_;
  /// The attributes of each group below the root.
  std::map<std::string, Value::Map> groups_;
  std::vector<std::string> retyped_;
};

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  if (!is_dense(tensor) || !is_numeric(tensor.dtype())) return objection_to_type(tensor);
  if (!is_node_path(name))
    return Objection{"a name that is no path of plain folders", Remedy{"rename"}};
  return std::nullopt;
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  if (file.name.empty())
    fail(ErrorKind::invalid_argument, "zarr is a folder, so it cannot be saved to memory");
  if (file.options.align != 0)
    fail(ErrorKind::invalid_argument,
         "zarr has no alignment, since each array has a file of its own");
  return StorePlanner(archive, !file.options.compress.empty()).plan();
}

}  // namespace tenfold::formats::zarr
