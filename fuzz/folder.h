/// A whole folder as one input. Each file is a line that starts with `file_mark` and has its name,
/// and then its bytes. With no sizes to keep true, a mutation may make a file longer or shorter.
#pragma once

#include <string_view>

#include "stores/store.h"

namespace tenfold {

constexpr std::string_view file_mark = "\n--file ";

/// `text` starts with `file_mark`.
stores::StorePtr unpack_folder(std::string_view text);

}  // namespace tenfold
