#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>

#include <string>
#include <vector>

namespace tenfold {

/// What `merge` changes, in this order.
struct MergeOptions {
  /// As for `select`, but a pattern need match in only one source.
  std::vector<std::string> include{};
  std::vector<std::string> exclude{};
  /// Each is "REGEX=TEXT", split at its last "=", and replaces every match in every name. TEXT
  /// refers to groups as \1 or $1.
  std::vector<std::string> rename{};
  /// "KEY=VALUE" sets metadata, in the type that the key has already. "KEY:TYPE=VALUE" gives a
  /// dtype, and "KEY=" removes the key.
  std::vector<std::string> meta{};
  /// The format that the result is for. In GGUF a new key's value is read as JSON where it can be,
  /// with numbers of 32 bits; otherwise it is text.
  std::string format{};
  /// Makes every warning about something left out an error.
  bool strict = false;
  Execution execution{};
};

/// The edits of `convert`, without the saving. It gives the tensors and metadata of all the
/// sources. A name that comes twice is an error. Where metadata differs, the first source's is
/// kept, with a warning.
TENFOLD_API Archive merge(std::vector<Archive> sources, const MergeOptions& options = {});

}  // namespace tenfold
