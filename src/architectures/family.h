/// A family of language models: how its config and its tensors become those of one of llama.cpp's
/// architectures.
#pragma once

#include <tenfold/archive.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "architectures/tokenizer/tokenizer.h"
#include "model/config.h"

namespace tenfold::architectures {

struct Sizes {
  std::uint32_t layers = 0;
  std::uint32_t context = 0;
  std::uint32_t vocabulary = 0;
  std::uint32_t width = 0;
  std::uint32_t hidden = 0;
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;

  /// The rows of the query projection, and those of the key or the value projection.
  std::uint64_t queries() const { return std::uint64_t{heads} * head_size; }
  std::uint64_t keys() const { return std::uint64_t{kv_heads} * head_size; }
};

enum class Presence : std::uint8_t { never, optional, always };

/// What happens to a module's values on the way to GGUF. Each can be undone.
enum class Edit : std::uint8_t {
  none,
  /// In each head, rows that rotate together go side by side. transformers keeps them half a head
  /// apart.
  pair_rows,
  add_one,
  transpose,
  /// The module's name has a `*` for each expert's number, and they become one tensor.
  stack_experts,
};

/// A module with a weight, and perhaps a bias.
struct Module {
  std::string source;
  std::string target;
  /// Of the weight in GGUF, outermost axis first.
  Shape shape;
  Edit edit = Edit::none;
  Presence bias = Presence::never;
};

/// One model as GGUF will have it. A family's `describe` fills it in.
struct Description {
  /// With the text model's settings at the top, and the family's defaults in the gaps.
  Config config;
  std::string architecture;
  Sizes sizes{};

  Attributes keys{};
  /// What the source's names start with, but for the head's; and then the start of a layer's.
  std::string prefix = "model.";
  std::string layer_prefix = "layers.";
  /// The token embedding comes first.
  std::vector<Module> modules{};
  std::vector<Module> layer_modules{};
  /// Whether llama.cpp takes an output layer that is not the embedding.
  Presence head = Presence::optional;
  /// Tensors that are computed from the config.
  std::vector<Archive::Entry> computed{};
  TokenizerRules tokenizer{};
  std::vector<std::string> warnings{};

  /// A whole number in the config, from 1 to 2^31. Throws if there is none.
  std::uint32_t size(std::string_view key) const;
  /// Sets a key under the architecture's name.
  void set(std::string_view key, Value value);
  void add_computed(std::string name, std::vector<float> values);
  /// The layer's module with this name in GGUF.
  Module& layer_module(std::string_view target);
  /// Throws for a setting that GGUF or llama.cpp has no place for.
  [[noreturn]] void refuse(std::string_view key, const Value& value) const;
  /// Refuses the setting if it is there and is none of these.
  void require(std::string_view key, const std::vector<Value>& allowed) const;
};

struct Family {
  /// The config's `model_type`.
  std::string_view model_type;
  std::string_view architecture;
  /// A JSON object of what transformers' config class assumes where the file is silent.
  std::string_view defaults;
  void (*describe)(Description& model);
};

/// What most families share: the sizes, their keys, and a layer of attention and a gated MLP under
/// Llama's names.
void describe_decoder(Description& model);
/// Sets the keys that state `head_size`.
void describe_head_size(Description& model);
/// Replaces the layer's MLP by experts and their router. The names are those of the gate, up and
/// down projections.
void describe_experts(Description& model, const std::string& module, std::uint32_t hidden,
                      const std::array<const char*, 3>& names);
/// Warns if the model attends within a window, in an architecture for which llama.cpp does not.
void warn_of_window(Description& model);

}  // namespace tenfold::architectures
