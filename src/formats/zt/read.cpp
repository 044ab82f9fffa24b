#include <map>

#include "core/fail.h"
#include "core/text.h"
#include "formats/zt/annotations.h"
#include "formats/zt/blobs.h"
#include "formats/zt/container.h"
#include "formats/zt/manifest.h"
#include "formats/zt/vocabulary.h"
#include "formats/zt/zt.h"
#include "model/records.h"

namespace tenfold::formats::zt {

namespace {

/// Opens the objects' parts. Objects that the metadata records as tied get the same source for a
/// part if their records of it are equal. All other parts get separate sources.
class PartOpener {
 public:
  PartOpener(const Blobs& blobs, Ties ties) : blobs_(blobs), ties_(std::move(ties)) {}

  SourcePtr open(const std::string& object, const PartRecord& part) {
    const auto tie = ties_.find(object);
    if (tie == ties_.end()) return blobs_.open(part);
    const auto [first, is_new] = first_parts_.try_emplace({tie->second, part.name}, part, nullptr);
    auto& [record, source] = first->second;
    if (is_new) source = blobs_.open(part);
    return record == part ? source : blobs_.open(part);
  }

 private:
  const Blobs& blobs_;
  Ties ties_;
  /// By the tie's number and the part's name.
  std::map<std::pair<std::size_t, std::string>, std::pair<PartRecord, SourcePtr>> first_parts_;
};

}  // namespace

bool detect(const InputFile& file) { return as_text(file.head()).starts_with(magic); }

Archive read(const InputFile& file) {
  const Footer footer = read_footer(*file.source());
  if (footer.manifest_length == 0)
    file.warn("this is a data shard, which lists no tensors; open the model's root file");
  Manifest manifest = read_manifest(file, footer);
  const Blobs blobs(file, manifest);
  PartOpener parts(blobs, ties_in(manifest.attributes));
  Archive archive;
  archive.set_payload(blobs.payload);
  archive.metadata() = std::move(manifest.attributes);
  for (ObjectRecord& record : manifest.objects) {
    std::string name = std::move(record.name);
    Tensor tensor = in_tensor(name, [&] {
      std::vector<SourcePtr> sources;
      sources.reserve(record.parts.size());
      for (const PartRecord& part : record.parts) sources.push_back(parts.open(name, part));
      return to_tensor({std::move(record), std::move(sources)});
    });
    file.add(archive, std::move(name), std::move(tensor));
  }
  blobs.payload->keeps_order = apply_annotations(archive);
  return archive;
}

}  // namespace tenfold::formats::zt
