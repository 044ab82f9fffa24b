#include <algorithm>

#include "codecs/digest.h"
#include "core/checked.h"
#include "core/text.h"
#include "formats/zt/blobs.h"
#include "formats/zt/container.h"
#include "formats/zt/manifest.h"
#include "formats/zt/sharing.h"
#include "formats/zt/vocabulary.h"
#include "formats/zt/zt.h"
#include "io/stream.h"

namespace tenfold::formats::zt {
namespace {

/// Lays out and writes one file. With the default alignment it is in canonical form: blobs in the
/// order of their names, each part with a digest, and equal parts sharing one blob.
class Layout {
 public:
  Layout(const Archive& archive, Attributes attributes, std::uint64_t alignment)
      : alignment_(alignment) {
    std::vector<const Archive::Entry*> entries;
    for (const auto& entry : archive) entries.push_back(&entry);
    std::ranges::sort(entries, {}, &Archive::Entry::name);
    manifest_.attributes = std::move(attributes);
    std::vector<io::Input> inputs;
    for (const auto* entry : entries) {
      Object object = in_tensor(entry->name, [&] { return to_object(entry->name, entry->tensor); });
      for (std::size_t i = 0; i < object.sources.size(); ++i) {
        inputs.push_back({stored_form(object.sources[i], object.record.parts[i]), entry->name});
      }
      manifest_.objects.push_back(std::move(object.record));
    }
    const auto first = first_of_same_bytes(inputs);
    std::uint64_t end = magic.size();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      blob_of_part_.push_back(first[i] == i ? blobs_.size() : blob_of_part_[first[i]]);
      if (first[i] != i) continue;
      blobs_.push_back(inputs[i]);
      // Every digest has the same length, so a blank one gives the manifest its final size.
      placed_.push_back({align_up(end, alignment_), std::string(16, '0')});
      end = checked_add(placed_.back().offset, inputs[i].source->size());
    }
    size_ = align_up(end, alignment_) + manifest_bytes().size() + footer_size;
  }

  std::uint64_t size() const { return size_; }

  std::uint64_t work() const {
    std::uint64_t total = 0;
    for (const io::Input& blob : blobs_) total += blob.source->size();
    return total;
  }

  std::uint64_t offset_of(const std::string& name) const {
    return std::ranges::lower_bound(manifest_.objects, name, {}, &ObjectRecord::name)
        ->parts[0]
        .offset;
  }

  void write(io::Sink& sink, io::Job& job) {
    std::unique_ptr<codecs::Hasher> hasher;
    io::Stages stages;
    stages.begin = [&](std::size_t blob) {
      sink.pad_to(placed_[blob].offset);
      hasher = codecs::Hasher::start(codecs::Algorithm::xxh3);
    };
    stages.chunk = [&](std::span<const std::byte> bytes, std::string_view) {
      hasher->update(bytes);
      sink.write(bytes);
    };
    stages.end = [&](std::size_t blob) { placed_[blob].digest = hasher->finish(); };
    sink.write(magic);
    io::stream(blobs_, stages, job);

    const std::string manifest = manifest_bytes();
    const Footer footer{align_up(sink.position(), alignment_), manifest.size(),
                        codecs::xxh3(bytes_of(manifest))};
    sink.pad_to(footer.manifest_offset);
    sink.write(manifest);
    sink.write(encode_footer(footer));
  }

 private:
  struct Placed {
    std::uint64_t offset;
    std::string digest;
  };

  /// A part in an unknown encoding is carried over as it is stored, with its digest.
  static SourcePtr stored_form(const SourcePtr& source, PartRecord& record) {
    const auto* unknown = dynamic_cast<const UnknownEncoding*>(source.get());
    if (unknown == nullptr) return source;
    record.length = unknown->inner()->size();
    record.encoding = unknown->record().encoding;
    record.decoded_length = unknown->size();
    record.digest = unknown->record().digest;
    return unknown->inner();
  }

  std::string manifest_bytes() {
    auto blob = blob_of_part_.begin();
    for (ObjectRecord& object : manifest_.objects) {
      for (PartRecord& part : object.parts) {
        const Placed& placed = placed_[*blob++];
        part.offset = placed.offset;
        if (!part.encoding) part.digest = "xxh3:" + placed.digest;
      }
    }
    return encode_manifest(manifest_);
  }

  std::uint64_t alignment_;
  Manifest manifest_;
  std::vector<io::Input> blobs_;
  std::vector<Placed> placed_;
  std::vector<std::size_t> blob_of_part_;
  std::uint64_t size_ = 0;
};

}  // namespace

std::optional<Objection> object(std::string_view name, const Tensor& tensor) {
  if (tensor.shape().size() > highest_rank)
    return Objection{fmt::format("more than {} axes", highest_rank)};
  if (tensor.parts().empty()) return Objection{"a tensor without parts"};
  if (!is_valid_name(name) || !std::ranges::all_of(tensor.parts(), is_valid_name, &Part::name) ||
      !std::ranges::all_of(tensor.attributes(), is_valid_name, &Attributes::Entry::first)) {
    return Objection{"names that are empty, over 1024 bytes, not UTF-8 or with a NUL"};
  }
  return std::nullopt;
}

FilePlan plan(const Archive& archive, const SaveOptions& options) {
  if (options.align != 0 && options.align < least_alignment) {
    fail(ErrorKind::invalid_argument, "zt aligns to {} or more, not to {}", least_alignment,
         options.align);
  }
  FilePlan plan;
  std::vector<Attributes::Entry> metadata;
  std::vector<std::string> dropped;
  for (const auto& entry : archive.metadata()) {
    if (is_valid_name(entry.first)) {
      metadata.push_back(entry);
    } else {
      dropped.push_back(entry.first);
    }
  }
  if (!dropped.empty()) plan.losses.push_back("the metadata keys " + quote_some(dropped));

  const auto layout =
      std::make_shared<Layout>(archive, Attributes(std::move(metadata)),
                               options.align != 0 ? options.align : canonical_alignment);
  std::vector<std::string> decomposed;
  for (const auto& [name, tensor] : archive) {
    plan.offsets.emplace_back(layout->offset_of(name));
    if (!is_nfc(name)) decomposed.push_back(name);
  }
  if (!decomposed.empty()) {
    warn(options.execution,
         "the .zt is valid but not canonical, since these names are kept as they are, not in "
         "Unicode NFC: " +
             quote_some(decomposed));
  }
  plan.size = layout->size();
  plan.work = layout->work();
  plan.write = [layout](io::Sink& sink, io::Job& job) { layout->write(sink, job); };
  return plan;
}

}  // namespace tenfold::formats::zt
