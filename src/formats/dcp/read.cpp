#include "formats/dcp/dcp.h"
#include "formats/dcp/metadata.h"
#include "formats/dcp/rank_files.h"
#include "formats/dcp/slice_files.h"

namespace tenfold::formats::dcp {

bool detect(const InputFile& file) { return file.name() == metadata_name; }

Archive read(const InputFile& file) { return read_by_metadata(file); }

bool detect_folder(const stores::Store& folder) {
  return has_metadata(folder) || has_slice_files(folder) || has_rank_files(folder);
}

Archive read_folder(const ReadContext& context) {
  if (has_metadata(*context.folder())) return read_by_metadata(context);
  return has_slice_files(*context.folder()) ? read_slice_files(context) : read_rank_files(context);
}

}  // namespace tenfold::formats::dcp
