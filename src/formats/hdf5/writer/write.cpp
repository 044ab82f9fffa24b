// A written file holds, in order: the superblock, the strings of attributes, string tensors,
// contiguous tensors, chunked tensors, and the object headers. Everything before the chunks gets
// its address during planning. The size of a compressed chunk is known only once it is written, so
// the headers, which hold the addresses, come last. The superblock points to the root group's
// header, and is patched in at the end.
#include <algorithm>
#include <ranges>

#include "core/checked.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/hdf5.h"
#include "formats/hdf5/writer/chunk.h"
#include "formats/hdf5/writer/outline.h"
#include "formats/hdf5/writer/type.h"
#include "io/stream.h"
#include "model/layout.h"
#include "model/strings.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::uint64_t superblock_size = 48;
constexpr std::uint64_t usual_alignment = 64;

std::string encode_superblock(Address root, Address end) {
  Record superblock(signature);
  superblock.u8(2).u8(Widths().address).u8(Widths().length).u8(0);
  return superblock.u64(0).u64(undefined).u64(end).u64(root).seal().take();
}

/// A tensor of strings is written as the heap collections that hold them, followed by their
/// references. To keep memory bounded, the strings are packed three times: to measure the heap, to
/// write it, and to write the references.
struct PlannedStrings {
  using Emit = std::function<void(std::string_view)>;
  static void discard(std::string_view) {}

  const Archive::Entry* entry;
  Address heap;
  Address references = undefined;

  /// Packs the strings, passing heap bytes and references to the two callbacks. Returns the address
  /// after the heap.
  Address pack(const Emit& emit_heap, const Emit& emit_reference) const {
    return in_tensor(entry->name, [&] {
      GlobalHeapWriter writer(heap, emit_heap);
      strings_of(entry->tensor)->for_each([&](const std::string& text) {
        if (!GlobalHeapWriter::can_hold(text)) {
          throw make_error(ErrorKind::loss,
                           "HDF5's strings end at a NUL or at 4 GiB, which would cut {} short",
                           quote(text))
              .suggest("; write .zt, or pass {}", {{"exclude"}});
        }
        Record reference;
        writer.add(text, reference);
        emit_reference(reference.take());
      });
      entry->tensor.parts()[0].source->check();
      return writer.finish();
    });
  }

  void write(io::Sink& sink, io::Job& job) const {
    const auto emit = [&](std::string_view bytes) { sink.write(bytes); };
    if (pack(emit, discard) > references)
      fail(ErrorKind::io, "the strings changed while they were being written");
    sink.pad_to(references);
    pack(discard, emit);
    job.advance(entry->tensor.nbytes());
  }
};

/// The data that is not compressed, in the order of the file.
struct PlannedData {
  std::vector<PlannedStrings> strings{};
  std::vector<io::Input> inputs{};
  std::vector<Address> addresses{};
  Address end = 0;

  void write(io::Sink& sink, io::Job& job) const {
    job.run(1, [&] {
      for (const PlannedStrings& each : strings) each.write(sink, job);
    });
    io::stream(inputs, {.begin = [&](std::size_t i) { sink.pad_to(addresses[i]); }, .sink = &sink},
               job);
  }
};

/// Gives each dataset that has elements and no chunks its address.
PlannedData lay_out(std::span<Outline::Dataset> datasets, Address start, std::uint64_t alignment) {
  PlannedData data{.end = start};
  const auto allocate = [&](Outline::Dataset& dataset) {
    dataset.data = align_up(data.end, alignment);
    data.end = checked_add(dataset.data, dataset.size);
    return dataset.data;
  };
  for (Outline::Dataset& dataset : datasets) {
    if (dataset.size == 0 || !dataset.holds_strings()) continue;
    PlannedStrings& strings = data.strings.emplace_back(dataset.entry, data.end);
    data.end = strings.pack(PlannedStrings::discard, PlannedStrings::discard);
    strings.references = allocate(dataset);
  }
  for (Outline::Dataset& dataset : datasets) {
    if (dataset.size == 0 || dataset.holds_strings() || !dataset.chunk_shape.empty()) continue;
    data.inputs.push_back(dataset.input());
    data.addresses.push_back(allocate(dataset));
  }
  return data;
}

