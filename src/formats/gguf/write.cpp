// The header is built in memory, and the tensors are streamed after it in the archive's order, each
// at an aligned offset. Metadata is first converted to GGUF's types, or to JSON text where none
// fits. An archive that was read from GGUF keeps that file's version, final padding and, if its
// tensors allow, byte order. With `max_shard_size`, each split is a complete GGUF file, and only
// the first has the model's metadata.

#include <algorithm>
#include <charconv>
#include <map>
#include <ranges>

#include "codecs/json.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "formats/gguf/fields.h"
#include "formats/gguf/gguf.h"
#include "formats/gguf/llama_cpp.h"
#include "formats/gguf/spec.h"
#include "formats/shards.h"
#include "io/stream.h"
#include "layouts/ggml.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold::formats::gguf {
namespace {

/// Chooses the file's byte order. Blocks and opaque types cannot be byte-swapped, so they decide,
/// and this throws if they disagree. Without any, the source's order is kept.
bool is_big_endian(const Archive& archive, bool source_was) {
  std::map<bool, std::string_view> needs;
  for (const auto& [name, tensor] : archive) {
    const BlockType* type = ggml_type_of(tensor);
    if (type != nullptr && has_byte_order(*type)) needs.emplace(false, name);
    if (const auto& opaque = tensor.parts()[0].opaque)
      needs.emplace(opaque->name.find(big_endian_mark) != std::string::npos, name);
  }
  if (needs.size() == 2)
    throw make_error(ErrorKind::loss,
                     "one GGUF cannot hold both the little-endian {} and the big-endian {}",
                     quote(needs[false]), quote(needs[true]))
        .suggest("; pass {}", {{"exclude"}});
  return needs.empty() ? source_was : needs.begin()->first;
}

/// Converts an alignment to uint32. Digits in a string count too, since the value may have passed
/// through a format whose metadata is only text.
std::optional<Value> as_alignment(const Value& value) {
  const bool is_digits = value.kind() == Value::Kind::string && !value.as_string().empty() &&
                         value.as_string().find_first_not_of("0123456789") == std::string::npos;
  return (is_digits ? codecs::parse_json(value.as_string(), 1) : value).with_type(DType::uint32);
}

/// Throws if a tensor is opaque. A tensor of an unknown type is read as all the bytes up to the
/// next one, so changing the alignment would change its data.
void require_known_sizes(const Archive& archive) {
  for (const auto& [name, tensor] : archive) {
    if (tensor.dtype() == DType::opaque)
      throw Error(ErrorKind::loss, "its type is unknown, so the alignment cannot change")
          .suggest("; drop {}, or pass {}", {{"align"}, {"exclude"}})
          .in_tensor(name);
  }
}

Attributes settle_metadata(const Archive& archive, const SaveOptions& options,
                           std::vector<std::string>& losses) {
  std::vector<Attributes::Entry> entries;
  std::vector<std::string> retyped;
  for (const auto& [key, value] : archive.metadata()) {
    auto typed = key == alignment_key ? as_alignment(value) : storable(value);
    if (key == alignment_key && (!typed || typed->as_uint() == 0))
      fail(ErrorKind::invalid_argument, "{} must be a uint32 above zero, not {}", key,
           to_json(value).substr(0, 80));
    if (!typed) retyped.push_back(key);
    entries.emplace_back(key, typed ? *std::move(typed) : Value(to_json(value)));
  }
  if (!retyped.empty())
    losses.push_back("the types of metadata, which becomes JSON text: " + quote_some(retyped));

  Attributes metadata(std::move(entries));
  if (options.align != 0) {
    const Value* old = metadata.find(alignment_key);
    if (options.align != (old != nullptr ? old->as_uint() : usual_alignment))
      require_known_sizes(archive);
    metadata.set(std::string(alignment_key), static_cast<std::uint32_t>(options.align));
  }
  // An archive that was built in memory, for example by merging splits, is not itself a split.
  for (const auto key : {split_number_key, split_count_key, split_tensors_key}) {
    if (archive.format().empty()) metadata.erase(key);
  }
  describe_new_types(metadata, archive, options);
  return metadata;
}

struct Style {
  std::uint32_t version;
  bool big_endian;
  bool pads_end;
  std::uint64_t alignment;
};

FilePlan plan_file(std::span<const Archive::Entry> entries, const Attributes& metadata,
                   const Style& style, const FillIn& fill_in) {
  FieldWriter header(style.big_endian);
  header.bytes() = magic;
  header.number<std::uint32_t>(style.version);
  header.number<std::uint64_t>(entries.size());
  header.number<std::uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata) {
    header.string(key);
    header.typed_value(value);
  }

