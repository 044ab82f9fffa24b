// A carton's tensors are listed in tensor_data/index.toml, each with a name, a dtype, a shape and a
// file: raw bytes for numbers, or TOML for strings. A nested tensor lists the names of other
// entries, which then appear only as its children unless carton.toml also refers to them.
// carton.toml becomes the metadata, and each line of MANIFEST becomes a check of a file's SHA-256.

#include <algorithm>
#include <mutex>

#include "codecs/digest.h"
#include "codecs/toml.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/carton/carton.h"
#include "formats/carton/contents.h"
#include "model/strings.h"

namespace tenfold::formats::carton {
namespace {

/// A TOML file with one array, `data`. It is parsed when its strings are first wanted.
class TomlStrings final : public StringSource {
 public:
  TomlStrings(SourcePtr file, std::uint64_t count, std::string path)
      : StringSource(std::move(file), count, false), path_(std::move(path)) {}

  std::vector<std::string> strings(std::uint64_t first, std::uint64_t count) const override {
    std::vector<std::string> result;
    for (const Value& item : std::span(items()).subspan(first, count))
      result.push_back(item.as_string());
    return result;
  }

 private:
  const Value::Array& items() const {
    const std::scoped_lock lock(mutex_);
    if (data_.kind() != Value::Kind::null) return data_.as_array();
    const Attributes table =
        codecs::parse_toml(as_text(io::fetch(*inner(), 0, size()).bytes()), path_);
    const Value* data = table.find("data");
    const auto is_text = [](const Value& item) { return item.kind() == Value::Kind::string; };
    if (data == nullptr || data->kind() != Value::Kind::array ||
        !std::ranges::all_of(data->as_array(), is_text)) {
      reject("{} must have an array of strings named data", quote(path_));
    }
    if (data->as_array().size() != count())
      reject("its shape needs {} strings, but {} has {}", count(), quote(path_),
             data->as_array().size());
    return (data_ = *data).as_array();
  }

  std::string path_;
  mutable ForkSafeMutex mutex_;
  mutable Value data_;
};

const Value& required(const Value& entry, std::string_view key, Value::Kind kind) {
  const Value* value = find_key(entry, key);
  if (value == nullptr || value->kind() != kind)
    reject("an entry of index.toml lacks a valid {}", key);
  return *value;
}

const std::string& text_of(const Value& entry, std::string_view key) {
  return required(entry, key, Value::Kind::string).as_string();
}

class IndexReader {
 public:
  explicit IndexReader(Contents& contents) : contents_(contents) {}

  Archive read(const InputFile& file, const Value::Array& entries) {
    std::set<std::string> inner;
    for (const Value& entry : entries) {
      const std::string& name = text_of(entry, "name");
      if (text_of(entry, "dtype") != "nested") {
        file.add(plain_, name, in_tensor(name, [&] { return read_plain(entry, name); }));
        continue;
      }
      for (const Value& child : required(entry, "inner", Value::Kind::array).as_array())
        inner.insert(child.as_string());
    }
    for (const auto& [role, name] : tensor_references(contents_.config)) inner.erase(name);
    Archive archive;
    for (const Value& entry : entries) {
      const std::string& name = text_of(entry, "name");
      if (text_of(entry, "dtype") == "nested") {
        file.add(archive, name, in_tensor(name, [&] { return read_nested(entry, name); }));
      } else if (!inner.contains(name)) {
        archive.add(name, plain_.at(name));
        owners[paths_.at(name)].push_back(name);
      }
    }
    return archive;
  }

  /// For each file, the listed tensors whose data it holds.
  std::map<std::string, std::vector<std::string>> owners;

 private:
  Tensor read_plain(const Value& entry, const std::string& name) {
    Shape shape;
    for (const Value& length : required(entry, "shape", Value::Kind::array).as_array())
      shape.push_back(length.as_uint());
    stores::check_name(text_of(entry, "file"));
    const std::string path =
        std::filesystem::path(tensor_folder + text_of(entry, "file")).lexically_normal();
    contents_.tensor_files.insert(paths_[name] = path);

    const std::string& type = text_of(entry, "dtype");
    const DType known = dtype_named(type).value_or(DType::opaque);
    Part part{.dtype = has_dtype(known) ? known : DType::opaque};
    if (part.dtype == DType::opaque)
      part.opaque = std::make_shared<OpaqueType>(std::string(format_id), type);
    try {
      part.source = contents_.open(path);
    } catch (const Error& absent) {
      // Fail only when this tensor is read, so that the others stay usable.
      part.source =
          io::deferred(is_numeric(part.dtype) ? packed_size(part.dtype, element_count(shape)) : 1,
                       [absent]() -> SourcePtr { throw absent; });
    }
    if (part.dtype == DType::string)
      part.source = std::make_shared<TomlStrings>(part.source, element_count(shape), path);
    return {std::move(shape), std::move(part)};
  }

