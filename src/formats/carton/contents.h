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
  std::map<std::string, io::Opener> files;
  /// Paths and their SHA-256; nothing if there is no MANIFEST.
  std::optional<std::map<std::string, std::string>> manifest;
  /// The digests that LINKS has addresses for.
  std::set<std::string> linked;
  /// The index and the files that it names.
  std::set<std::string> tensor_files;
  std::map<std::string, DType> dtypes;
  Attributes config;

  /// Throws if the file is absent, saying so if LINKS stands in for it.
  SourcePtr open(const std::string& path) const;
  bool is_only_linked(const std::string& path) const;
  /// What is neither a tensor nor written afresh.
  bool is_other_file(const std::string& path) const;
};

/// Lists the files, and reads MANIFEST, LINKS and carton.toml.
std::shared_ptr<Contents> read_contents(const InputFile& file);

/// A TOML file, within the limit on headers.
Attributes read_toml(const InputFile& file, const Contents& contents, const std::string& path);

/// The value of a key in a table; null if there is none, or if this is no table.
const Value* find_key(const Value& table, std::string_view key);

/// Each tensor that a self-test or an example refers to: its role, as in "self_test.0.inputs.x",
/// and its name.
std::vector<std::pair<std::string, std::string>> tensor_references(const Attributes& config);

/// Whether Carton has this dtype. Its names for them are ours.
bool has_dtype(DType dtype);

}  // namespace tenfold::formats::carton
