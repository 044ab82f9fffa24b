#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "codecs/digest.h"
#include "formats/format.h"

namespace tenfold::formats {

/// Every row of the table, in the order that they are tried.
std::span<const Format> readers();

/// The formats that have an id, which is all but the indexes.
std::span<const Format> all();

/// The format with this id, in any case. Throws if there is none.
const Format& by_id(std::string_view id);

/// Null if no format uses the path's extension.
const Format* by_extension(const std::filesystem::path& path);
/// The same among the formats that are folders, for a path that may end with "/".
const Format* by_folder_extension(const std::filesystem::path& path);

/// The digest of names and values that zTensor defines, which serves for every format.
std::string content_digest(const Archive& archive, codecs::Algorithm algorithm,
                           const Execution& execution);

/// The ids, as a list for messages.
std::string list_ids();

/// Whether `Limits::formats` lets this format open.
bool is_allowed(std::string_view id, const Limits& limits);
/// Throws that the file is in none of the formats that may open.
[[noreturn]] void refuse_format(const Limits& limits);

}  // namespace tenfold::formats
