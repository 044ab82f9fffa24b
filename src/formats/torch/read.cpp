#include "formats/torch/checkpoint.h"
#include "formats/torch/container.h"
#include "formats/torch/exported.h"
#include "formats/torch/torch.h"

namespace tenfold::formats::torch {

bool detect(const InputFile& file) { return is_checkpoint(file) || is_exported_program(file); }

Archive read(const InputFile& file) {
  return is_checkpoint(file) ? read_checkpoint(file) : read_exported_program(file);
}

bool is_own_zip(const codecs::zip::Reader& zip) {
  const auto root = find_root(zip, "data.pkl");
  return root && root == find_root(zip, "version");
}

}  // namespace tenfold::formats::torch
