// An archive has a graph in models/<name>.json for each program. Its weights are raw storages in
// data/weights/, which <name>_weights_config.json describes as strided views; a tensor subclass is
// a checkpoint there instead. Earlier releases of torch kept all the weights as one checkpoint:
// data/weights/<name>.pt or, before that, serialized_state_dict.pt at the top of the zip.

#include "formats/torch/exported.h"

#include <algorithm>
#include <array>

#include "codecs/json.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/torch/checkpoint.h"
#include "formats/torch/container.h"
#include "stores/unpacked.h"

namespace tenfold::formats::torch {
namespace {

/// `ScalarType` in torch's export schema.
constexpr auto scalar_types = std::to_array<std::pair<std::int64_t, std::string_view>>({
    {1, "uint8"},
    {2, "int8"},
    {3, "int16"},
    {4, "int32"},
    {5, "int64"},
    {6, "float16"},
    {7, "float32"},
    {8, "float64"},
    {9, "complex32"},
    {10, "complex64"},
    {11, "complex128"},
    {12, "bool"},
    {13, "bfloat16"},
    {28, "uint16"},
    {29, "float8_e4m3fn"},
    {30, "float8_e5m2"},
    {31, "float8_e4m3fnuz"},
    {32, "float8_e5m2fnuz"},
    {33, "float8_e8m0fnu"},
    {34, "uint32"},
    {35, "uint64"},
});
constexpr std::int64_t strided_layout = 7;

/// The oldest archives gave the checkpoint a name that ends in .json.
constexpr std::array old_state_dicts{"serialized_state_dict.pt", "serialized_state_dict.json"};

const Value& field_of(const Value& object, std::string_view key) {
  for (const auto& [name, value] : object.as_map()) {
    if (name.as_string() == key) return value;
  }
  reject("the description of its weights has no {}", key);
}

template <class Numbers>
Numbers integers_of(const Value& list) {
  Numbers numbers;
  for (const Value& each : list.as_array())
    numbers.push_back(
        static_cast<typename Numbers::value_type>(field_of(each, "as_int").as_uint()));
  return numbers;
}

class ProgramReader {
 public:
  ProgramReader(const InputFile& file, const std::string& root)
      : file_(file), container_(file, root) {}

  void add_program(const std::string& name, const std::string& prefix) {
    const std::string weights = "data/weights/";
    if (add_checkpoint(weights + name + ".pt", prefix)) return;
    const auto config = read_config(weights + name + "_weights_config.json");
    if (!config) reject("the program {} has no weights in the archive", quote(name));
    for (const auto& [key, payload] : config->as_map()) {
      const std::string path = weights + field_of(payload, "path_name").as_string();
      const std::string tensor = prefix + key.as_string();
      in_tensor(tensor, [&] {
        if (!container_.data(path)) reject("its storage {} is not in the zip", quote(path));
        if (field_of(payload, "use_pickle").as_bool()) {
          add_checkpoint(path, tensor + '.');
        } else {
          file_.add(archive_, tensor, view_in(path, field_of(payload, "tensor_meta")));
        }
      });
    }
    if (const auto constants = read_config("data/constants/" + name + "_constants_config.json")) {
      for (const auto& entry : constants->as_map())
        constants_.push_back(prefix + entry.first.as_string());
    }
  }

  /// Adds the tensors of a member that torch.save wrote. Returns whether there is such a member.
  bool add_checkpoint(const std::string& path, const std::string& prefix) {
    const SourcePtr member = container_.member(path);
    if (!member) return false;
    const InputFile inner(stores::alone(stores::seekable(member)), file_.options());
    if (!is_checkpoint(inner)) reject("its member {} is no checkpoint", quote(path));
    const Archive found = read_checkpoint(inner);
    imports_.insert(found.payload()->imports.begin(), found.payload()->imports.end());
    // A checkpoint of one bare tensor names it after the file, which says nothing here.
    const bool is_bare = found.size() == 1 && found.contains(inner.stem()) && !prefix.empty();
    Payload::Check check{[member] { return SourcePtr(member); }};
    for (const auto& [name, tensor] : found) {
      check.tensors.push_back(is_bare ? prefix.substr(0, prefix.size() - 1) : prefix + name);
      file_.add(archive_, check.tensors.back(), tensor);
    }
    checks_.push_back(std::move(check));
    return true;
  }

