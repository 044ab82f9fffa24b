#include "open/model_folder.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "formats/shards.h"
#include "formats/table.h"

namespace tenfold::opening {

namespace fs = std::filesystem;
using formats::has_shard_name;
using formats::index_suffix;

namespace {

std::vector<std::string> conventional_names() {
  std::vector<std::string> names;
  for (const formats::Format& format : formats::all()) {
    if (format.detect_folder != nullptr) continue;
    for (const std::string_view name : format.model_names)
      names.insert(names.end(), {std::string(name), fmt::format("{}{}", name, index_suffix)});
  }
  return names;
}

bool is_hidden(const fs::path& path) {
  return std::ranges::any_of(path,
                             [](const fs::path& part) { return part.native().starts_with('.'); });
}

bool is_index(const ModelFiles& model) { return formats::has_index_name(model.root); }

/// Groups files into models. Shards belong to the file that they are named after, or to their
/// first.
std::vector<ModelFiles> models_among(const std::vector<std::string>& names) {
  const std::set<std::string> present(names.begin(), names.end());
  std::vector<ModelFiles> models;
  std::map<std::string, std::size_t> sets;
  for (const std::string& name : names) {
    const formats::Format* format = formats::by_extension(name);
    if (format != nullptr && format->read_folder != nullptr) continue;
    if (is_hidden(name) || (format == nullptr && !formats::has_index_name(name))) continue;
    if (format == nullptr || !has_shard_name(name)) {
      models.push_back({name});
    } else if (format->sharding == formats::Sharding::numbered) {
      if (formats::place_of_shard(name).number == 1) models.push_back({name});
    } else if (const fs::path whole = formats::model_of_shard(name); !present.contains(whole)) {
      const std::string first = formats::shard_name(whole, 1, formats::place_of_shard(name).count);
      const auto [set, is_new] = sets.try_emplace(first, models.size());
      if (is_new) models.push_back({name});
      models[set->second].shards.push_back(name);
    }
  }
  return models;
}

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(name, '.')) words.emplace_back(word.begin(), word.end());
  return words;
}

/// The variant of a conventional name that the model is: "" for that name itself, and nothing if it
/// is none. Libraries put the variant's word at several places in the name.
std::optional<std::string> variant_of(const ModelFiles& model, std::string_view conventional) {
  const fs::path file = fs::path(model.root).filename();
  auto words = words_of((model.shards.empty() ? file : formats::model_of_shard(file)).native());
  auto expected = words_of(conventional);
  if (words[0] != expected[0]) return std::nullopt;
  if (is_index(model)) expected.insert(expected.end(), {"index", "json"});
  for (const std::string& word : expected) {
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) return std::nullopt;
    words.erase(found);
  }
  if (words.size() > 1) return std::nullopt;
  return words.empty() ? "" : words[0];
}

/// For each variant, its model with the best name. Where a variant has several sets of shards, and
/// no index to choose between them, all are given.
std::multimap<std::string, ModelFiles> variants_among(const std::vector<ModelFiles>& models) {
  std::multimap<std::string, ModelFiles> variants;
  for (const std::string& conventional : conventional_names()) {
    std::multimap<std::string, ModelFiles> found;
    for (const bool wants_shards : {false, true}) {
      for (const ModelFiles& model : models) {
        const auto variant = variant_of(model, conventional);
        if (!variant || variants.contains(*variant) || model.shards.empty() == wants_shards)
          continue;
        if (wants_shards || !found.contains(*variant)) found.emplace(*variant, model);
      }
      variants.merge(found);
    }
  }
  return variants;
}

std::optional<ModelFiles> by_exact_name(const stores::Store& folder) {
  for (const std::string& name : conventional_names()) {
    if (folder.holds(name)) return ModelFiles{name};
  }
  return std::nullopt;
}

