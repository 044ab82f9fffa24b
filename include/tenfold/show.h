#pragma once

#include <tenfold/archive.h>
#include <tenfold/export.h>
#include <tenfold/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

/// The values as NumPy prints them, safe for a terminal. Of a large tensor only the edges are read.
TENFOLD_API std::string show(const Tensor& tensor);

/// Takes a name, perhaps with NumPy's basic indexing, as in "w[0:4, ::2]". The name may be left out
/// if there is only one. A name that no tensor has may be a metadata key or the path of a
/// checkpoint's plain value, which is given whole: text as it is, and anything else as JSON.
TENFOLD_API std::string show(const Archive& archive, std::string_view expression);

/// One line of `module_tree`.
struct ModuleRow {
  unsigned depth = 0;
  /// As in "layers.{0-29}".
  std::string label{};
  /// How many numbered siblings it stands for. The two sums are of them all.
  std::uint64_t times = 1;
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
  /// For a line that is a tensor: the first that it stands for.
  std::optional<Archive::Entry> first{};
};

/// The tensors as a tree of the modules that their names imply. Numbered layers of the same
/// structure come once.
TENFOLD_API std::vector<ModuleRow> module_tree(const Archive& archive);

}  // namespace tenfold
