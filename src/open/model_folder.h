/// Telling by their names which files of a folder are a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/table.h"
#include "stores/store.h"

namespace tenfold::opening {

struct ModelFiles {
  /// The file to open: the model itself, its index or its first shard.
  std::string root;
  /// Only for shards without an index: all of them that are there.
  std::vector<std::string> shards{};
};

/// The names that a folder opens by before all others, best first.
std::vector<std::string> names_that_folders_open_by();

/// The row of the table that reads the folder as a whole; null if there is none, though it may hold
/// a model's file. A trainer may leave its own state beside a finished model, which then comes
/// first.
const formats::Format* format_of_folder(
    const stores::Store& folder, const Limits& limits,
    std::span<const formats::Format> table = formats::readers());

/// Whether such a row reads it, and that row is a format's, as opposed to an index's.
bool is_checkpoint_folder(const stores::Store& folder, const Limits& limits);

/// The model with a conventional name, or else that of the only variant, such as fp16.
std::optional<ModelFiles> conventional_model(const stores::Store& folder);
/// That model, or else the folder's only one. Throws if there is none, or several.
ModelFiles model_in_folder(const stores::Store& folder);

/// The same among these models, which lie in one folder.
ModelFiles best_model(const std::vector<ModelFiles>& models);

/// The files that an index lists, from the folder's top. One that cannot be read lists none.
std::vector<std::string> files_of_index(const stores::Store& folder,
                                        const std::filesystem::path& name);
/// Every model in the folder and below it. The indexes are read, to know which files are theirs.
std::vector<ModelFiles> all_models(const stores::Store& folder);
/// The roots of the models in the folder and below it, other than the one that it opens as.
std::vector<std::string> other_models(const stores::Store& folder);
/// The files that may be models though no format writes their extension, such as pickles and tars.
std::vector<std::string> possible_models(const std::vector<std::string>& names);

/// Throws unless the shards' names show that they are all there and need no other file.
void require_whole_set(const std::vector<std::string>& shards);

std::vector<std::string> roots_of(const std::vector<ModelFiles>& models);

}  // namespace tenfold::opening
