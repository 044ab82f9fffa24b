#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>
#include <tenfold/rename.h>
#include <tenfold/stats.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

struct DiffOptions {
  /// Elements agree if `|a - b| <= atol + rtol * |b|`. Giving either, even as 0, also lets tensors
  /// of different dtypes, and quantized ones, agree by value.
  std::optional<double> atol{};
  std::optional<double> rtol{};
  /// As in `MergeOptions`, for the first archive.
  std::vector<std::string> rename{};
  /// Patterns for the first archive's names before any rename, as in a conversion. A tensor of the
  /// second goes with its partner, or by its own name if it has none.
  std::vector<std::string> include{};
  std::vector<std::string> exclude{};
  Execution execution{};
  /// Whether metadata and a checkpoint's plain values must be equal too.
  bool metadata = false;
  /// More renames, which follow those in `rename`.
  std::vector<Rename> renames{};
};

struct Difference {
  enum class Reason : std::uint8_t { shape, dtype, layout, values };

  std::string name;
  Reason reason;
  Tensor a;
  Tensor b;
  /// The elements that do not agree. Nothing if elements cannot be compared.
  std::optional<std::uint64_t> count{};
  /// The first of them, flat and row-major.
  std::optional<std::uint64_t> first_index{};
  /// The largest `|a - b|`; infinite where a NaN or an infinity faces another value.
  std::optional<double> max_abs{};
  /// For floats, unless that is infinite: the norm of `a - b` over that of
  /// `b`, and the cosine of the angle between them.
  std::optional<double> rel_error{};
  std::optional<double> cosine{};
  /// Of `log2 |a - b|`, where that is finite.
  Histogram errors{};
};

TENFOLD_API std::string_view to_string(Difference::Reason reason);

struct Diff {
  /// The tensors that agree, as the first archive has them; and those that only one has.
  Archive same{};
  Archive only_a{};
  Archive only_b{};
  std::vector<Difference> different{};

  /// The paths of a checkpoint's plain values, and the metadata keys, that differ or that only one
  /// archive has.
  std::vector<std::string> values{};
  std::vector<std::string> metadata{};
  /// Whether those two count for `equal`, as `DiffOptions::metadata` asks.
  bool counts_metadata = false;
  /// Whether the tensors differ only in that one side's floats are the other's, rounded to another
  /// dtype.
  bool only_cast = false;

  bool equal() const {
    return only_a.empty() && only_b.empty() && different.empty() &&
           (!counts_metadata || (values.empty() && metadata.empty()));
  }
};

/// Compares tensors by name and logical value, in parallel and in bounded memory. NaN equals NaN.
/// Two archives of one tensor each compare whatever its names.
TENFOLD_API Diff diff(const Archive& a, const Archive& b, const DiffOptions& options = {});

TENFOLD_API std::string to_json(const Diff& diff);

/// Writes one web page that needs no other file.
TENFOLD_API void save_html(const Diff& diff, const std::filesystem::path& path,
                           std::string_view title);

}  // namespace tenfold
