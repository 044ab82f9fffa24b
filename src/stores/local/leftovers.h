/// The names of files that are not yet in place, and clearing those that a kill left.
#pragma once

#include <filesystem>
#include <string_view>

#include "os/files.h"

namespace tenfold::stores {

/// As in ".tenfold-0123abcd4567ef89.partial", beside `model`. The first half of the digits stands
/// for the model's name, and the rest is random.
std::filesystem::path hidden_name(const std::filesystem::path& model);

/// The name under which `target` can be referred to meanwhile: "model.tenfold-0123abcd4567ef89.zt".
std::filesystem::path interim_name(const std::filesystem::path& target,
                                   const std::filesystem::path& hidden);
/// Whether `interim_name` could have made this name.
bool is_interim_name(std::string_view name);

/// Tells `remove_leftovers` that the file's writer is alive, for as long as it is open. Waits if
/// that is removing it.
void mark_in_use(const os::Descriptor& file);

/// Removes the hidden files and folders of this model that are not in use, and if asked its interim
/// ones.
void remove_leftovers(const std::filesystem::path& model, bool interim_too);

}  // namespace tenfold::stores