bool is_path(std::string_view name) {
  return !name.empty() && std::ranges::all_of(std::views::split(name, '/'), [](const auto& part) {
    return is_link_name({part.begin(), part.end()});
  });
}

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  const auto type = is_dense(tensor) ? encode_type_of(tensor) : std::nullopt;
  if (!type || type->size() > largest_message) return objection_to_type(tensor);
  if (tensor.shape().size() > most_axes)
    return Objection{fmt::format("more than {} axes", most_axes)};
  if (!is_path(name))
    return Objection{R"(names with a NUL, or a part around "/" that is empty or ".")"};
  if (std::cmp_greater(std::ranges::count(name, '/'), Limits().max_nesting))
    return Objection{fmt::format("groups nested more deeply than {}", Limits().max_nesting)};
  return std::nullopt;
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  if (lowercase(file.name.extension().native()) == ".keras") {
    fail(ErrorKind::unsupported,
         "a .keras archive is only read, since it needs a model; write the weights to a name that "
         "ends in .weights.h5");
  }
  std::string attribute_strings;
  GlobalHeapWriter heap(superblock_size,
                        [&](std::string_view bytes) { attribute_strings += bytes; });
  AttributeWriter attributes(heap);
  const auto outline = std::make_shared<Outline>(archive, attributes);
  FilePlan plan{.losses = attributes.losses()};
  if (const auto* notes = payload_as<Notes>(archive)) {
    if (notes->has_fixed_strings)
      plan.losses.emplace_back("the width of strings, which Tenfold writes with variable length");
    if (notes->has_growing_axes)
      plan.losses.emplace_back("the axes that may grow, which Tenfold writes with a fixed length");
    if (notes->has_user_block)
      plan.losses.emplace_back("the user block, by which MATLAB knows its files");
  }
  bool has_chunks = false;
  for (Outline::Dataset& dataset : outline->datasets()) {
    if (!file.options.compress.empty() && !dataset.holds_strings()) choose_chunks(dataset);
    const bool is_chunked = !dataset.chunk_shape.empty();
    has_chunks |= is_chunked;
    plan.work = checked_add(plan.work,
                            is_chunked ? chunking_work(dataset) : dataset.entry->tensor.nbytes());
  }
  PlannedData data =
      lay_out(outline->datasets(), heap.finish(), std::max(file.options.align, usual_alignment));
  if (!has_chunks) {
    Image headers(data.end);
    outline->place(headers);
    plan.size = headers.end();
  }
  for (const auto& entry : archive) {
    const Outline::Dataset& dataset = outline->dataset_of(plan.tensors.size());
    FilePlan::TensorOffset& placement = plan.tensors.emplace_back(&entry);
    if (dataset.chunk_shape.empty()) placement.offset = dataset.size == 0 ? data.end : dataset.data;
  }

  plan.write = [outline, strings = std::move(attribute_strings), data = std::move(data),
                fill_in = file.fill_in](io::Sink& sink, io::Job& job, FilePlan::Names) {
    // This part is written as a draft and patched later: the superblock needs the file's end, and
    // `fill_in` may put checksums into the attributes' strings.
    std::string start = std::string(superblock_size, '\0') + strings;
    sink.write_draft(start);
    data.write(sink, job);
    write_chunks(outline->datasets(), sink, job);
    Image headers(sink.position());
    const Address root = outline->place(headers);
    sink.write(headers.take());
    if (fill_in) fill_in(start, job);
    sink.patch(start.replace(0, superblock_size, encode_superblock(root, sink.position())));
  };
  return plan;
}

}  // namespace tenfold::formats::hdf5
