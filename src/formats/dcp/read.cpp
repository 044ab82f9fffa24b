#include <fmt/format.h>

#include "formats/dcp/dcp.h"
#include "formats/dcp/metadata.h"
#include "formats/dcp/rank_files.h"
#include "formats/dcp/slice_files.h"

namespace tenfold::formats::dcp {

namespace {

/// Where accelerate, and so transformers' Trainer, puts the model in a checkpoint's folder.
constexpr std::string_view trainers_folder = "pytorch_model_fsdp_0/";

bool has_trainers_folder(const stores::Store& folder) {
  return folder.holds(fmt::format("{}{}", trainers_folder, metadata_name));
}

}  // namespace

bool detect(const InputFile& file) { return file.name() == metadata_name; }

Archive read(const InputFile& file) { return read_by_metadata(file); }

bool detect_folder(const stores::Store& folder) {
  return has_metadata(folder) || has_trainers_folder(folder) || has_slice_files(folder) ||
         has_rank_files(folder);
}

Archive read_folder(const ReadContext& context) {
  if (has_metadata(*context.folder())) return read_by_metadata(context);
  if (has_trainers_folder(*context.folder()))
    return read_by_metadata({stores::subfolder(context.folder(), std::string(trainers_folder)),
                             context.label(), context.options(), context.member_reader()});
  return has_slice_files(*context.folder()) ? read_slice_files(context) : read_rank_files(context);
}

}  // namespace tenfold::formats::dcp
