/// Zarr: a folder of arrays and groups. Versions 2 and 3 are read, and 3 is written.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::zarr {

/// A store also opens by the file that describes its root.
bool detect(const InputFile& file);
Archive read(const InputFile& file);
bool detect_folder(const stores::Store& folder);
Archive read_folder(const ReadContext& context);

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan(const Archive& archive, const OutputFile& file);

/// The attribute in which version 2, by xarray's convention, names an array's axes. Version 3's
/// `dimension_names` are read into it and written from it.
constexpr std::string_view axis_names_key = "_ARRAY_DIMENSIONS";

}  // namespace tenfold::formats::zarr
