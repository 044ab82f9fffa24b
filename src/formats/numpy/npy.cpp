#include <algorithm>
#include <array>

#include "core/checked.h"
#include "core/text.h"
#include "formats/numpy/array.h"
#include "formats/numpy/numpy.h"
#include "formats/numpy/objects.h"

namespace tenfold::formats::numpy {

bool detect_npy(const InputFile& file) { return as_text(file.head()).starts_with(magic); }

Archive read_npy(const InputFile& file) {
  Tensor array = ArrayReader(file, 1).read(file.source());
  if (auto tensors = tensors_in_objects(array, file)) return *std::move(tensors);
  Archive archive;
  file.add(archive, file.stem(), std::move(array));
  return archive;
}

std::optional<Objection> npy_objection_to(std::string_view /*name*/, const Tensor& tensor) {
  return can_encode(tensor) ? std::nullopt : std::optional(objection_to_type(tensor));
}

FilePlan plan_npy(const Archive& archive, const OutputFile& file) {
  const SaveOptions& options = file.options;
  if (archive.size() != 1) {
    throw make_error(ErrorKind::loss, "npy holds exactly one tensor, and there are {}",
                     archive.size())
        .suggest("; pick one with {}, or write .npz", {{"include"}});
  }
  const Archive::Entry& entry = *archive.begin();
  const EncodedArray array = in_tensor(entry.name, [&] {
    return encode_array(entry.tensor, std::max(options.align, usual_alignment));
  });
  return {.size = checked_add(array.data->size(), array.header.size()),
          .tensors = {{&entry, array.header.size()}},
          .work = array.data->size(),
          .write = [array, &entry](io::Sink& sink, io::Job& job, FilePlan::Names) {
            sink.write(array.header);
            sink.write(std::array{io::Input{array.data, entry.name}}, job);
          }};
}

}  // namespace tenfold::formats::numpy
