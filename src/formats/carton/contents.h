#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "formats/format.h"
#include "io/deferred.h"
#include "model/payload.h"

namespace tenfold::formats::carton {

constexpr std::string_view format_id = "carton";
constexpr const char* config_path = "carton.toml";
constexpr const char* manifest_path = "MANIFEST";
constexpr const char* links_path = "LINKS";
constexpr const char* tensor_folder = "tensor_data/";
constexpr const char* index_path = "tensor_data/index.toml";

/// The files of a carton, zipped or not, by their paths from its root.
struct Contents final : Payload {
  /// Each opens its file when it is called.
  std::map<std::string, io::Opener> files;
  /// Paths and their SHA-256; nothing if there is no MANIFEST.
  std::optional<std::map<std::string, std::string>> manifest;
  /// The digests of the files that LINKS gives URLs for.
  std::set<std::string> linked;
  /// The paths of index.toml and of the files that it names.
  std::set<std::string> tensor_files;
  /// Each tensor's dtype as it was read, so that the writer can tell if it has changed.
  std::map<std::string, DType> dtypes;
  /// The contents of carton.toml.
  Attributes config;

  /// Opens a file. Throws if the carton lacks it or only links to it.
  SourcePtr open(const std::string& path) const;
  /// Whether the file is absent, but is in MANIFEST and has a URL in LINKS.
  bool is_only_linked(const std::string& path) const;
  /// Whether a rewrite copies the file as it is: any but carton.toml, MANIFEST and `tensor_files`.
  bool is_other_file(const std::string& path) const;
};

/// Lists the files, and reads MANIFEST, LINKS and carton.toml.
std::shared_ptr<Contents> read_contents(const InputFile& file);

/// Parses one of the carton's TOML files. Throws if it is larger than `max_header_bytes`.
Attributes read_toml(const InputFile& file, const Contents& contents, const std::string& path);

/// Returns the value of a key in a TOML table, or null if the key is absent or `table` is not a
/// table.
const Value* find_key(const Value& table, std::string_view key);

/// Returns a pair for each reference to a tensor in the self-tests and examples: its role, such as
/// "self_test.0.inputs.x", and the tensor's name.
std::vector<std::pair<std::string, std::string>> tensor_references(const Attributes& config);

/// Whether Carton has this dtype. It spells those that it has as `to_string` does.
bool has_dtype(DType dtype);

}  // namespace tenfold::formats::carton
