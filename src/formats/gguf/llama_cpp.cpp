#include "formats/gguf/llama_cpp.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "core/fail.h"
#include "core/text.h"
#include "formats/gguf/fields.h"
#include "formats/gguf/gguf.h"
#include "formats/gguf/spec.h"
#include "layouts/ggml.h"

namespace tenfold::formats::gguf {
namespace {

/// The values of `general.file_type` for the types that a conversion can produce.
enum class FileType : std::uint8_t {
  all_f32 = 0,
  mostly_f16 = 1,
  mostly_q4_0 = 2,
  mostly_q4_1 = 3,
  mostly_q8_0 = 7,
  mostly_q5_0 = 8,
  mostly_q5_1 = 9,
  mostly_q2_k = 10,
  mostly_q3_k_s = 11,
  mostly_q4_k_s = 14,
  mostly_q5_k_s = 16,
  mostly_q6_k = 18,
  mostly_bf16 = 32,
};

constexpr std::uint32_t ggml_id(BlockId block) { return static_cast<std::uint32_t>(block); }

consteval std::uint32_t ggml_id(DType dtype) {
  return std::ranges::find(plain_types, dtype, &PlainType::dtype)->id;
}

/// The file type for the ggml type that holds the most elements. Returns nullopt if the archive is
/// empty, or if `FileType` has no value for that type.
std::optional<std::uint32_t> file_type_of(const Archive& archive) {
  const std::map<std::uint32_t, FileType> file_types{
      {ggml_id(DType::float32), FileType::all_f32},
      {ggml_id(DType::float16), FileType::mostly_f16},
      {ggml_id(DType::bfloat16), FileType::mostly_bf16},
      {ggml_id(BlockId::q4_0), FileType::mostly_q4_0},
      {ggml_id(BlockId::q4_1), FileType::mostly_q4_1},
      {ggml_id(BlockId::q5_0), FileType::mostly_q5_0},
      {ggml_id(BlockId::q5_1), FileType::mostly_q5_1},
      {ggml_id(BlockId::q8_0), FileType::mostly_q8_0},
      {ggml_id(BlockId::q2_k), FileType::mostly_q2_k},
      {ggml_id(BlockId::q3_k), FileType::mostly_q3_k_s},
      {ggml_id(BlockId::q4_k), FileType::mostly_q4_k_s},
      {ggml_id(BlockId::q5_k), FileType::mostly_q5_k_s},
      {ggml_id(BlockId::q6_k), FileType::mostly_q6_k},
  };
  std::map<std::uint32_t, std::uint64_t> elements;
  for (const auto& [name, tensor] : archive)
    elements[tensor.ggml_type().value_or(0)] += tensor.size();
  if (elements.empty()) return std::nullopt;
  const auto found = file_types.find(
      std::ranges::max_element(elements, {}, [](auto each) { return each.second; })->first);
  if (found == file_types.end()) return std::nullopt;
  return static_cast<std::uint32_t>(found->second);
}

}  // namespace

void describe_new_types(Attributes& metadata, const Archive& archive, const SaveOptions& options) {
  const bool retypes = options.dtype || options.dequantize || !options.quantize.empty();
  if (const auto type = file_type_of(archive);
      type && retypes && metadata.find("general.file_type") != nullptr)
    metadata.set("general.file_type", *type);
  if (!options.quantize.empty()) metadata.set("general.quantization_version", std::uint32_t{2});
}

void describe_types(Archive& archive) {
  if (const auto type = file_type_of(archive)) archive.metadata().set("general.file_type", *type);
  archive.metadata().set("general.quantization_version", std::uint32_t{2});
}

void warn_of_what_ggml_refuses(const Archive& archive, const Attributes& metadata,
                               std::uint64_t alignment, const Execution& execution) {
  std::map<std::string_view, std::vector<std::string>> refused;
  for (const auto& [name, tensor] : archive) {
    if (name.size() > 63) refused["names over 63 bytes"].push_back(name);
    if (name.find('\0') != std::string::npos) refused["names with a NUL"].push_back(name);
    if (tensor.shape().size() > 4) refused["more than four axes"].push_back(name);
  }
  for (const auto& [key, value] : metadata) {
    if (key.empty() || value.dtype() == array_type)
      refused["empty keys and nested arrays"].push_back(key);
  }
  if (!std::has_single_bit(alignment))
    refused["an alignment that is no power of two"].emplace_back(alignment_key);
  for (const auto& [what, names] : refused)
    warn(execution, fmt::format("ggml will not open this file, since it refuses {}: {}", what,
                                quote_some(names)));
}

/// llama.cpp takes other types only for the weights of matrix products and for embeddings. The rest
/// are the vectors, and matrices that are known by their names. An expert router stays float32 too,
/// since a small error there picks another expert.
bool needs_float32(const Attributes& metadata, const Archive::Entry& entry) {
  constexpr std::array words{"_norm.",          "token_types.",   "position_embd.", "conv1d.",
                             "shortconv.conv.", "time_mix_first", "time_mix_lerp",  "ffn_gate_inp"};
  const std::string_view name = entry.name;
  const auto is_in_name = [&](std::string_view word) {
    return name.find(word) != std::string_view::npos;
  };
  const bool is_special = entry.tensor.shape().size() <= 1 || name.ends_with(".bias") ||
                          (name.starts_with("blk.") && !name.ends_with(".weight")) ||
                          std::ranges::any_of(words, is_in_name);
  return is_special && metadata.find("general.architecture") != nullptr;
}

}  // namespace tenfold::formats::gguf
