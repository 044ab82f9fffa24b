#include "formats/table.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "formats/carton/carton.h"
#include "formats/numpy/numpy.h"
#include "formats/onnx/onnx.h"
#include "formats/rten/rten.h"
#include "formats/safetensors/safetensors.h"
#include "formats/zt/zt.h"

namespace tenfold::formats {

std::span<const Format> all() {
  // safetensors goes first: its header length can spell another format's short magic number.
  // ONNX goes last, having none.
  static const std::array table{
      Format{.id = "safetensors",
             .extensions = {".safetensors"},
             .model_names = {"model.safetensors", "diffusion_pytorch_model.safetensors",
                             "adapter_model.safetensors"},
             .sharding = Sharding::index_json,
             .holds_metadata = true,
             .detect = safetensors::detect,
             .read = safetensors::read,
             .object = safetensors::object,
             .plan = safetensors::plan},
      Format{.id = "zt",
             .extensions = {".zt"},
             .model_names = {"model.zt"},
             .compressions = {"zstd"},
             .sharding = Sharding::own,
             .can_extend = true,
             .merges_equal_tensors = true,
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
      Format{.id = "carton",
             .extensions = {".carton"},
             .model_names = {"carton.toml", "index.toml", "tensor_data/index.toml"},
             .compressions = {"deflate"},
             .holds_metadata = true,
             .detect = carton::detect,
             .read = carton::read,
             .object = carton::object,
             .plan = carton::plan},
      Format{.id = "npz",
             .extensions = {".npz"},
             .compressions = {"deflate"},
             .detect = numpy::detect_npz,
             .read = numpy::read_npz,
             .object = numpy::object_npz,
             .plan = numpy::plan_npz},
      Format{.id = "rten", .extensions = {".rten"}, .detect = rten::detect, .read = rten::read},
      Format{.id = "onnx",
             .extensions = {".onnx", ".pb"},
             .model_names = {"model.onnx"},
             .has_external_data = true,
             .holds_metadata = true,
             .holds_attributes = true,
             .detect = onnx::detect,
             .read = onnx::read,
             .object = onnx::object,
             .plan = onnx::plan},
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

std::string content_digest(const Archive& archive, codecs::Algorithm algorithm,
                           const Execution& execution) {
  return zt::content_digest(archive, algorithm, execution);
}

std::string list_ids() {
  std::string ids;
  for (const Format& format : all()) ids += fmt::format("{}{}", ids.empty() ? "" : ", ", format.id);
  return ids;
}

}  // namespace tenfold::formats
