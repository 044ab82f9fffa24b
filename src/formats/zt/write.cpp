// Planning has two steps. `describe` turns each tensor into an object and its parts, and `place`
// gives each part a home: the blob of an earlier part with the same bytes, a blob in the base file,
// or a new blob in the root file or a shard. Digests and compressed sizes are known only once the
// blobs are written, so the manifest is encoded once to plan its size and again after the last
// blob. Appending copies the old file and adds blobs and a manifest of both the old and the new
// objects.

#include <algorithm>
#include <deque>

#include "codecs/compression/planes.h"
#include "codecs/digest.h"
#include "codecs/duplicates.h"
#include "core/checked.h"
#include "core/text.h"
#include "formats/shards.h"
#include "formats/zt/annotations.h"
#include "formats/zt/blobs.h"
#include "formats/zt/heap.h"
#include "formats/zt/vocabulary.h"
#include "formats/zt/zt.h"
#include "model/layout.h"
#include "model/records.h"

namespace tenfold::formats::zt {
namespace {

/// Compressed blobs are neither canonical nor mapped, so padding them widely would only undo the
/// compression.
std::uint64_t usual_alignment(const SaveOptions& options) {
  return options.compress.empty() ? canonical_alignment : least_alignment;
}

/// Lays out and writes a model. With default options it is in canonical form: one file, blobs in
/// the order of their names, each part with a digest, and equal parts sharing one blob.
class Model {
 public:
  Model(const Archive& archive, Attributes attributes, const OutputFile& file)
      : stem_(file.name.stem()),
        alignment_(file.options.align != 0 ? file.options.align : usual_alignment(file.options)),
        compress_(file.options.compress),
        max_shard_size_(file.options.max_shard_size) {
    if (file.previous) old_ = manifest_of(file.previous);
    Archive before;
    before.metadata() = std::move(old_.attributes);
    apply_annotations(before);
    for (const auto& [key, value] : before.metadata()) {
      const Value* now = attributes.find(key);
      attributes.set(key, now == nullptr ? value : join_records(key, value, *now));
    }
    annotate(attributes, archive);
    old_.attributes = std::move(attributes);
    heaps_.emplace_back(file.previous ? file.previous : just_magic(), alignment_);
    if (file.base) offer_blobs_of(file.base);
    describe(archive);
    place();
  }

  FilePlan plan(const std::shared_ptr<Model>& self) const {
    FilePlan root{.work = heaps_[0].work()};
    std::vector<std::string> names;
    for (std::size_t i = 1; i < heaps_.size(); ++i) {
      names.push_back(shard_name(stem_ + ".zt", i, heaps_.size() - 1));
      const auto write = [self, i](io::Sink& sink, io::Job& job, FilePlan::Names) {
        self->shard_digests_[i] = self->heaps_[i].write_as_shard(sink, job);
      };
      root.sidecars.push_back({.size = unless_compressed(heaps_[i].end() + footer_size),
                               .work = heaps_[i].work(),
                               .write = write,
                               .name = names.back()});
    }
    for (const Item& item : items_) {
      const Home& home = homes_[item.first_part];
      (home.heap == 0 ? root : root.sidecars[home.heap - 1])
          .tensors.push_back(
              {item.entry, home.in_base
                               ? std::nullopt
                               : unless_compressed(heaps_[home.heap].blob(home.blob).offset)});
    }
    root.size = unless_compressed(align_up(heaps_[0].end(), alignment_) +
                                  manifest_bytes(names).size() + footer_size);
    root.write = [self](io::Sink& sink, io::Job& job, FilePlan::Names now) {
      self->write_root(sink, job, now);
    };
    return root;
  }

 private:
  struct Item {
    const Archive::Entry* entry;
    ObjectRecord record;
    /// The index of its first part in `inputs_` and `homes_`.
    std::size_t first_part;
  };
  /// Where a part's bytes are: a blob of a heap, or one of `base_parts_`.
  struct Home {
    std::size_t heap = 0;
    std::size_t blob = 0;
    bool in_base = false;
  };

  static SourcePtr just_magic() { return make_source({bytes_of(magic), nullptr}); }

