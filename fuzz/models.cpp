// A config must read back as it is written. It then describes a small weight in each scheme's
// layout, so that its settings reach the code that dequantizes, and a model family.
#include "models.h"

#include <tenfold/tenfold.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "architectures/expected.h"
#include "architectures/mapping.h"
#include "architectures/table.h"
#include "codecs/python_json.h"
#include "core/shape.h"
#include "core/text.h"
#include "model/config.h"
#include "passes/lora/merge.h"

namespace tenfold {
namespace {

/// Each of its files has the same bytes.
class Folder final : public stores::Store {
 public:
  Folder(std::vector<std::string> names, Buffer bytes)
      : names_(std::move(names)), bytes_(std::move(bytes)) {}

  std::vector<std::string> list(bool /*recursive*/) const override { return names_; }

 private:
  SourcePtr do_open(const std::string& /*name*/) const override { return make_source(bytes_); }
  bool do_holds(const std::string& name) const override {
    return std::ranges::count(names_, name) != 0;
  }
  stores::StorePtr folder_of(const std::string& /*name*/,
                             const ByteSource& /*file*/) const override {
    return std::make_shared<Folder>(names_, bytes_);
  }

  std::vector<std::string> names_;
  Buffer bytes_;
};

Archive zeros(std::initializer_list<std::tuple<std::string, DType, Shape>> tensors) {
  Archive archive;
  for (const auto& [name, dtype, shape] : tensors) {
    const Buffer bytes(std::vector<std::uint8_t>(element_count(shape) * bit_width(dtype) / 8));
    archive.add("layer." + name, Tensor(shape, Part{.dtype = dtype, .source = make_source(bytes)}));
  }
  return archive;
}

/// A weight of 32 by 64 for GPTQ, AWQ, FP8, compressed-tensors, MLX, ModelOpt and gpt-oss.
const std::vector<Archive>& checkpoints() {
  using enum DType;
  static const std::vector<Archive> all{
      zeros({{"qweight", int32, {8, 32}}, {"qzeros", int32, {2, 4}}, {"scales", float16, {2, 32}}}),
      zeros({{"qweight", int32, {64, 4}}, {"qzeros", int32, {2, 4}}, {"scales", float16, {2, 32}}}),
      zeros({{"weight", float8_e4m3fn, {32, 64}}, {"weight_scale_inv", float32, {1, 1}}}),
      zeros({{"weight", float8_e4m3fn, {32, 64}}, {"weight_scale", float32, {1, 2}}}),
      zeros({{"weight_packed", int32, {32, 8}}, {"weight_scale", float16, {32, 2}}}),
      zeros({{"weight", uint32, {32, 8}},
             {"scales", float16, {32, 2}},
             {"biases", float16, {32, 2}}}),
      zeros({{"weight", uint8, {32, 32}},
             {"weight_scale", float8_e4m3fn, {32, 4}},
             {"weight_scale_2", float32, {}}}),
      zeros({{"up_blocks", uint8, {1, 32, 2, 16}}, {"up_scales", uint8, {1, 32, 2}}})};
  return all;
}

}  // namespace

void fuzz_config(const Buffer& text) {
  const auto folder = std::make_shared<Folder>(std::vector<std::string>{"config.json"}, text);
  const Config config = Config::read(*folder, "config.json").value_or(Config());
  const std::string written = codecs::to_python_json(config.value());
  if (codecs::to_python_json(codecs::parse_python_json(written)) != written) std::abort();

  for (Archive archive : checkpoints()) {
    origin_of(archive) = std::make_shared<Origin>(Origin{folder});
    try {
      load(open(archive, {.dequantize = true}));
    } catch (const Error&) {
      continue;  // The config is not for these tensors.
    }
  }
  architectures::require_whole_shapes(checkpoints()[0], config);
  architectures::tensors_to_gguf(checkpoints()[0], architectures::describe(config), {});
}

void fuzz_adapter(const stores::Store& folder) {
  static const Config config(codecs::parse_python_json(R"({"model_type": "llama", "vocab_size": 96,
      "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2})"),
                             "");
  static const Archive base = [] {
    Archive weights;
    const auto expected = architectures::expected_by_config(config, checkpoints()[0])
                              .value_or(architectures::ExpectedWeights());
    for (const auto& [name, weight] : expected.weights) {
      if (weight.is_needed)
        weights.add(name, Tensor::from_vector(std::vector<float>(element_count(weight.shape), 1),
                                              weight.shape));
    }
    return weights;
  }();
  const Archive file =
      open(folder.open("adapter_model.safetensors"), {.limits = {.formats = {"safetensors"}}});
  const std::vector adapters{
      passes::lora::read_adapter(file, Config::read(folder, "adapter_config.json"), "", 1)};
  std::vector<passes::lora::Model> models{{"", base, config}};
  passes::lora::merge(models, adapters, {});
  load(models[0].weights);
}

void fuzz_tokenizer(const Buffer& bytes) {
  const Folder folder(
      as_text(bytes.bytes()).starts_with('{')
          ? std::vector<std::string>{"tokenizer.json", "tokenizer_config.json", "config.json"}
          : std::vector<std::string>{"tokenizer.model"},
      bytes);
  Attributes keys;
  architectures::describe_tokenizer(folder, {}, 512, keys, {});
}

}  // namespace tenfold