  Archive finish() {
    const auto payload = std::make_shared<Payload>();
    payload->description = "the exported program's graph";
    if (!constants_.empty())
      payload->description +=
          "; nor the tensors that state_dict() leaves out: " + quote_some(constants_);
    payload->imports = std::move(imports_);
    payload->checks = container_.checks(archive_);
    std::ranges::move(checks_, std::back_inserter(payload->checks));
    archive_.set_payload(payload);
    return std::move(archive_);
  }

 private:
  std::optional<Value> read_config(const std::string& path) const {
    const SourcePtr source = container_.member(path);
    if (!source) return std::nullopt;
    const Buffer text = file_.read_header(*source, 0, source->size());
    source->check();
    return field_of(codecs::parse_json(as_text(text.bytes()), file_.limits().max_nesting),
                    "config");
  }

  Tensor view_in(const std::string& path, const Value& meta) {
    if (field_of(meta, "layout").as_int() != strided_layout)
      fail(ErrorKind::unsupported, "it is not a strided tensor");
    const std::int64_t code = field_of(meta, "dtype").as_int();
    const auto* known =
        std::ranges::find(scalar_types, code, [](const auto& row) { return row.first; });
    if (known == scalar_types.end()) fail(ErrorKind::unsupported, "its type {} is unknown", code);
    Part part = part_of(type_named(known->second), known->second);
    const auto shape = integers_of<Shape>(field_of(meta, "sizes"));
    const Storage storage{.bytes = container_.data(path), .big_endian = container_.is_big_endian()};
    // A fake tensor is saved with no bytes. torch loads it as zeros, which it never was.
    if (storage.bytes->size() == 0 && std::ranges::count(shape, 0U) == 0)
      return without_data(std::move(part), shape);
    const std::int64_t offset = field_of(field_of(meta, "storage_offset"), "as_int").as_int();
    return {shape, view_of(storage, std::move(part), offset, shape,
                           integers_of<Strides>(field_of(meta, "strides")))};
  }

  const InputFile& file_;
  Container container_;
  Archive archive_;
  std::vector<std::string> constants_;
  std::vector<Payload::Check> checks_;
  std::set<std::string> imports_;
};

/// The names of the programs, from their graphs' files.
std::vector<std::string> programs_in(const codecs::zip::Reader& zip, const std::string& root) {
  const std::string folder = root + "models/";
  std::vector<std::string> names;
  for (const auto& entry : zip.entries()) {
    if (entry.name.starts_with(folder) && entry.name.ends_with(".json"))
      names.push_back(std::filesystem::path(entry.name.substr(folder.size())).replace_extension());
  }
  return names;
}

}  // namespace

bool is_exported_program(const InputFile& file) {
  return file.zip() != nullptr && (find_root(*file.zip(), "archive_format") ||
                                   find_root(*file.zip(), "serialized_exported_program.json"));
}

Archive read_exported_program(const InputFile& file) {
  const auto root = find_root(*file.zip(), "archive_format");
  ProgramReader reader(file, root.value_or(""));
  const auto programs = root ? programs_in(*file.zip(), *root) : std::vector<std::string>();
  for (const std::string& name : programs)
    reader.add_program(name, programs.size() > 1 ? name + '.' : "");
  if (programs.empty() && std::ranges::none_of(old_state_dicts, [&](const char* name) {
        return reader.add_checkpoint(name, "");
      }))
    fail(ErrorKind::unsupported,
         "the .pt2 archive has no exported program; one that is only compiled keeps its weights in "
         "machine code");
  return reader.finish();
}

}  // namespace tenfold::formats::torch
