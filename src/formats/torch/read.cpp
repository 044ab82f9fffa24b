#include "formats/torch/checkpoint.h"
#include "formats/torch/exported.h"
#include "formats/torch/torch.h"

namespace tenfold::formats::torch {

bool detect(const InputFile& file) { return is_checkpoint(file) || is_exported_program(file); }

Archive read(const InputFile& file) {
  return is_checkpoint(file) ? read_checkpoint(file) : read_exported_program(file);
}

}  // namespace tenfold::formats::torch
