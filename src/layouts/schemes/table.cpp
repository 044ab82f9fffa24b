#include "layouts/schemes/table.h"

#include <algorithm>

#include "codecs/python_json.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/lasting.h"
#include "core/text.h"

namespace tenfold::schemes {
namespace {

std::span<const Scheme> all_schemes() {
  const std::vector<Scheme::Ending> packed_words{
      {"qweight", "weight"}, {"qzeros", "weight"}, {".scales", ".weight"}};
  static const auto& table = lasting(std::array{
      Scheme{"GPTQ", {"gptq", "auto_round:auto_gptq"}, packed_words, decode_gptq},
      Scheme{"AWQ", {"awq", "auto_round:auto_awq"}, packed_words, decode_awq},
      Scheme{"compressed-tensors",
             {"compressed-tensors"},
             {{"weight_packed", "weight"},
              {"weight_scale", "weight"},
              {"_proj_packed", "_proj"},
              {"_proj_scale", "_proj"}},
             decode_compressed_tensors},
      Scheme{"FP8",
             {"fp8", "fbgemm_fp8"},
             {{"_scale_inv", ""},
              {"weight_scale", "weight"},
              {"qscale_weight", "weight"},
              {"_proj_scale", "_proj"}},
             decode_fp8},
      Scheme{"MXFP4", {"mxfp4"}, {{"_blocks", ""}, {"_scales", ""}}, decode_gpt_oss},
      Scheme{"ModelOpt",
             {"modelopt"},
             {{"weight_scale", "weight"}, {"weight_scale_2", "weight"}},
             decode_modelopt},
      Scheme{"bitsandbytes",
             {"bitsandbytes", "bitsandbytes_4bit", "bitsandbytes_8bit"},
             {{".quant_map", ""}, {".absmax", ""}, {"weight.SCB", "weight"}, {"SCB", "weight"}},
             decode_bitsandbytes},
      Scheme{"MLX", {"mlx"}, {{".scales", ".weight"}, {".biases", ".weight"}}, decode_mlx},
      Scheme{"ComfyUI",
             {"comfy"},
             {{"scale_weight", "weight"}, {"weight_scale", "weight"}, {"comfy_quant", "weight"}},
             decode_comfy},
  });
  return table;
}

Recognised by_method(const std::string& method, Config config) {
  for (const Scheme& scheme : all_schemes()) {
    if (std::ranges::count(scheme.methods, lowercase(method)) != 0)
      return {std::string(scheme.name), &scheme, std::move(config)};
  }
  return {method, nullptr, std::move(config)};
}

const Archive::Entry* ending_with(const Archive& archive, std::string_view ending) {
  const auto found = std::ranges::find_if(
      archive, [&](const auto& entry) { return entry.name.ends_with(ending); });
  return found != archive.end() ? &*found : nullptr;
}

std::optional<Recognised> by_comfy_marker(const Archive& archive) {
  if (const Value* text = archive.metadata().find(comfy_key);
      text != nullptr && text->kind() == Value::Kind::string) {
    Value object = codecs::parse_python_json(text->as_string());
    if (object.kind() != Value::Kind::map)
      reject("the metadata {} is not a JSON object", comfy_key);
    return by_method("comfy", {std::move(object), ""});
  }
  if (const auto* marker = ending_with(archive, "scaled_fp8")) {
    const bool is_e5m2 = marker->tensor.dtype() == DType::float8_e5m2;
    return by_method("comfy", Config().with("format", is_e5m2 ? "float8_e5m2" : "float8_e4m3fn"));
  }
  if (ending_with(archive, "comfy_quant") != nullptr) return by_method("comfy", {});
  return std::nullopt;
}

std::string method_in(const Config& settings, std::string_view otherwise) {
  std::string method = settings.text("quant_method", otherwise);
  if (method.ends_with("auto-round")) return settings.text("packing_format", method);
  if (!method.empty()) return method;
  if (settings.find("load_in_8bit") != nullptr || settings.find("load_in_4bit") != nullptr)
    return "bitsandbytes";
  if (settings.find("quant_algo") != nullptr) return "modelopt";
  return settings.find("bits") != nullptr && settings.find("group_size") != nullptr
             ? "mlx"
             : "an unnamed method";
}

std::optional<Recognised> by_config(const stores::Store& folder) {
  const Config config = Config::read(folder, "config.json").value_or(Config());
  for (const Config& holder : {config, config.section("text_config")}) {
    for (const char* key : {"quantization_config", "compression_config", "quantization"}) {
      const Value* value = holder.find(key);
      if (value == nullptr || value->kind() != Value::Kind::map || value->as_map().empty())
        continue;
      return by_method(method_in(holder.section(key), ""), holder.section(key));
    }
  }
  if (const auto file = Config::read(folder, side_files[0]))
    return by_method("modelopt", file->section("quantization"));
  if (const auto file = Config::read(folder, side_files[1]))
    return by_method(method_in(*file, "gptq"), *file);
  if (const auto file = Config::read(folder, side_files[2]))
    return by_method(method_in(*file, "awq"), *file);
  return std::nullopt;
}

std::optional<Recognised> by_names(const Archive& archive) {
  if (ending_with(archive, ".quant_map") != nullptr || ending_with(archive, "SCB") != nullptr)
    return by_method("bitsandbytes", {});
  Recognised fp8 = by_method("fp8", {});
  const auto scales_fp8 = [&](const Archive::Entry& entry) {
    const auto name = weight_of(*fp8.scheme, entry.name);
    const Tensor* codes = name ? archive.find(*name) : nullptr;
    return codes != nullptr && is_floating(codes->dtype()) && bit_width(codes->dtype()) == 8;
  };
  if (std::ranges::any_of(archive, scales_fp8)) return fp8;
  return std::nullopt;
}

}  // namespace

std::optional<Recognised> recognise(const Archive& archive) {
  if (auto found = by_comfy_marker(archive)) return found;
  if (auto found = origin_of(archive) ? by_config(*origin_of(archive)->folder) : std::nullopt)
    return found;
  return by_names(archive);
}

std::optional<std::string> weight_of(const Scheme& scheme, std::string_view name) {
  for (const auto& [ending, dense] : scheme.endings) {
    if (name.ends_with(ending))
      return std::string(name.substr(0, name.size() - ending.size())).append(dense);
  }
  return std::nullopt;
}

}  // namespace tenfold::schemes