  static Manifest manifest_of(const SourcePtr& source) {
    const OpenOptions options;
    return in_file(source->name(), [&] {
      const InputFile file(stores::alone(source), options);
      if (!detect(file)) fail(ErrorKind::invalid_argument, "it is not a .zt file");
      const Footer footer = read_footer(*source);
      if (footer.manifest_length == 0)
        fail(ErrorKind::invalid_argument, "it is a data shard, not a model");
      return read_manifest(file, footer);
    });
  }

  std::optional<std::uint64_t> unless_compressed(std::uint64_t number) const {
    return compress_.empty() ? std::optional(number) : std::nullopt;
  }

  /// Lists the base file as a shard, and makes its blobs available to parts with the same bytes.
  void offer_blobs_of(const SourcePtr& base) {
    const std::string digest = codecs::digest_of(*base, codecs::Algorithm::xxh3);
    const std::string label = "base-" + digest;
    old_.shards[label] = {base->size(), "xxh3:" + digest};
    Manifest manifest = manifest_of(base);
    if (!manifest.shards.empty())
      fail(ErrorKind::invalid_argument,
           "the base has shards of its own; convert it to one file first");
    for (ObjectRecord& object : manifest.objects) {
      for (PartRecord& part : object.parts) {
        if (part.encoding && part.encoding != zstd_encoding && part.encoding != planes_encoding)
          continue;
        inputs_.push_back({decode_blob(base, part)});
        homes_.push_back({.blob = base_parts_.size(), .in_base = true});
        base_parts_.push_back(std::move(part));
        base_parts_.back().shard = label;
      }
    }
  }

  void describe(const Archive& archive) {
    std::vector<const Archive::Entry*> entries;
    for (const auto& entry : archive) entries.push_back(&entry);
    std::ranges::sort(entries, {}, &Archive::Entry::name);
    for (const auto* entry : entries) {
      if (std::ranges::binary_search(old_.objects, entry->name, {}, &ObjectRecord::name)) {
        throw Error(ErrorKind::invalid_argument,
                    "the file has it already, and appending replaces nothing")
            .in_tensor(entry->name);
      }
      Object object = in_tensor(entry->name, [&] { return to_object(entry->name, entry->tensor); });
      const std::size_t first_part = inputs_.size();
      for (std::size_t i = 0; i < object.sources.size(); ++i)
        inputs_.push_back({stored_form(object.sources[i], object.record.parts[i]), entry->name});
      items_.push_back({entry, std::move(object.record), first_part});
    }
  }

  /// Returns the bytes to write for a part. One in an unknown encoding is copied still encoded, and
  /// `record` takes on its encoding and digest.
  static SourcePtr stored_form(const SourcePtr& source, PartRecord& record) {
    const auto* unknown = dynamic_cast<const UnknownEncoding*>(source.get());
    if (unknown == nullptr) return source;
    record.encoding = unknown->record().encoding;
    record.decoded_length = unknown->size();
    record.digest = unknown->record().digest;
    return unknown->inner();
  }

  void place() {
    const auto first = codecs::first_of_same_bytes(inputs_);
    std::uint64_t total = 0;
    for (std::size_t i = homes_.size(); i < inputs_.size(); ++i)
      total += first[i] == i ? inputs_[i].source->size() : 0;
    const bool sharded = max_shard_size_ != 0 && total > max_shard_size_;
    std::vector<bool> is_carried(homes_.size(), false);
    for (const Item& item : items_) {
      for (const PartRecord& part : item.record.parts) {
        const std::size_t i = homes_.size();
        is_carried.push_back(part.encoding.has_value());
        if (first[i] != i && is_carried[first[i]] == is_carried[i]) {
          homes_.push_back(homes_[first[i]]);
          continue;
        }
        const std::uint64_t held = heaps_.back().work() - magic.size();
        if (sharded && (heaps_.size() == 1 ||
                        (held != 0 && held + inputs_[i].source->size() > max_shard_size_)))
          heaps_.emplace_back(just_magic(), alignment_);
        const DType dtype = dtype_of(part);
        const auto encoding = compress_.empty() || is_carried[i] ? ""
                              : compress_ == "planes" && codecs::suits_planes(dtype)
                                  ? planes_encoding
                                  : zstd_encoding;
        homes_.push_back({heaps_.size() - 1, heaps_.back().add(inputs_[i], encoding, dtype)});
      }
    }
    shard_digests_.assign(heaps_.size(), std::string(16, '0'));
  }

