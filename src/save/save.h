#pragma once

#include <tenfold/convert.h>
#include <tenfold/save.h>

#include <filesystem>
#include <span>

#include "save/plan.h"

namespace tenfold::saving {

/// A save that has been planned and checked, and has only to be committed. It cannot be moved,
/// since its parts point at each other.
struct Prepared {
  /// Gives the warnings, and throws what the save would before its first byte.
  Prepared(Archive archive, Target where, const SaveOptions& options,
           std::span<const TensorType> types, bool dry_run);
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() = default;

  Target target;
  Plan plan;
  stores::Update update;
};

/// `save`, `plan_save` and `save_to_buffer`, for a caller that has no more use for the archive.
SavePlan to_path(Archive archive, const std::filesystem::path& path, const SaveOptions& options,
                 std::span<const TensorType> types, bool dry_run);
Buffer to_buffer(Archive archive, const SaveOptions& options, std::span<const TensorType> types);

}  // namespace tenfold::saving
