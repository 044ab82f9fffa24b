#pragma once

#include <filesystem>

#include "formats/format.h"

namespace tenfold::opening {

/// What follows any white space and byte order mark.
std::string_view first_text(std::string_view head);

/// Throws for a file that no format recognised, saying what it is instead where that can be told.
[[noreturn]] void reject_unrecognised(const formats::InputFile& file,
                                      const std::filesystem::path& path);

}  // namespace tenfold::opening