/// Leaves the models that a folder with no exact name could be meant as.
std::vector<ModelFiles> best_among(std::vector<ModelFiles> models) {
  const auto variants = variants_among(models);
  const bool has_index = std::ranges::any_of(models, is_index);
  const bool has_only_other_indexes =
      has_index && std::ranges::none_of(variants | std::views::values, is_index);
  if (variants.empty() || has_only_other_indexes) {
    std::erase_if(models, [&](const ModelFiles& model) { return has_index && !is_index(model); });
    return models;
  }
  models.clear();
  for (const auto& [variant, model] : variants) {
    if (variant.empty() || !variants.contains("")) models.push_back(model);
  }
  return models;
}

ModelFiles only_one_of(const std::vector<ModelFiles>& models) {
  if (models.size() > 1) {
    fail(ErrorKind::invalid_argument, "the folder holds several tensor files; name one of {}",
         quote_some(roots_of(models)));
  }
  return models[0];
}

/// The folders in a run's folder that hold weights, with the latest step first.
std::vector<std::string> checkpoints_inside(const stores::Store& folder) try {
  // The formats that are folders have marks of their own, which no extension shows.
  constexpr std::array marks{".metadata",  "_METADATA", "_CHECKPOINT_METADATA",
                             "checkpoint", "zarr.json", ".zgroup"};
  std::set<std::string> found;
  for (const fs::path path : folder.list(true)) {
    const bool is_weights = formats::by_extension(path) != nullptr ||
                            std::ranges::count(marks, path.filename().native()) != 0;
    if (is_weights && path.has_parent_path() && !is_hidden(path.parent_path().native()))
      found.insert(path.begin()->native() + '/');
  }
  std::vector<std::string> names(found.begin(), found.end());
  // Of names that differ in a number, the longer is the later.
  std::ranges::sort(names, std::greater(),
                    [](const std::string& name) { return std::pair(name.size(), name); });
  return names;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::cancelled) throw;
  return {};  // A server need not allow its folders to be listed.
}

std::vector<std::string> possible_patterns() {
  std::vector<std::string> patterns{"*.nemo", "*.tar",      "*.tgz",      "*.gz",
                                    "*.zip",  "*.part1of*", "*.part01of*"};
  for (const formats::Format& format : formats::all())
    patterns.insert(patterns.end(), format.possible_names.begin(), format.possible_names.end());
  return patterns;
}

}  // namespace

std::vector<std::string> names_that_folders_open_by() {
  std::vector<std::string> names;
  for (const formats::Format& format : formats::readers()) {
    if (format.id.empty())
      names.insert(names.end(), format.model_names.begin(), format.model_names.end());
  }
  std::ranges::move(conventional_names(), std::back_inserter(names));
  return names;
}

const formats::Format* format_of_folder(const stores::Store& folder, const Limits& limits,
                                        std::span<const formats::Format> table) {
  const auto find = [&](bool is_index) {
    const auto found = std::ranges::find_if(table, [&](const formats::Format& format) {
      return format.detect_folder != nullptr && format.id.empty() == is_index &&
             (is_index || formats::is_allowed(format.id, limits)) && format.detect_folder(folder);
    });
    return found != table.end() ? &*found : nullptr;
  };
  if (const formats::Format* index = find(true)) return index;
  return conventional_model(folder) ? nullptr : find(false);
}

bool is_checkpoint_folder(const stores::Store& folder, const Limits& limits) {
  const formats::Format* format = format_of_folder(folder, limits);
  return format != nullptr && !format->id.empty();
}

std::optional<ModelFiles> conventional_model(const stores::Store& folder) {
  if (auto model = by_exact_name(folder)) return model;
  const auto best = best_among(models_among(folder.list(false)));
  return best.size() == 1 && !variants_among(best).empty() ? std::optional(best[0]) : std::nullopt;
}

ModelFiles model_in_folder(const stores::Store& folder) {
  if (auto model = by_exact_name(folder)) return *std::move(model);
  const std::vector<std::string> names = folder.list(false);
  std::vector<ModelFiles> models = best_among(models_among(names));
  if (models.empty()) {
    // These are asked for by name, since a plain web server lists nothing.
    for (const std::string& name : possible_patterns()) {
      if (!name.starts_with('*') && folder.holds(name)) return {name};
    }
    for (const std::string& name : possible_models(names)) models.push_back({name});
  }
  if (models.empty()) {
    const auto inner = checkpoints_inside(folder);
    fail(ErrorKind::file_not_found, "the folder holds no tensor file{}",
         inner.empty() ? "" : " itself; name one of the checkpoints in it: " + quote_some(inner));
  }
  return only_one_of(models);
}

