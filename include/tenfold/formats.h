#pragma once

#include <tenfold/export.h>

#include <string_view>
#include <vector>

namespace tenfold {

/// What a program needs to know of a format to offer it, or to prepare an archive for it.
struct FormatInfo {
  std::string_view id;
  bool is_writable = false;
  bool holds_metadata = false;
  /// Whether its readers look at the types of metadata, as GGUF's do.
  bool has_typed_metadata = false;
  /// Whether it nests tensors in a tree itself. The others keep a tree in their metadata.
  bool holds_tree = false;
  /// Whether it holds `Tensor::nested`.
  bool holds_nested = false;
};

/// The first is the one to write where nothing names a format.
TENFOLD_API std::vector<FormatInfo> all_formats();

}  // namespace tenfold
