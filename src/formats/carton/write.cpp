// Writes a zip of carton.toml, a file for each tensor, index.toml and MANIFEST. An archive that was
// read from a carton keeps that carton's other files, such as its model. If the metadata is not a
// complete carton.toml, it is given a "noop" runner so that Carton still loads the file. MANIFEST
// has the SHA-256 of the other files, so it is planned with zeros and filled in once they are
// written.

#include <algorithm>
#include <array>

#include "codecs/digest_recorder.h"
#include "codecs/toml.h"
#include "codecs/zip_writer.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/carton/carton.h"
#include "formats/carton/contents.h"
#include "model/layout.h"

namespace tenfold::formats::carton {
namespace {

namespace zip = codecs::zip;

SourcePtr source_of(std::string_view text) { return make_source(Buffer::copy_of(bytes_of(text))); }

/// Whether a metadata entry can go in carton.toml. Carton's loader fails if a key that it defines
/// has a value of the wrong type.
bool suits_loader(const std::string& key, const Value& value, bool is_config) {
  static constexpr std::array tables{
      "spec_version", "required_platforms", "input", "output", "self_test", "example", "runner"};
  static constexpr std::array texts{"model_name", "short_description", "model_description",
                                    "license",    "repository",        "homepage"};
  if (std::ranges::count(texts, key) != 0) return value.kind() == Value::Kind::string;
  return std::ranges::count(tables, key) == 0 || (is_config && value.kind() != Value::Kind::string);
}

/// Whether the metadata is a carton.toml already, with all that the loader requires.
bool is_whole_config(const Attributes& metadata) {
  const Value* version = metadata.find("spec_version");
  const Value* runner = metadata.find("runner");
  return version != nullptr && to_json(*version) == "1" && runner != nullptr &&
         std::ranges::all_of(
             std::array{"runner_name", "required_framework_version", "runner_compat_version"},
             [&](const char* key) { return find_key(*runner, key) != nullptr; });
}

SourcePtr config_file(const Archive& archive, const Contents* old,
                      std::vector<std::string>& losses) {
  const Attributes& metadata = archive.metadata();
  const bool is_config = is_whole_config(metadata);
  for (const auto& [role, name] : tensor_references(is_config ? metadata : Attributes())) {
    const Tensor* tensor = archive.find(name);
    if (tensor != nullptr &&
        (old == nullptr || !old->dtypes.contains(name) || old->dtypes.at(name) == tensor->dtype()))
      continue;
    throw Error(
        ErrorKind::loss,
        fmt::format("carton.toml refers to it as {}, so it cannot be dropped, renamed or retyped",
                    role))
        .in_tensor(name);
  }
  if (old != nullptr && is_config && metadata == old->config) return old->open(config_path);

  std::vector<Attributes::Entry> kept;
  std::vector<std::string> dropped;
  for (const auto& [key, value] : metadata) {
    if (is_utf8(key) && codecs::fits_toml(value) && suits_loader(key, value, is_config)) {
      kept.emplace_back(key, value);
    } else {
      dropped.push_back(key);
    }
  }
  if (!dropped.empty()) losses.push_back("the metadata " + quote_some(dropped));
  if (!is_config) {
    kept.emplace_back("spec_version", 1);
    kept.emplace_back("runner", Value::Map{{"runner_name", "noop"},
                                           {"required_framework_version", "*"},
                                           {"runner_compat_version", 1}});
  }
  return source_of(codecs::to_toml(Attributes(std::move(kept))));
}

/// Collects the members of the zip that is being written.
class Packer {
 public:
  Packer(const Archive& archive, std::vector<std::string>& losses) : archive_(archive) {
    const auto* old = payload_as<Contents>(archive);
    members_.push_back({config_path, "", {config_file(archive, old, losses)}});
    if (old != nullptr) keep_other_files(*old);
    for (const auto& entry : archive) {
      first_members_.push_back(members_.size());
      in_tensor(entry.name, [&] { add_tensor(entry); });
    }
    members_.push_back({index_path, "", {source_of(codecs::to_toml({{"tensor", index_}}))}});
  }

  std::size_t first_member_of(std::size_t tensor) const { return first_members_[tensor]; }

  std::uint64_t size() const {
    std::uint64_t total = 0;
    for (const zip::Member& member : members_) total += member.body.source->size();
    return total;
  }

  /// All the members. MANIFEST comes last, and the others are hashed for it as they are written.
  std::vector<zip::Member> with_manifest() const {
    std::vector<zip::Member> all = members_;
    std::vector<std::shared_ptr<codecs::DigestRecorder>> recorders;
    for (zip::Member& member : all) {
      recorders.push_back(
          std::make_shared<codecs::DigestRecorder>(member.body.source, codecs::Algorithm::sha256));
      member.body.source = recorders.back()->watch(member.body.source);
    }
    const auto blank = [](std::size_t) { return std::string(64, '0'); };
    const auto digest = [recorders](std::size_t i) { return recorders[i]->finish(); };
    all.push_back({manifest_path, manifest(blank), {make_source({})}, [this, digest] {
                     return manifest(digest);
                   }});
    return all;
  }