ModelFiles best_model(const std::vector<ModelFiles>& models) {
  for (const std::string& name : conventional_names()) {
    for (const ModelFiles& model : models) {
      if (fs::path(model.root).filename() == name) return model;
    }
  }
  return only_one_of(best_among(models));
}

std::vector<std::string> files_of_index(const stores::Store& folder, const fs::path& name) try {
  const OpenOptions options;
  const formats::InputFile file(folder.open_in_folder(name.native()), options);
  if (file.json() == nullptr) return {};
  formats::IndexJson index = formats::read_index(*file.json());
  for (const auto& [tensor, shard] : index.weight_map) index.whole_files.push_back(shard);
  for (std::string& each : index.whole_files) each = (name.parent_path() / each).lexically_normal();
  return index.whole_files;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::invalid_file && error.kind() != ErrorKind::invalid_argument) throw;
  return {};
}

std::vector<ModelFiles> all_models(const stores::Store& folder) {
  std::vector<std::string> names = folder.list(true);
  std::set<std::string> listed;
  for (const std::string& name : names) {
    if (is_hidden(name) || !formats::has_index_name(name)) continue;
    std::ranges::move(files_of_index(folder, name), std::inserter(listed, listed.end()));
  }
  std::erase_if(names, [&](const std::string& name) {
    return listed.contains(name) && !formats::has_index_name(name);
  });
  return models_among(names);
}

std::vector<std::string> other_models(const stores::Store& folder) try {
  if (format_of_folder(folder, {}) != nullptr) return {};
  const std::string opened = model_in_folder(folder).root;
  // A file of no tensors, such as a carton's config, stands for the whole folder.
  if (formats::by_extension(opened) == nullptr && !formats::has_index_name(opened)) return {};
  std::vector<std::string> roots = roots_of(all_models(folder));
  std::erase(roots, opened);
  return roots;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::io && error.kind() != ErrorKind::file_not_found) throw;
  return {};  // A server need not allow its folders to be listed.
}

std::vector<std::string> possible_models(const std::vector<std::string>& names) {
  std::vector<std::string> by_pattern;
  std::vector<std::string> by_name;
  const auto patterns = possible_patterns();
  for (const std::string& name : names) {
    const std::string file = fs::path(name).filename();
    const auto matches = [&](const std::string& pattern) {
      return ::fnmatch(pattern.c_str(), file.c_str(), 0) == 0;
    };
    if (is_hidden(name) || std::ranges::none_of(patterns, matches)) continue;
    (std::ranges::count(patterns, file) != 0 ? by_name : by_pattern).push_back(name);
  }
  // An unzipped checkpoint has other pickles beside the one that it opens by.
  return by_name.empty() ? by_pattern : by_name;
}

void require_whole_set(const std::vector<std::string>& shards) {
  const fs::path whole = formats::model_of_shard(shards[0]);
  if (formats::by_extension(shards[0])->sharding == formats::Sharding::own)
    fail(ErrorKind::file_not_found, "there are shards ({}) but not their {}", quote_some(shards),
         quote(whole.native()));
  std::vector<std::string> missing;
  for (std::size_t count = formats::place_of_shard(shards[0]).count, number = 1; number <= count;
       ++number) {
    std::string name = formats::shard_name(whole, number, count);
    if (!std::ranges::binary_search(shards, name)) missing.push_back(std::move(name));
  }
  if (!missing.empty()) {
    fail(ErrorKind::file_not_found, "there are shards ({}) but not their {}, nor {}",
         quote_some(shards), index_suffix, quote_some(missing));
  }
}

std::vector<std::string> roots_of(const std::vector<ModelFiles>& models) {
  std::vector<std::string> roots;
  std::ranges::transform(models, std::back_inserter(roots), &ModelFiles::root);
  return roots;
}

}  // namespace tenfold::opening