  void locate(PartRecord& part, const Home& home, const std::vector<std::string>& labels) const {
    if (home.in_base) {
      PartRecord based = base_parts_[home.blob];
      std::tie(based.name, based.dtype, based.type) = std::tie(part.name, part.dtype, part.type);
      part = std::move(based);
      return;
    }
    const Heap::Blob& blob = heaps_[home.heap].blob(home.blob);
    if (!part.encoding) part.digest = "xxh3:" + blob.digest;
    if (!blob.encoding.empty()) {
      part.encoding = blob.encoding;
      part.decoded_length = blob.input.source->size();
    }
    if (home.heap != 0) part.shard = labels[home.heap - 1];
    part.offset = blob.offset;
    part.length = blob.length;
  }

  std::string manifest_bytes(FilePlan::Names shard_files) const {
    Manifest manifest = old_;
    std::vector<std::string> labels;
    for (const std::string& file : shard_files) {
      labels.push_back(std::filesystem::path(file).stem().native().substr(stem_.size() + 1));
      manifest.shards[labels.back()] = {heaps_[labels.size()].end() + footer_size,
                                        "xxh3:" + shard_digests_[labels.size()]};
    }
    for (const Item& item : items_) {
      std::size_t i = item.first_part;
      for (PartRecord& part : manifest.objects.emplace_back(item.record).parts)
        locate(part, homes_[i++], labels);
    }
    return encode_manifest(manifest);
  }

  void write_root(io::Sink& sink, io::Job& job, FilePlan::Names shard_files) {
    heaps_[0].write(sink, job);
    const std::string manifest = manifest_bytes(shard_files);
    const Footer footer{align_up(sink.position(), alignment_), manifest.size(),
                        codecs::xxh3(bytes_of(manifest))};
    sink.pad_to(footer.manifest_offset);
    sink.write(manifest);
    sink.write(encode_footer(footer));
  }

  std::string stem_;
  std::uint64_t alignment_;
  std::string compress_;
  std::uint64_t max_shard_size_;
  /// The manifest without the new objects and data shards: the attributes, the base's shard, and
  /// whatever the file that is appended to has.
  Manifest old_;
  std::vector<PartRecord> base_parts_;
  std::vector<Item> items_;
  /// These two have an element for each part of the base, and then for each part of `items_`.
  std::vector<io::Input> inputs_;
  std::vector<Home> homes_;
  /// The root file's heap, and then each shard's.
  std::deque<Heap> heaps_;
  std::vector<std::string> shard_digests_;
};

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  for (const Tensor& leaf : leaves_of(tensor)) {
    if (leaf.shape().size() > highest_rank)
      return Objection{fmt::format("more than {} axes", highest_rank)};
    if (leaf.parts().empty()) return Objection{"a tensor without parts"};
  }
  if (!is_valid_name(name) || !std::ranges::all_of(tensor.parts(), is_valid_name, &Part::name) ||
      !std::ranges::all_of(tensor.attributes(), is_valid_name, &Attributes::Entry::first)) {
    return Objection{"names that are empty, over 1024 bytes, not UTF-8 or with a NUL"};
  }
  return std::nullopt;
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  const SaveOptions& options = file.options;
  if (options.align != 0 && options.align < least_alignment) {
    fail(ErrorKind::invalid_argument, "zt aligns to {} or more, not to {}", least_alignment,
         options.align);
  }
  if (options.append && options.max_shard_size != 0)
    fail(ErrorKind::invalid_argument, "what is appended cannot be split into shards");
  std::vector<Attributes::Entry> metadata;
  std::vector<std::string> dropped;
  for (const auto& entry : archive.metadata()) {
    if (is_valid_name(entry.first) && entry.first != annotations_key) {
      metadata.push_back(entry);
    } else {
      dropped.push_back(entry.first);
    }
  }
  const auto model = std::make_shared<Model>(archive, Attributes(std::move(metadata)), file);
  FilePlan plan = model->plan(model);
  if (!dropped.empty()) plan.losses.push_back("the metadata keys " + quote_some(dropped));

  std::vector<std::string> decomposed;
  for (const auto& entry : archive) {
    if (!is_nfc(entry.name)) decomposed.push_back(entry.name);
  }
  if (!decomposed.empty()) {
    warn(options.execution,
         "the .zt is valid but not canonical, since these names are kept as they are, not in "
         "Unicode NFC: " +
             quote_some(decomposed));
  }
  return plan;
}

}  // namespace tenfold::formats::zt
