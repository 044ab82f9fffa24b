
#include <algorithm>
#include <array>

#include "codecs/tar.h"
#include "formats/hdf5/hdf5.h"
#include "formats/hdf5/hierarchy.h"
#include "formats/hdf5/superblock.h"
#include "stores/unpacked.h"

namespace tenfold::formats::hdf5 {
namespace {

namespace zip = codecs::zip;

constexpr std::string_view keras_weights = "model.weights.h5";
constexpr std::array<std::string_view, 2> keras_texts{"config.json", "metadata.json"};

const zip::Entry* find_keras_weights(const zip::Reader& reader) {
  const auto found = std::ranges::find(reader.entries(), keras_weights, &zip::Entry::name);
  return found == reader.entries().end() ? nullptr : &*found;
}

Archive read_container(const InputFile& file, const SourcePtr& source,
                       std::span<const std::byte> head, Notes& payload) {
  const auto offset = find_superblock(*source, head);
  if (!offset) reject("{} is not an HDF5 file", keras_weights);
  payload.has_user_block = *offset != 0;
  return read_hierarchy(file, read_superblock(source, *offset, file.limits()), payload);
}

Archive read_keras(const InputFile& file, const zip::Reader& reader, Notes& payload) {
  const zip::Entry& weights = *find_keras_weights(reader);
  const SourcePtr member = reader.open(weights);
  Archive archive = read_container(file, stores::seekable(member), {}, payload);

  Payload::Check check{[member] { return SourcePtr(member); }};
  for (const auto& entry : archive) check.tensors.push_back(entry.name);
  payload.checks.push_back(std::move(check));

  std::vector<std::string> others;
  for (const zip::Entry& entry : reader.entries()) {
    if (std::ranges::count(keras_texts, entry.name) != 0 &&
        archive.metadata().find(entry.name) == nullptr) {
      const SourcePtr text = reader.open(entry);
      archive.metadata().set(entry.name, as_text(file.read_header(*text, 0, text->size()).bytes()));
      text->check();
    } else if (&entry != &weights && !entry.name.ends_with('/')) {
      others.push_back(entry.name);
    }
  }
  if (!others.empty())
    file.warn("members that are not weights are left out: " + quote_some(others));
  return archive;
}

}  // namespace

bool detect(const InputFile& file) {
  if (const auto* reader = file.zip()) return find_keras_weights(*reader) != nullptr;
  // A tar's first header would pass for the user block of an HDF5 file in it.
  return !codecs::tar::has_header(file.head()) && find_superblock(*file.source(), file.head());
}

Archive read(const InputFile& file) {
  const auto payload = std::make_shared<Notes>();
  payload->format = format_id;
  Archive archive = file.zip() != nullptr
                        ? read_keras(file, *file.zip(), *payload)
                        : read_container(file, file.source(), file.head(), *payload);
  archive.set_payload(payload);
  return archive;
}

}  // namespace tenfold::formats::hdf5
