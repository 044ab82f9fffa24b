/// NumPy's npy, a Python literal and one array, and npz, a zip of those.
#pragma once

#include "formats/format.h"

namespace tenfold::formats::numpy {

bool detect_npy(const InputFile& file);
Archive read_npy(const InputFile& file);
std::optional<Objection> npy_objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan_npy(const Archive& archive, const OutputFile& file);

bool detect_npz(const InputFile& file);
Archive read_npz(const InputFile& file);
bool has_only_arrays(const codecs::zip::Reader& zip);
std::optional<Objection> npz_objection_to(std::string_view name, const Tensor& tensor);
FilePlan plan_npz(const Archive& archive, const OutputFile& file);

}  // namespace tenfold::formats::numpy
