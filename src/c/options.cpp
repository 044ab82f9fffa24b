// The C structs of options, as their C++ counterparts.
#include <algorithm>
#include <cstring>

#include "c/handles.h"

namespace tenfold::c {
namespace {

[[noreturn]] void refuse_fields() {
  throw Error(ErrorKind::invalid_argument,
              "the options have no struct_size, or fields that this version does not know");
}

/// An older caller's struct is shorter, and a newer one's must leave what we do not know at zero.
template <class Struct>
Struct known_fields(const Struct* given) {
  Struct known{};
  if (given == nullptr) return known;
  const std::span bytes(reinterpret_cast<const char*>(given), given->struct_size);
  const std::size_t shared = std::min(bytes.size(), sizeof(known));
  std::memcpy(&known, given, shared);
  if (shared < sizeof(std::size_t) || std::ranges::any_of(bytes.subspan(shared), std::identity()))
    refuse_fields();
  return known;
}

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

template <class Parse>
auto parse_each(const char* const* list, Parse parse) {
  std::vector<decltype(parse(""))> parsed;
  for (; list != nullptr && *list != nullptr; ++list) parsed.push_back(parse(*list));
  return parsed;
}

std::vector<std::string> texts_in(const char* const* list) {
  return parse_each(list, [](const char* text) { return std::string(text); });
}

Limits to_limits(const tenfold_limits* given) {
  const tenfold_limits known = known_fields(given);
  Limits limits{.formats = texts_in(known.formats)};
  if (known.max_rank != 0) limits.max_rank = known.max_rank;
  if (known.max_nesting != 0) limits.max_nesting = known.max_nesting;
  if (known.max_tensors != 0) limits.max_tensors = known.max_tensors;
  if (known.max_header_bytes != 0) limits.max_header_bytes = known.max_header_bytes;
  return limits;
}

SaveOptions for_saving(const tenfold_save_options& known) {
  if (known.reserved != 0) refuse_fields();
  SaveOptions options{
      .format = or_empty(known.format),
      .dtype = known.dtype != nullptr ? std::optional(parse_dtype(known.dtype)) : std::nullopt,
      .cast = to_casting(known.cast),
      .dequantize = known.dequantize != 0,
      .densify = known.densify != 0,
      .quantize = or_empty(known.quantize),
      .base = or_empty(known.base),
      .append = known.append != 0,
      .align = known.align,
      .compress = or_empty(known.compress),
      .checksum = known.checksum != 0,
      .max_shard_size = known.max_shard_size,
      .strict = known.strict != 0,
      .durable = known.durable != 0,
      .force = known.keep_existing == 0,
      .execution = to_execution(known.execution),
      .replace_read_only = known.replace_read_only != 0};
  if (known.external_data != 0) options.external_data = known.external_data > 0;
  if (known.threads != 0) options.execution.threads = known.threads;
  return options;
}

}  // namespace

Casting to_casting(tenfold_casting casting) {
  if (casting == TENFOLD_CAST_ROUND) return Casting::round;
  if (casting == TENFOLD_CAST_EXACT) return Casting::exact;
  if (casting == TENFOLD_CAST_SATURATE) return Casting::saturate;
  throw Error(ErrorKind::invalid_argument, "the casting is not one of the three");
}

Execution to_execution(const tenfold_execution* given) {
  const tenfold_execution known = known_fields(given);
  Execution execution{.threads = static_cast<unsigned>(std::min<std::uint64_t>(known.threads, ~0U)),
                      .wording = as_field};
  if (known.progress != nullptr) {
    execution.progress = [known](std::uint64_t done, std::uint64_t total) {
      known.progress(known.context, done, total);
    };
  }
  if (known.cancelled != nullptr)
    execution.cancelled = [known] { return known.cancelled(known.context) != 0; };
  if (known.warn != nullptr) {
    execution.warn = [known](std::string_view message) {
      known.warn(known.context, std::string(message).c_str());
    };
  }
  return execution;
}

OpenOptions to_open_options(const tenfold_open_options* given) {
  const tenfold_open_options known = known_fields(given);
  return {.include = texts_in(known.include),
          .exclude = texts_in(known.exclude),
          .strict = known.strict != 0,
          .limits = to_limits(known.limits),
          .execution = to_execution(known.execution),
          .dequantize = known.dequantize != 0,
          .select = or_empty(known.select)};
}

ConvertOptions to_convert_options(const tenfold_save_options* given) {
  const tenfold_save_options known = known_fields(given);
  ConvertOptions options{.include = texts_in(known.include),
                         .exclude = texts_in(known.exclude),
                         .rename = parse_each(known.rename, parse_rename),
                         .meta = parse_each(known.meta, parse_metadata_edit),
                         .save = for_saving(known),
                         .limits = to_limits(known.limits),
                         .force = known.keep_existing == 0,
                         .tensor_type = parse_each(known.tensor_type, parse_tensor_type),
                         .config_from = or_empty(known.config_from),
                         .tensors_only = known.tensors_only != 0,
                         .imatrix = or_empty(known.imatrix),
                         .select = or_empty(known.select)};
  for (const tenfold_lora& lora : array_at(known.lora, known.lora_count))
    options.lora.push_back({required(lora.path), lora.strength});
  return options;
}

SaveOptions to_save_options(const tenfold_save_options* given) {
  const ConvertOptions all = to_convert_options(given);
  if (!all.select.empty() || !all.config_from.empty() || !all.imatrix.empty() ||
      !all.lora.empty() || !all.include.empty() || !all.exclude.empty() || !all.rename.empty() ||
      !all.meta.empty() || !all.tensor_type.empty()) {
    throw Error(ErrorKind::invalid_argument,
                "the options from select to tensor_type are for tenfold_convert and tenfold_blend");
  }
  return all.save;
}

}  // namespace tenfold::c
