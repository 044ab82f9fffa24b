#include "formats/carton/contents.h"

#include <algorithm>
#include <ranges>

#include "codecs/toml.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"
#include "stores/members.h"

namespace tenfold::formats::carton {
namespace {

constexpr std::string_view reference_prefix = "@tensor_data/";

void list_files(const InputFile& file, Contents& contents) {
  const stores::StorePtr store =
      file.zip() != nullptr ? stores::zip_members(*file.zip()) : file.folder();
  // A bare tensor_data folder is given the paths that it would have in a carton.
  const std::string prefix =
      file.zip() != nullptr || file.name() == config_path ? "" : tensor_folder;
  for (const std::string& path : store->list(true))
    contents.files[prefix + path] = [store, path] { return store->open(path); };
}

std::string read_text(const InputFile& file, const Contents& contents, const std::string& path) {
  const SourcePtr source = contents.open(path);
  const Buffer bytes = file.read_header(*source, 0, source->size());
  source->check();
  return std::string(as_text(bytes.bytes()));
}

std::map<std::string, std::string> parse_manifest(std::string_view text) {
  std::map<std::string, std::string> digests;
  for (const auto piece : std::views::split(text, '\n')) {
    std::string_view line(piece.begin(), piece.end());
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) continue;
    const auto equals = line.rfind('=');
    if (equals == std::string_view::npos)
      reject("the MANIFEST line {} is not path=sha256", quote(line));
    digests.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return digests;
}

void add_references(const Value& test, const std::string& prefix,
                    std::vector<std::pair<std::string, std::string>>& references) {
  for (const char* side : {"inputs", "expected_out", "sample_out"}) {
    const Value* table = find_key(test, side);
    if (table == nullptr || table->kind() != Value::Kind::map) continue;
    for (const auto& [key, target] : table->as_map()) {
      if (target.kind() != Value::Kind::string || !target.as_string().starts_with(reference_prefix))
        continue;
      references.emplace_back(fmt::format("{}.{}.{}", prefix, side, key.as_string()),
                              target.as_string().substr(reference_prefix.size()));
    }
  }
}

}  // namespace

SourcePtr Contents::open(const std::string& path) const {
  if (const auto file = files.find(path); file != files.end()) return file->second();
  if (is_only_linked(path))
    fail(ErrorKind::unsupported, "{} is held only by LINKS, and is not fetched", quote(path));
  reject("the carton lacks the file {}", quote(path));
}

bool Contents::is_only_linked(const std::string& path) const {
  return !files.contains(path) && manifest && manifest->contains(path) &&
         linked.contains(manifest->at(path));
}

bool Contents::is_other_file(const std::string& path) const {
  return path != config_path && path != manifest_path && !tensor_files.contains(path);
}

Attributes read_toml(const InputFile& file, const Contents& contents, const std::string& path) {
  return codecs::parse_toml(read_text(file, contents, path), path);
}

std::shared_ptr<Contents> read_contents(const InputFile& file) {
  auto contents = std::make_shared<Contents>();
  contents->format = format_id;
  list_files(file, *contents);
  if (contents->files.contains(manifest_path))
    contents->manifest = parse_manifest(read_text(file, *contents, manifest_path));
  if (contents->files.contains(links_path)) {
    const Attributes links = read_toml(file, *contents, links_path);
    for (const auto& [digest, addresses] : links.at("urls").as_map())
      contents->linked.insert(digest.as_string());
  }
  if (contents->files.contains(config_path)) {
    contents->config = read_toml(file, *contents, config_path);
    const Value* version = contents->config.find("spec_version");
    if (version != nullptr && to_json(*version) != "1")
      fail(ErrorKind::unsupported, "Carton spec_version {:.80} is unknown", to_json(*version));
  }
  return contents;
}

const Value* find_key(const Value& table, std::string_view key) {
  if (table.kind() != Value::Kind::map) return nullptr;
  const auto entry = std::ranges::find(table.as_map(), Value(key),
                                       [](const auto& pair) -> const Value& { return pair.first; });
  return entry == table.as_map().end() ? nullptr : &entry->second;
}

std::vector<std::pair<std::string, std::string>> tensor_references(const Attributes& config) {
  std::vector<std::pair<std::string, std::string>> references;
  for (const char* section : {"self_test", "example"}) {
    const Value* tests = config.find(section);
    for (std::size_t i = 0;
         tests != nullptr && tests->kind() == Value::Kind::array && i < tests->as_array().size();
         ++i) {
      add_references(tests->as_array()[i], fmt::format("{}.{}", section, i), references);
    }
  }
  return references;
}

bool has_dtype(DType dtype) {
  const Category category = info(dtype).category;
  const bool is_integer =
      category == Category::signed_integer || category == Category::unsigned_integer;
  return (is_integer && !is_packed(dtype)) || dtype == DType::float32 || dtype == DType::float64 ||
         dtype == DType::string;
}

}  // namespace tenfold::formats::carton
