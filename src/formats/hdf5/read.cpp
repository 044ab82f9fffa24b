#include "io/read.h"

#include <algorithm>
#include <array>

#include "formats/hdf5/hdf5.h"
#include "formats/hdf5/hierarchy.h"
#include "formats/hdf5/superblock.h"
#include "io/source.h"
#include "stores/local/file_sink.h"

namespace tenfold::formats::hdf5 {
namespace {

namespace zip = codecs::zip;

constexpr std::string_view keras_weights = "model.weights.h5";
constexpr std::array<std::string_view, 2> keras_texts{"config.json", "metadata.json"};

const zip::Entry* find_keras_weights(const zip::Reader& reader) {
  const auto found = std::ranges::find(reader.entries(), keras_weights, &zip::Entry::name);
  return found == reader.entries().end() ? nullptr : &*found;
}

/// The unpacked copy of a zip member. It has an identity of its own, so that the nameless scratch
/// file is never reported as a tensor's location.
class Temporary final : public io::Adapter {
 public:
  Temporary(SourcePtr file, std::string name) : Adapter(std::move(file)), name_(std::move(name)) {}

  Identity identity() const override { return {.origin = this}; }
  std::string name() const override { return name_; }

 private:
  std::string name_;
};

/// Decompresses a zip member into memory, or into a scratch file if it is large. Reading HDF5 seeks
/// back and forth, and each backward seek would otherwise decompress the member again.
SourcePtr unpacked(const ByteSource& member) {
  constexpr std::uint64_t most_in_memory = 32 << 20;
  const auto copy_to = [&](io::Sink& sink) {
    io::read_chunks(member, [&](auto bytes) { sink.write(bytes); });
  };
  if (member.size() <= most_in_memory) {
    io::MemorySink sink;
    copy_to(sink);
    return std::make_shared<Temporary>(make_source(sink.take()), member.name());
  }
  stores::FileSink sink(stores::scratch_path());
  copy_to(sink);
  return std::make_shared<Temporary>(sink.read_back(), member.name());
}

Archive read_container(const InputFile& file, const SourcePtr& source,
                       std::span<const std::byte> head, Payload& payload) {
  const auto offset = find_superblock(*source, head);
  if (!offset) reject("{} is not an HDF5 file", keras_weights);
  return read_hierarchy(file, read_superblock(source, *offset, file.limits()), payload);
}

Archive read_keras(const InputFile& file, const zip::Reader& reader, Payload& payload) {
  const zip::Entry& weights = *find_keras_weights(reader);
  const SourcePtr member = reader.open(weights);
  const bool is_stored = weights.method == zip::Method::stored;
  Archive archive = read_container(file, is_stored ? member : unpacked(*member), {}, payload);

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
  return find_superblock(*file.source(), file.head()).has_value();
}

Archive read(const InputFile& file) {
  const auto payload = std::make_shared<Payload>();
  payload->format = format_id;
  Archive archive = file.zip() != nullptr
                        ? read_keras(file, *file.zip(), *payload)
                        : read_container(file, file.source(), file.head(), *payload);
  archive.set_payload(payload);
  return archive;
}

}  // namespace tenfold::formats::hdf5