  FilePlan plan;
  std::vector<io::Input> inputs;
  std::vector<std::uint64_t> offsets;
  std::uint64_t end = 0;
  for (const auto& [name, tensor] : entries) {
    offsets.push_back(align_up(end, style.alignment));
    end = checked_add(offsets.back(), tensor.nbytes());
    plan.work += tensor.nbytes();
    const Part& data = tensor.parts()[0];
    inputs.push_back(
        {transforms::swap_bytes(data.source, style.big_endian ? item_size(data.dtype) : 1), name});
    header.string(name);
    header.number<std::uint32_t>(static_cast<std::uint32_t>(tensor.shape().size()));
    for (const std::uint64_t length : std::views::reverse(tensor.shape()))
      header.number<std::uint64_t>(length);
    header.number<std::uint32_t>(tensor.ggml_type().value_or(0));
    header.number<std::uint64_t>(offsets.back());
  }

  const std::uint64_t start = align_up(header.bytes().size(), style.alignment);
  for (std::size_t i = 0; i < entries.size(); ++i)
    plan.tensors.push_back({&entries[i], offsets[i] += start});
  end = entries.empty() ? header.bytes().size() : checked_add(start, end);
  const std::uint64_t size = style.pads_end ? align_up(end, style.alignment) : end;
  plan.size = size;
  plan.write = [header = std::move(header.bytes()), inputs = std::move(inputs),
                offsets = std::move(offsets), size,
                fill_in](io::Sink& sink, io::Job& job, FilePlan::Names) {
    const io::Stages stages{.begin =
                                [&](std::size_t i) {
                                  if (inputs[i].source->size() != 0) sink.pad_to(offsets[i]);
                                },
                            .sink = &sink};
    write_with_header(sink, job, header, fill_in, [&] { io::stream(inputs, stages, job); });
    sink.end_at(size);
  };
  return plan;
}

}  // namespace

std::optional<Objection> objection_to(std::string_view /*name*/, const Tensor& tensor) {
  return tensor.ggml_type() ? std::nullopt : std::optional(objection_to_type(tensor));
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  std::vector<std::string> losses;
  Attributes metadata = settle_metadata(archive, file.options, losses);
  const Value* alignment = metadata.find(alignment_key);
  const Conventions usual;
  const auto* kept = payload_as<Conventions>(archive);
  const Conventions& source = kept != nullptr ? *kept : usual;
  const Style style{source.version, is_big_endian(archive, source.big_endian), source.pads_end,
                    alignment != nullptr ? alignment->as_uint() : usual_alignment};
  warn_of_what_ggml_refuses(archive, metadata, style.alignment, file.options.execution);

  const auto runs = split(archive, file.options.max_shard_size);
  if (runs.size() > 0xffff)
    fail(ErrorKind::invalid_argument, "GGUF allows 65535 splits, not {}", runs.size());
  Attributes later;
  if (alignment != nullptr) later.set(std::string(alignment_key), *alignment);
  const auto plan_split = [&](std::size_t i, Attributes own) {
    own.set(std::string(split_number_key), static_cast<std::uint16_t>(i));
    own.set(std::string(split_count_key), static_cast<std::uint16_t>(runs.size()));
    own.set(std::string(split_tensors_key), static_cast<std::int32_t>(archive.size()));
    FilePlan plan = plan_file(runs[i], own, style, i == 0 ? file.fill_in : nullptr);
    plan.name = shard_name(file.name, i + 1, runs.size());
    return plan;
  };
  FilePlan first = runs.size() == 1 ? plan_file(runs[0], metadata, style, file.fill_in)
                                    : plan_split(0, metadata);
  for (std::size_t i = 1; i < runs.size(); ++i) first.sidecars.push_back(plan_split(i, later));
  first.losses = std::move(losses);
  return first;
}

}  // namespace tenfold::formats::gguf