 private:
  std::string manifest(const std::function<std::string(std::size_t member)>& digest_of) const {
    std::map<std::string, std::string> lines = linked_;
    for (std::size_t i = 0; i < members_.size(); ++i) lines[members_[i].name] = digest_of(i);
    lines.erase(links_path);
    std::string text;
    for (const auto& [path, digest] : lines) text += fmt::format("{}={}\n", path, digest);
    return text;
  }

  void keep_other_files(const Contents& old) {
    for (const auto& [path, open] : old.files) {
      if (!old.is_other_file(path)) continue;
      stores::check_name(path);
      if (path.find('\n') != std::string::npos)
        fail(ErrorKind::loss, "MANIFEST cannot list the file {}", quote(path));
      members_.push_back({path, "", {open()}});
      taken_.insert(path);
    }
    for (const auto& [path, digest] : old.manifest.value_or(linked_)) {
      if (old.is_other_file(path) && old.is_only_linked(path))
        taken_.insert(linked_.emplace(path, digest).first->first);
    }
  }

  void add_tensor(const Archive::Entry& entry) {
    if (!is_nested(entry.tensor)) {
      add_plain(entry.name, entry.tensor, entry.name);
      return;
    }
    Value::Array inner;
    for (const Tensor& child : entry.tensor.children()) {
      std::string name = fmt::format("_carton_nested_inner_{}_{}", entry.name, inner.size());
      while (archive_.contains(name) || !taken_.insert(name).second) name += '_';
      add_plain(name, child, entry.name);
      inner.emplace_back(std::move(name));
    }
    index_.emplace_back(
        Value::Map{{"name", entry.name}, {"dtype", "nested"}, {"inner", std::move(inner)}});
  }

  void add_plain(const std::string& name, const Tensor& tensor, std::string_view label) {
    const Part& part = tensor.parts()[0];
    const bool is_text = part.dtype == DType::string;
    std::string file;
    while (file.empty() || taken_.contains(tensor_folder + file))
      file = fmt::format("tensor_{}.{}", files_++, is_text ? "toml" : "bin");
    members_.push_back(
        {tensor_folder + file, "", {is_text ? strings_file(tensor) : part.source, label}});
    // Carton's loader wants `inner` on every entry.
    index_.emplace_back(Value::Map{
        {"name", name},
        {"dtype", part.opaque ? std::string_view(part.opaque->name) : to_string(part.dtype)},
        {"shape", Value::Array(tensor.shape().begin(), tensor.shape().end())},
        {"file", file},
        {"inner", Value::Array()}});
  }

  static SourcePtr strings_file(const Tensor& tensor) {
    const auto strings = tensor.strings();
    const Value data = Value::Array(strings.begin(), strings.end());
    if (!codecs::fits_toml(data))
      throw Error(ErrorKind::loss, "carton cannot hold strings that are not UTF-8")
          .suggest("; write .zt, or pass {}", {{"exclude"}});
    return source_of(codecs::to_toml({{"data", data}}));
  }

  const Archive& archive_;
  std::vector<zip::Member> members_;
  std::vector<std::size_t> first_members_;
  std::map<std::string, std::string> linked_;
  /// Paths and inner names that are in use.
  std::set<std::string> taken_;
  Value::Array index_;
  std::size_t files_ = 0;
};

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  if (!is_utf8(name)) return Objection{"names that are not UTF-8"};
  for (const Tensor& leaf : leaves_of(tensor)) {
    if (!is_dense(leaf)) return objection_to_type(leaf);
    const Part& part = leaf.parts()[0];
    if (part.opaque ? part.opaque->format != format_id : !has_dtype(part.dtype))
      return objection_to_type(leaf);
  }
  return std::nullopt;
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  FilePlan plan;
  const auto packer = std::make_shared<const Packer>(archive, plan.losses);
  const zip::Method method =
      file.options.compress.empty() ? zip::Method::stored : zip::Method::deflate;
  const std::uint64_t alignment = std::max<std::uint64_t>(file.options.align, 64);
  const zip::Writer layout(packer->with_manifest(), method, alignment);
  plan.size = layout.size();
  plan.work = packer->size();
  for (const auto& entry : archive)
    plan.tensors.push_back(
        {&entry, layout.body_offset(packer->first_member_of(plan.tensors.size()))});
  plan.write = [packer, layout](io::Sink& sink, io::Job& job, FilePlan::Names) {
    layout.write(sink, job);
  };
  return plan;
}

}  // namespace tenfold::formats::carton