  Tensor read_nested(const Value& entry, const std::string& name) {
    std::vector<Tensor> children;
    for (const Value& child : required(entry, "inner", Value::Kind::array).as_array()) {
      const Tensor* tensor = plain_.find(child.as_string());
      if (tensor == nullptr)
        reject("its inner tensor {} is not in the index, or is nested itself",
               quote(child.as_string()));
      children.push_back(*tensor);
      owners[paths_.at(child.as_string())].push_back(name);
    }
    return Tensor::nested(std::move(children));
  }

  Contents& contents_;
  Archive plain_;
  std::map<std::string, std::string> paths_;
};

/// Makes each role, such as "self_test.0.inputs.x", an alias of its tensor. The bare name, "x", is
/// an alias too if it refers to only one tensor.
Attributes aliases_of(const Attributes& config) {
  std::vector<Attributes::Entry> aliases;
  std::map<std::string, std::set<std::string>> meanings;
  for (const auto& [role, name] : tensor_references(config)) {
    meanings[role].insert(name);
    meanings[role.substr(role.find('.', role.find('.', role.find('.') + 1) + 1) + 1)].insert(name);
  }
  for (const auto& [alias, names] : meanings) {
    if (names.size() == 1) aliases.emplace_back(alias, *names.begin());
  }
  return Attributes(std::move(aliases));
}

/// Adds a check for each line of MANIFEST, and a failing one for each file that it omits. The
/// checks may refer to `contents`, since it owns them.
void add_checks(Contents& contents, std::map<std::string, std::vector<std::string>>& owners,
                bool needs_manifest) {
  const auto add_fault = [&](const std::string& message) {
    contents.checks.push_back({[message]() -> SourcePtr { reject("{}", message); }});
  };
  if (!contents.manifest) {
    if (needs_manifest) add_fault("the carton has no MANIFEST");
    return;
  }
  for (const auto& line : *contents.manifest) {
    const auto open = [&contents, &line] {
      return codecs::with_checksum(contents.open(line.first), codecs::Algorithm::sha256,
                                   line.second, "MANIFEST records for " + quote(line.first));
    };
    contents.checks.push_back({open, std::move(owners[line.first])});
  }
  for (const auto& [path, open] : contents.files) {
    if (path != manifest_path && path != links_path && !contents.manifest->contains(path))
      add_fault(quote(path) + " is not in MANIFEST");
  }
}

}  // namespace

bool detect(const InputFile& file) {
  if (const auto* reader = file.zip())
    return std::ranges::count(reader->entries(), config_path, &codecs::zip::Entry::name) != 0;
  return file.name() == config_path || file.name() == "index.toml";
}

Archive read(const InputFile& file) {
  const auto contents = read_contents(file);
  IndexReader index(*contents);
  Archive archive;
  if (contents->files.contains(index_path) || contents->is_only_linked(index_path)) {
    const Attributes table = read_toml(file, *contents, index_path);
    contents->tensor_files.insert(index_path);
    if (table.find("tensor") == nullptr)
      reject("index.toml has no array named tensor, not even an empty one");
    archive = index.read(file, table.at("tensor").as_array());
  } else if (std::ranges::any_of(contents->files, [](const auto& each) {
               return each.first.starts_with(tensor_folder);
             })) {
    reject("the carton has tensor_data, but no index.toml in it");
  }
  add_checks(*contents, index.owners, file.zip() != nullptr);

  std::vector<std::string> others;
  for (const auto& [path, open] : contents->files) {
    if (contents->is_other_file(path)) others.push_back(path);
  }
  if (!others.empty()) contents->description = "the carton's other files: " + quote_some(others);
  for (const auto& [name, tensor] : archive) contents->dtypes[name] = tensor.dtype();
  archive.metadata() = contents->config;
  archive.aliases() = aliases_of(contents->config);
  archive.set_payload(contents);
  return archive;
}

}  // namespace tenfold::formats::carton
