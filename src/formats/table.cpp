#include "formats/table.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "formats/numpy/numpy.h"
#include "formats/safetensors/safetensors.h"
#include "formats/zt/zt.h"

namespace tenfold::formats {

std::span<const Format> all() {
  // safetensors goes first: its header length can spell another format's short magic number.
  static const std::array table{
      Format{.id = "safetensors",
             .extensions = {".safetensors"},
             .model_names = {"model.safetensors", "diffusion_pytorch_model.safetensors",
                             "adapter_model.safetensors"},
             .has_index = true,
             .holds_metadata = true,
             .detect = safetensors::detect,
             .read = safetensors::read,
             .object = safetensors::object,
             .plan = safetensors::plan},
      Format{.id = "zt",
             .extensions = {".zt"},
             .model_names = {"model.zt"},
             .holds_metadata = true,
             .holds_attributes = true,
             .detect = zt::detect,
             .read = zt::read,
             .object = zt::object,
             .plan = zt::plan},
      Format{.id = "npy",
             .extensions = {".npy"},
             .detect = numpy::detect_npy,
             .read = numpy::read_npy,
             .object = numpy::object_npy,
             .plan = numpy::plan_npy},
      Format{.id = "npz",
             .extensions = {".npz"},
             .compressions = {"deflate"},
             .detect = numpy::detect_npz,
             .read = numpy::read_npz,
             .object = numpy::object_npz,
             .plan = numpy::plan_npz},
  };
  return table;
}

const Format& by_id(std::string_view id) {
  const auto format = std::ranges::find(all(), lowercase(id), &Format::id);
  if (format == all().end())
    fail(ErrorKind::invalid_argument, "unknown format {}; the formats are {}", quote(id),
         list_ids());
  return *format;
}

const Format* by_extension(const std::filesystem::path& path) {
  const std::string extension = lowercase(path.extension().native());
  for (const Format& format : all()) {
    if (std::ranges::find(format.extensions, extension) != format.extensions.end()) return &format;
  }
  return nullptr;
}

std::string list_ids() {
  std::string ids;
  for (const Format& format : all()) ids += fmt::format("{}{}", ids.empty() ? "" : ", ", format.id);
  return ids;
}

}  // namespace tenfold::formats
