#include "passes/dequantize.h"

#include <tenfold/open.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/dtype.h"
#include "core/text.h"
#include "io/job.h"
#include "layouts/schemes/table.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/ties.h"
#include "passes/pass.h"
#include "transforms/spared.h"

namespace tenfold {
namespace passes {
namespace {

/// Whether a dense model has no place for it: a marker, or a scale of activations or of the KV
/// cache.
bool serves_only_quantized_inference(std::string_view name) {
  constexpr std::array last_words{"input_scale",       "input_global_scale",
                                  "input_zero_point",  "output_scale",
                                  "output_zero_point", "activation_scale",
                                  "input_scale_ub",    "scale_input",
                                  "qscale_act",        "q_scale",
                                  "k_scale",           "v_scale",
                                  "kv_scale",          "k_zero_point",
                                  "v_zero_point",      "scaled_fp8"};
  return std::ranges::count(last_words, name.substr(name.rfind('.') + 1)) != 0 ||
         name.ends_with("_proj_activation_scale");
}

/// Whether it is a weight whose elements cannot be its values in a quantized model.
bool is_bare_codes(const Archive::Entry& entry) {
  const Tensor& tensor = entry.tensor;
  return (entry.name.ends_with("weight") || entry.name.ends_with("_proj")) && is_dense(tensor) &&
         is_numeric(tensor.dtype()) && tensor.shape().size() >= 2 &&
         tensor.dtype() != DType::bool_ &&
         (!is_floating(tensor.dtype()) || bit_width(tensor.dtype()) <= 8);
}

struct DenseWeight {
  std::string name;
  /// The file of its first stored tensor, for errors.
  std::string file;
  std::optional<Tensor> values{};
  std::vector<std::string> replaces{};
};

std::string file_of(const Tensor& tensor) {
  return tensor.parts().empty() ? "" : tensor.parts()[0].source->name();
}

std::vector<DenseWeight> decode_all(const Archive& archive, const schemes::Recognised& found) {
  // Where a config says that the model is quantized, codes without scales are a fault.
  const bool needs_scales = !found.config.file().empty();
  std::vector<DenseWeight> weights;
  transforms::Names seen;
  for (const auto& entry : archive) {
    auto name = schemes::weight_of(*found.scheme, entry.name);
    if (!name && needs_scales && is_bare_codes(entry)) name = entry.name;
    if (name && seen.insert(*name).second) weights.push_back({*name, file_of(entry.tensor)});
  }
  const schemes::Checkpoint checkpoint{archive, found.config};
  io::Job::wait_for_all(weights.size(), [&](std::size_t i) {
    DenseWeight& dense = weights[i];
    schemes::Weight weight(checkpoint, dense.name);
    try {
      dense.values = found.scheme->decode(weight);
    } catch (const Error& error) {
      // What would be a caller's mistake elsewhere is the checkpoint's fault here.
      const bool is_fault =
          error.kind() == ErrorKind::invalid_argument || error.kind() == ErrorKind::cast;
      throw Error(is_fault ? ErrorKind::invalid_file : error.kind(), error.message())
          .in_tensor(dense.name)
          .in_file(error.file().empty() ? dense.file : error.file());
    }
    dense.replaces = weight.used();
  });
  return weights;
}

/// Each dense weight takes the place of the first of its stored tensors.
void replace_weights(Archive& archive, const std::vector<DenseWeight>& weights) {
  std::map<std::string, const DenseWeight*, std::less<>> owners;
  for (const DenseWeight& weight : weights) {
    for (const std::string& name : weight.replaces) owners.emplace(name, &weight);
    if (archive.contains(weight.name) && !owners.contains(weight.name))
      throw Error(ErrorKind::invalid_file, "the checkpoint has it both dense and quantized")
          .in_tensor(weight.name)
          .in_file(weight.file);
  }
  const std::vector<Archive::Entry> entries(archive.begin(), archive.end());
  Ties ties = recorded_ties(archive);
  archive.remove_if([](const Archive::Entry&) { return true; });
  for (const auto& [name, tensor] : entries) {
    const auto owner = owners.find(name);
    if (owner == owners.end() && !serves_only_quantized_inference(name)) {
      archive.add(name, tensor);
      continue;
    }
    ties.erase(name);
    if (owner != owners.end() && !archive.contains(owner->second->name))
      archive.add(owner->second->name, owner->second->values.value_or(tensor));
  }
  recorded_ties(archive) = std::move(ties);
  if (!archive.payload()) return;
  for (Payload::Check& check : Payload::edit(archive).checks) {
    std::erase_if(check.tensors, [&](const std::string& name) {
      return !owners.contains(name) && serves_only_quantized_inference(name);
    });
    for (std::string& name : check.tensors)
      name = owners.contains(name) ? owners.at(name)->name : name;
  }
}

/// ComfyUI's GGUFs have tensors reshaped to fit ggml's blocks.
void restore_comfy_shapes(Archive& archive) {
  constexpr std::string_view prefix = "comfy.gguf.orig_shape.";
  std::vector<Attributes::Entry> kept;
  for (const auto& [key, value] : archive.metadata()) {
    if (!key.starts_with(prefix)) {
      kept.emplace_back(key, value);
      continue;
    }
    const std::string name = key.substr(prefix.size());
    const Tensor* tensor = archive.find(name);
    if (tensor == nullptr) continue;
    in_file(file_of(*tensor), [&] {
      in_tensor(name, [&] {
        const Shape shape = Config(Value::Map{{key, value}}, "").lengths(key);
        archive.replace(name,
                        (is_quantized(*tensor) ? tensor->dequantize() : *tensor).reshape(shape));
      });
    });
  }
  if (kept.size() != archive.metadata().size()) archive.metadata() = Attributes(std::move(kept));
}

/// Such a weight would come out as its bare codes, which are not its values.
void refuse_remaining_codes(const Archive& archive) {
  const transforms::Names names = transforms::quantized_with_scales(archive);
  if (names.empty()) return;
  throw make_error(ErrorKind::unsupported,
                   "these are quantized weights and their scales, but no config.json beside them "
                   "names their scheme: {}",
                   quote_some(std::vector<std::string>(names.begin(), names.end())))
      .in_file(file_of(archive.at(*names.begin())));
}

}  // namespace

Archive dequantize_weights(Archive archive) {
  restore_comfy_shapes(archive);
  if (const auto found = schemes::recognise(archive)) {
    if (found->scheme == nullptr)
      throw make_error(ErrorKind::unsupported,
                       "the quantization method {} is not one that Tenfold can dequantize",
                       quote(found->name))
          .in_file(found->config.file());
    replace_weights(archive, decode_all(archive, *found));
    archive.metadata().erase(schemes::comfy_key);
  }
  refuse_remaining_codes(archive);
  // The config no longer describes these tensors.
  origin_of(archive) = nullptr;
  return archive;
}

Archive dequantize(Archive archive) {
  return change_each_tensor(
      dequantize_weights(std::move(archive)), [](const Archive::Entry& entry) {
        return is_quantized(entry.tensor) ? entry.tensor.dequantize() : entry.tensor;
      });
}

void require_unquantized(const Archive& archive, std::string_view action) {
  const bool has_blocks = std::ranges::any_of(
      archive, [](const Archive::Entry& entry) { return is_quantized(entry.tensor); });
  if (has_blocks || !transforms::quantized_with_scales(archive).empty() ||
      !quantization_of(archive).empty())
    throw make_error(ErrorKind::invalid_argument, "the model is quantized, so it cannot be {}",
                     action)
        .suggest("; pass {}", {{"dequantize", "true"}});
}

}  // namespace passes

std::string quantization_of(const Archive& archive) {
  // Most models have no such tensors, and their config need not be read.
  if (transforms::quantized_with_scales(archive).empty() &&
      std::ranges::none_of(archive, passes::is_bare_codes))
    return "";
  const auto found = schemes::recognise(archive);
  return found ? found->name : "";
}

}  // namespace tenfold
