#include "formats/table.h"

#include <tenfold/formats.h>

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/lasting.h"
#include "core/text.h"
#include "formats/carton/carton.h"
#include "formats/dcp/dcp.h"
#include "formats/deepspeed/deepspeed.h"
#include "formats/distributed/distributed.h"
#include "formats/flax/flax.h"
#include "formats/gguf/gguf.h"
#include "formats/hdf5/hdf5.h"
#include "formats/numpy/numpy.h"
#include "formats/onnx/onnx.h"
#include "formats/orbax/orbax.h"
#include "formats/rten/rten.h"
#include "formats/safetensors/safetensors.h"
#include "formats/sets.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/torch/torch.h"
#include "formats/zarr/zarr.h"
#include "formats/zt/zt.h"

namespace tenfold::formats {

std::span<const Format> readers() {
  // safetensors goes first: its header length can spell another format's short magic number.
  // npz takes any zip with an array in it, so it follows the other zips. ONNX has no magic at all.
  static const auto& table = lasting(std::array{
      Format{.id = "safetensors",
             .extensions = {".safetensors"},
             .model_names = {"model.safetensors", "diffusion_pytorch_model.safetensors",
                             "adapter_model.safetensors"},
             .sharding = Sharding::index_json,
             .holds_metadata = true,
             .detect = safetensors::detect,
             .read = safetensors::read,
             .objection_to = safetensors::objection_to,
             .plan = safetensors::plan},
#ifndef TENFOLD_WITHOUT_ZT
      Format{.id = "zt",
             .extensions = {".zt"},
             .model_names = {"model.zt"},
             .compressions = {"zstd", "planes"},
             .sharding = Sharding::own,
             .can_extend = true,
             .has_checksums = true,
             .holds_metadata = true,
             .holds_attributes = true,
             .holds_nested = true,
             .detect = zt::detect,
             .read = zt::read,
             .objection_to = zt::objection_to,
             .plan = zt::plan},
#endif
#ifndef TENFOLD_WITHOUT_GGUF
      Format{.id = "gguf",
             .extensions = {".gguf"},
             .sharding = Sharding::numbered,
             .has_own_names = true,
             .needs_typed_metadata = true,
             .holds_metadata = true,
             .detect = gguf::detect,
             .read = gguf::read,
             .objection_to = gguf::objection_to,
             .plan = gguf::plan,
             .needs_float32 = gguf::needs_float32,
             .describe_types = gguf::describe_types},
#endif
#ifndef TENFOLD_WITHOUT_DCP
      // Its .metadata is a pickle, so it comes before torch.
      Format{.id = "dcp",
             .detect = dcp::detect,
             .read = dcp::read,
             .detect_folder = dcp::detect_folder,
             .read_folder = dcp::read_folder},
#endif
#ifndef TENFOLD_WITHOUT_TORCH
      Format{
          .id = "torch",
          .extensions = {".pt", ".pth", ".bin", ".ckpt"},
          .model_names = {"pytorch_model.bin", "diffusion_pytorch_model.bin", "adapter_model.bin"},
          .possible_names = {"data.pkl", "archive/data.pkl", "*.pt2", "*.pkl", "*.pickle"},
          .sharding = Sharding::index_json,
          .holds_ties = true,
          .holds_tree = true,
          .has_checksums = true,
          .holds_nested = true,
          .detect = torch::detect,
          .read = torch::read,
          .is_own_zip = torch::is_own_zip,
          .objection_to = torch::objection_to,
          .plan = torch::plan},
#endif
#ifndef TENFOLD_WITHOUT_NUMPY
      Format{.id = "npy",
             .extensions = {".npy"},
             .detect = numpy::detect_npy,
             .read = numpy::read_npy,
             .objection_to = numpy::npy_objection_to,
             .plan = numpy::plan_npy},
#endif
#ifndef TENFOLD_WITHOUT_CARTON
      Format{.id = "carton",
             .extensions = {".carton"},
             .model_names = {"carton.toml", "index.toml", "tensor_data/index.toml"},
             .compressions = {"deflate"},
             .has_checksums = true,
             .holds_metadata = true,
             .holds_nested = true,
             .detect = carton::detect,
             .read = carton::read,
             .objection_to = carton::objection_to,
             .plan = carton::plan},
#endif
#ifndef TENFOLD_WITHOUT_RTEN
      Format{.id = "rten",
             .extensions = {".rten"},
             .has_own_names = true,
             .detect = rten::detect,
             .read = rten::read},
#endif
#ifndef TENFOLD_WITHOUT_HDF5
      Format{.id = "hdf5",
             .extensions = {".h5", ".hdf5", ".keras"},
             .model_names = {"model.weights.h5", "tf_model.h5"},
             .compressions = {"deflate"},
             .has_own_names = true,
             .holds_ties = true,
             .holds_metadata = true,
             .holds_attributes = true,
             .detect = hdf5::detect,
             .read = hdf5::read,
             .objection_to = hdf5::objection_to,
             .plan = hdf5::plan},
#endif
#ifndef TENFOLD_WITHOUT_NUMPY
      Format{.id = "npz",
             .extensions = {".npz"},
             .compressions = {"deflate"},
             .has_checksums = true,
             .detect = numpy::detect_npz,
             .read = numpy::read_npz,
             .is_own_zip = numpy::has_only_arrays,
             .objection_to = numpy::npz_objection_to,
             .plan = numpy::plan_npz},
#endif
#ifndef TENFOLD_WITHOUT_DEEPSPEED
      Format{.id = "deepspeed",
             .detect_folder = deepspeed::detect_folder,
             .read_folder = deepspeed::read_folder},
#endif
#ifndef TENFOLD_WITHOUT_ORBAX
      Format{.id = "orbax",
             .has_own_names = true,
             .detect_folder = orbax::detect_folder,
             .read_folder = orbax::read_folder},
#endif
#ifndef TENFOLD_WITHOUT_ZARR
      Format{.id = "zarr",
             .extensions = {".zarr"},
             .model_names = {"zarr.json", ".zgroup", ".zarray"},
             .compressions = {"zstd"},
             .has_checksums = true,
             .holds_metadata = true,
             .holds_attributes = true,
             .detect = zarr::detect,
             .read = zarr::read,
             .detect_folder = zarr::detect_folder,
             .read_folder = zarr::read_folder,
             .objection_to = zarr::objection_to,
             .plan = zarr::plan},
#endif
#ifndef TENFOLD_WITHOUT_TENSORFLOW
      Format{.id = "tensorflow",
             .possible_names = {"*.index"},
             .has_own_names = true,
             .detect = tensorflow::detect,
             .read = tensorflow::read,
             .detect_folder = tensorflow::detect_folder,
             .read_folder = tensorflow::read_folder},
#endif
#ifndef TENFOLD_WITHOUT_ONNX
      Format{.id = "onnx",
             .extensions = {".onnx", ".pb"},
             .model_names = {"model.onnx"},
             .has_own_names = true,
             .has_external_data = true,
             .holds_metadata = true,
             .holds_attributes = true,
             .detect = onnx::detect,
             .read = onnx::read,
             .objection_to = onnx::objection_to,
             .plan = onnx::plan},
#endif
#ifndef TENFOLD_WITHOUT_FLAX
      Format{.id = "flax",
             .extensions = {".msgpack"},
             .model_names = {"flax_model.msgpack"},
             .has_own_names = true,
             .detect = flax::detect,
             .read = flax::read},
#endif
      // The indexes come last. Any JSON that is no other is taken for a set's.
      Format{.model_names = {distributed::index_name},
             .detect = distributed::detect,
             .read = distributed::read,
             .detect_folder = distributed::detect_folder,
             .read_folder = distributed::read_folder},
      Format{.detect = sets::detect, .read = sets::read},
  });
  return table;
}

std::span<const Format> all() {
  return {readers().begin(), std::ranges::find(readers(), "", &Format::id)};
}

const Format& by_id(std::string_view id) {
  const auto format = std::ranges::find(all(), lowercase(id), &Format::id);
  if (format == all().end())
    fail(ErrorKind::invalid_argument, "unknown format {}; the formats are {}", quote(id),
         list_ids());
  return *format;
}

bool is_allowed(std::string_view id, const Limits& limits) {
  return limits.formats.empty() || std::ranges::count(limits.formats, id, lowercase) != 0;
}

void refuse_format(const Limits& limits) {
  fail(ErrorKind::limit, "it is not in one of the formats that may open: {}",
       quote_some(limits.formats));
}

const Format* by_extension(const std::filesystem::path& path) {
  const std::string extension = lowercase(path.extension().native());
  for (const Format& format : all()) {
    if (std::ranges::find(format.extensions, extension) != format.extensions.end()) return &format;
  }
  return nullptr;
}

const Format* by_folder_extension(const std::filesystem::path& path) {
  const Format* format = by_extension(path.has_filename() ? path : path.parent_path());
  return format != nullptr && format->read_folder != nullptr ? format : nullptr;
}

std::string content_digest(const Archive& archive, codecs::Algorithm algorithm,
                           const Execution& execution) {
#ifndef TENFOLD_WITHOUT_ZT
  return zt::content_digest(archive, algorithm, execution);
#else
  (void)archive, (void)algorithm, (void)execution;
  fail(ErrorKind::unsupported, "the digest is zTensor's, and this build of Tenfold leaves zt out");
#endif
}

std::string list_ids() {
  std::string ids;
  for (const Format& format : all()) ids += fmt::format("{}{}", ids.empty() ? "" : ", ", format.id);
  return ids;
}

}  // namespace tenfold::formats

std::vector<tenfold::FormatInfo> tenfold::all_formats() {
  std::vector<FormatInfo> infos;
  for (const formats::Format& format : formats::all()) {
    infos.push_back({.id = format.id,
                     .is_writable = format.plan != nullptr,
                     .holds_metadata = format.holds_metadata,
                     .has_typed_metadata = format.needs_typed_metadata,
                     .holds_tree = format.holds_tree,
                     .holds_nested = format.holds_nested});
  }
  return infos;
}
