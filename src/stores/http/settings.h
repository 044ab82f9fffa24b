/// What the services share in reading their URLs and settings.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "stores/http/location.h"

namespace tenfold::http {

/// Returns the first of the variables that is not empty, or `otherwise`. Trailing spaces and line
/// breaks are dropped, since a pasted token often ends in a newline.
std::string setting(std::initializer_list<const char*> names, std::string_view otherwise = "");
/// The same for a path, in which a leading "~" is the home folder.
std::filesystem::path path_setting(std::initializer_list<const char*> names,
                                   const std::filesystem::path& otherwise);
/// The text of a file of settings; empty if there is no such file. Throws if it has over 1 MiB.
std::string settings_file(const std::filesystem::path& path);
/// The same, up to the first space or line break.
std::string first_word_of(const std::filesystem::path& path);

/// Takes the text up to the next "/", and leaves what follows that.
std::string next_segment(std::string_view& rest);
/// Whether the text is made of letters, digits and `marks`, and is not empty.
bool is_plain_word(std::string_view text, std::string_view marks);
/// Sets the origin, and returns the URL without a "/" at its end. `variable` is for messages.
std::string use_endpoint(Service& service, const std::string& text, std::string_view variable);

}  // namespace tenfold::http
