#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "codecs/json.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "formats/safetensors/safetensors.h"
#include "formats/safetensors/spec.h"
#include "model/layout.h"

namespace tenfold::formats::safetensors {
namespace {

/// The safetensors library refuses a longer header.
constexpr std::uint64_t longest_header = 100'000'000;

std::optional<std::string_view> type_name(const Part& part) {
  if (part.opaque && part.opaque->format == format_id && is_utf8(part.opaque->name))
    return part.opaque->name;
  const auto* type = std::ranges::find(type_names, part.dtype, &TypeName::dtype);
  return type == type_names.end() ? std::nullopt : std::optional(type->name);
}

std::string metadata_json(const Attributes& metadata, std::vector<std::string>& losses) {
  std::vector<std::string> fields;
  for (const auto& [key, text] : metadata_as_text(metadata, losses))
    fields.push_back(codecs::json_string(key) + ':' + codecs::json_string(text));
  if (is_only_bookkeeping(metadata)) fields.emplace_back(R"("format":"pt")");
  return fields.empty() ? "" : fmt::format("\"{}\":{{{}}},", metadata_key, fmt::join(fields, ","));
}

}  // namespace

std::optional<Objection> objection_to(std::string_view name, const Tensor& tensor) {
  if (!is_dense(tensor) || !type_name(tensor.parts()[0])) return objection_to_type(tensor);
  if (bits_in_last_byte(tensor.dtype(), tensor.size()) != 0) {
    return Objection{
        fmt::format("{} elements that do not fill whole bytes", to_string(tensor.dtype())),
        Remedy{"dtype", "float16"}};
  }
  if (name == metadata_key) return Objection{"a tensor under its reserved name"};
  if (!is_utf8(name)) return Objection{"names that are not UTF-8"};
  return std::nullopt;
}

FilePlan plan(const Archive& archive, const OutputFile& file) {
  const SaveOptions& options = file.options;
  const std::span entries(archive.begin(), archive.end());
  // The format allows no padding between tensors, so wider types go first to keep each one aligned.
  std::vector<std::size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  const auto width = [&](std::size_t i) { return bit_width(entries[i].tensor.dtype()); };
  if (!std::ranges::is_sorted(order, std::greater(), width))
    std::ranges::stable_sort(order, std::greater(), width);

  FilePlan plan;
  std::vector<std::uint64_t> begins(entries.size());
  std::vector<io::Input> inputs;
  inputs.reserve(entries.size());
  for (const std::size_t i : order) {
    begins[i] = std::exchange(plan.work, checked_add(plan.work, entries[i].tensor.nbytes()));
    inputs.push_back({entries[i].tensor.parts()[0].source, entries[i].name});
  }

  std::string json = '{' + metadata_json(archive.metadata(), plan.losses);
  json.reserve(json.size() + 128 * entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto& [name, tensor] = entries[i];
    const std::string_view type = type_name(tensor.parts()[0]).value_or("");
    fmt::format_to(std::back_inserter(json),
                   FMT_COMPILE(R"({}:{{"dtype":{},"shape":[{}],"data_offsets":[{},{}]}},)"),
                   codecs::json_string(name), codecs::json_string(type),
                   fmt::join(tensor.shape(), ","), begins[i], begins[i] + tensor.nbytes());
  }
  if (json.ends_with(',')) json.pop_back();
  json += '}';

  const std::uint64_t alignment = std::max(options.align, length_size);
  const std::uint64_t data_start = align_up(length_size + json.size(), alignment);
  if (data_start - length_size > longest_header) {
    throw make_error(ErrorKind::loss, "the header would have {}, and safetensors allows 100 MB",
                     format_size(data_start))
        .suggest("; pass {} or write .zt", {{"max_shard_size"}});
  }
  if (options.align != 0 &&
      std::ranges::any_of(begins, [&](auto begin) { return begin % options.align != 0; })) {
    plan.losses.push_back(
        fmt::format("gaps between tensors, so not all of them are aligned to {}", options.align));
  }
  std::string header;
  put<std::uint64_t>(header, data_start - length_size);
  header += json;
  header.resize(data_start, ' ');

  plan.size = checked_add(data_start, plan.work);
  for (std::size_t i = 0; i < entries.size(); ++i)
    plan.tensors.push_back({&entries[i], data_start + begins[i]});
  plan.write = [header = std::move(header), inputs = std::move(inputs), fill_in = file.fill_in](
                   io::Sink& sink, io::Job& job, FilePlan::Names) {
    write_with_header(sink, job, header, fill_in, [&] { sink.write(inputs, job); });
  };
  return plan;
}

}  // namespace tenfold::formats::safetensors
