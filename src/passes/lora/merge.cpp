// The goal is a model that computes what the base with its adapters does. So a tied head is first
// given a name of its own, and then each side gets only what the adapter does to it. If the two are
// still the same tensor at the end, they stay tied.
#include "passes/lora/merge.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/read.h"
#include "io/repeated.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/payload.h"
#include "passes/dequantize.h"
#include "passes/head.h"
#include "passes/lora/updates.h"
#include "passes/ties.h"
#include "transforms/cast.h"
#include "transforms/concatenate.h"

namespace tenfold::passes::lora {
namespace {

/// A model's position, and the name of one of its weights.
using Place = std::pair<std::size_t, std::string>;

bool have_same_values(const Tensor& a, const Tensor& b) {
  return a.is_tied_to(b) ||
         (is_dense(a) && is_dense(b) && a.dtype() == b.dtype() && a.shape() == b.shape() &&
          io::same_bytes({a.parts()[0].source}, {b.parts()[0].source}));
}

/// As in "layers.#.q_proj.weight".
std::string without_numbers(const std::string& name) {
  std::string pattern;
  for (const char each : name) {
    const bool is_digit = std::isdigit(static_cast<unsigned char>(each)) != 0;
    if (!is_digit || !(pattern.ends_with('.') || pattern.ends_with('#'))) {
      pattern += each;
    } else if (pattern.ends_with('.')) {
      pattern += '#';
    }
  }
  return pattern;
}

bool is_bias_of_tokens(std::string_view name) {
  return name.ends_with("lm_head.bias") || name.ends_with("predictions.bias") ||
         name.ends_with("vocab_projector.bias") || name == "final_logits_bias";
}

/// Cuts a bias to so many tokens, or pads it with zeros, as transformers does.
Tensor with_token_count(const Tensor& bias, std::uint64_t count) {
  Shape shape = bias.shape();
  shape.back() = count;
  const SourcePtr& old = dense_part(bias, "resize").source;
  const std::uint64_t size = count * item_size(bias.dtype());
  return {shape, Part{.dtype = bias.dtype(),
                      .source = io::subrange(transforms::concatenate({old, io::repeated({}, size)}),
                                             0, size)}};
}

/// The first part of the name that is a number, which is usually the layer's; 0 if there is none.
std::uint64_t layer_of(const std::string& name) {
  std::uint64_t number = 0;
  const std::size_t start = std::min(without_numbers(name).find('#'), name.size());
  std::from_chars(name.data() + start, name.data() + name.size(), number);
  return number;
}

class Merger {
 public:
  /// `model_class` is the one that the adapters were trained in, or empty. It may have a head that
  /// the class in the model's config lacks.
  Merger(std::span<Model> models, const std::string& model_class, const SaveOptions& options)
      : models_(models), options_(options) {
    for (Model& model : models) {
      model.weights = restore_ties(std::move(model.weights));
      Head& head =
          heads_.emplace_back(find_vocabulary(model.weights, model.config).value_or(Vocabulary()));
      if (head.names.head.empty() && !model_class.empty() && !model.config.empty())
        head.names = find_vocabulary(model.weights,
                                     model.config.with("architectures", Value::Array{model_class}))
                         .value_or(Vocabulary());
      head.is_implied = !head.names.head.empty() && !model.weights.contains(head.names.head);
      if (head.is_implied)
        model.weights.add(head.names.head, model.weights.at(head.names.embedding));
    }
  }

  void run(std::span<const Adapter> adapters) {
    const Targets targets(models_);
    // Every delta was learnt on top of the replacements, which may have more rows.
    std::vector<std::vector<std::string>> unused(adapters.size());
    for (std::size_t i = 0; i < adapters.size(); ++i)
      in_file(adapters[i].label, [&] { unused[i] = collect_replacements(adapters[i], targets); });
    replace_weights();
    for (std::size_t i = 0; i < adapters.size(); ++i)
      in_file(adapters[i].label, [&] { add_deltas(adapters[i], targets, std::move(unused[i])); });
    for (std::size_t i = 0; i < models_.size(); ++i) settle_head(i);
    for (const Adapter& adapter : adapters) Payload::check_too(models_[0].weights, adapter.file);
  }

 private:
  struct Head {
    Vocabulary names;
    /// Whether it is in the weights only because this added it.
    bool is_implied = false;
  };

  const Tensor& weight_at(const Place& place) const {
    return models_[place.first].weights.at(place.second);
  }

  /// The weight keeps its type, unless a later pass asks for another.
  void set_weight(const Place& place, const Tensor& values) {
    const DType own = weight_at(place).dtype();
    const bool widens = options_.dequantize || options_.dtype;
    if (bit_width(own) < 16 && !widens)
      throw make_error(ErrorKind::invalid_argument,
                       "the model's {} is {}, in which most of the adapter would round away",
                       quote(place.second), to_string(own))
          .suggest("; pass {}", {{"dtype", "bf16"}});
    models_[place.first].weights.replace(
        place.second, transforms::round_provisionally(
                          values, bit_width(own) < 16 ? DType::float32 : own, options_.cast));
    changed_.insert(place);
  }

  /// Returns the keys that match nothing.
  std::vector<std::string> collect_replacements(const Adapter& adapter, const Targets& targets) {
    std::vector<std::string> unused;
    std::vector<std::string> unscaled;
    for (const Replacement& replacement : adapter.replacements) {
      const auto target = targets.find(replacement.name);
      if (!target || target->parts != 1) {
        unused.push_back(replacement.key);
        continue;
      }
      const Place place{target->model, target->name};
      in_tensor(replacement.key, [&] { check_fit(replacement.tensor, place); });
      const auto [old, is_new] = replacements_.emplace(place, &replacement);
      if (!is_new && !have_same_values(old->second->tensor, replacement.tensor))
        fail(ErrorKind::invalid_argument,
             "it and another adapter each replace {} by values of their own", quote(target->name));
      // PEFT saves the frozen matrix of an adapted embedding too, which is the base's as it was
      // then.
      const Tensor& weight = weight_at(place);
      const bool is_frozen = replacement.key.find(".base_layer.weight") != std::string::npos &&
                             weight.shape() == replacement.tensor.shape();
      if ((is_frozen || adapter.strength != 1) && is_dense(weight) &&
          !have_same_values(weight, replacement.tensor.astype(weight.dtype(), Casting::saturate)))
        unscaled.push_back(replacement.key);
    }
    if (!unscaled.empty())
      warn(options_.execution,
           "these differ from the model's weights and replace them whole, whatever the strength: " +
               quote_some(unscaled));
    return unused;
  }

  /// Only the vocabulary may change its size, since the config can be made true to that.
  void check_fit(const Tensor& tensor, const Place& place) const {
    const Tensor& weight = weight_at(place);
    const Vocabulary& names = heads_[place.first].names;
    const bool has_token_rows = place.second == names.embedding || place.second == names.head ||
                                is_bias_of_tokens(place.second);
    Shape shape = weight.shape();
    if (has_token_rows && !shape.empty() && !tensor.shape().empty()) shape[0] = tensor.shape()[0];
    if (tensor.shape() != shape || !is_dense(tensor) ||
        is_floating(tensor.dtype()) != is_floating(weight.dtype()))
      fail(ErrorKind::invalid_argument,
           "it is {} {}, but the model's {} is {} {}; was the adapter trained on another model?",
           to_string(tensor.dtype()), to_string(tensor.shape()), quote(place.second),
           to_string(weight.dtype()), to_string(weight.shape()));
  }

  bool is_head_tied(std::size_t model) const {
    const auto& [embedding, head] = heads_[model].names;
    if (head.empty()) return false;
    const Tensor& a = weight_at({model, embedding});
    const Tensor& b = weight_at({model, head});
    return a.is_tied_to(b) ||
           (models_[model].config.flag("tie_word_embeddings", false) && have_same_values(a, b));
  }

  /// PEFT loads a replacement into the model's own matrix, and so into both sides of a tie, unless
  /// the module was given a copy.
  void share_replacements(std::size_t model) {
    const Place embedding{model, heads_[model].names.embedding};
    const Place head{model, heads_[model].names.head};
    if ((!replacements_.contains(embedding) && !replacements_.contains(head)) ||
        !is_head_tied(model))
      return;
    for (const auto& [side, other] : {std::pair(embedding, head), std::pair(head, embedding)}) {
      const auto given = replacements_.find(side);
      if (given == replacements_.end()) continue;
      const auto theirs = replacements_.find(other);
      if (theirs == replacements_.end()
              ? !given->second->is_own_copy
              : have_same_values(given->second->tensor, theirs->second->tensor))
        replacements_[other] = given->second;
    }
  }

  void replace_weights() {
    for (std::size_t i = 0; i < models_.size(); ++i) share_replacements(i);
    for (const auto& [place, replacement] : replacements_) {
      const Tensor& weight = weight_at(place);
      Model& model = models_[place.first];
      if (place.second == heads_[place.first].names.embedding &&
          replacement->tensor.shape() != weight.shape() && !model.config.empty())
        model.config = with_vocabulary_size(model.config, replacement->tensor.shape()[0]);
      if (is_floating(weight.dtype())) {
        set_weight(place, replacement->tensor);
      } else {
        model.weights.replace(place.second, replacement->tensor);
      }
    }
    for (std::size_t i = 0; i < models_.size(); ++i) {
      const std::string& embedding = heads_[i].names.embedding;
      if (!replacements_.contains({i, embedding})) continue;
      const std::uint64_t tokens = weight_at({i, embedding}).shape()[0];
      for (const auto& [name, bias] : Archive(models_[i].weights)) {
        if (is_bias_of_tokens(name) && !bias.shape().empty() && bias.shape().back() != tokens)
          models_[i].weights.replace(name, with_token_count(bias, tokens));
      }
    }
  }

  void add_deltas(const Adapter& adapter, const Targets& targets, std::vector<std::string> unused) {
    std::map<Place, std::vector<Update>> by_weight;
    std::map<Target, const Layer*> owners;
    for (const Layer& layer : adapter.layers) {
      std::vector<Update> updates = updates_of(layer, adapter, models_, targets);
      if (updates.empty()) unused.insert(unused.end(), layer.keys.begin(), layer.keys.end());
      for (Update& update : updates) {
        if (const Layer* owner = owners.emplace(update.target, &layer).first->second;
            owner != &layer)
          fail(ErrorKind::invalid_argument, "both {} and {} match the model's {}",
               quote(owner->keys[0]), quote(layer.keys[0]), quote(update.target.name));
        by_weight[{update.target.model, update.target.name}].push_back(std::move(update));
      }
    }
    if (!unused.empty()) refuse_unused(unused, adapter);
    for (const auto& [place, updates] : by_weight) set_weight(place, updated(place, updates));
    if (!adapter.settings.chooses_layers())
      warn_of_skipped_layers(by_weight, adapter.settings.targets_all_layers());
  }

  [[noreturn]] void refuse_unused(const std::vector<std::string>& keys,
                                  const Adapter& adapter) const {
    Error error = make_error(ErrorKind::invalid_argument,
                             "{} of the adapter's {} tensors match nothing in the model: {}",
                             keys.size(), adapter.file.size(), quote_some(keys));
    if (models_[0].weights.metadata().find("general.architecture") != nullptr)
      error.suggest("; a GGUF has names of its own, so pass {} with the model that it came from",
                    {{"config_from"}});
    if (adapter.settings.model_class().ends_with("Classification"))
      error.suggest("; the base has no such head, so load it as a classifier and save that first",
                    {});
    throw error;
  }

  Tensor updated(const Place& place, const std::vector<Update>& updates) const {
    const Tensor& weight = weight_at(place);
    if (!is_dense(weight) || !is_floating(weight.dtype()))
      fail(ErrorKind::unsupported, "the model's {} is {} {}, not a dense weight",
           quote(place.second), weight.layout(), to_string(weight.dtype()));
    std::vector<transforms::LowRank> products;
    products.reserve(updates.size());
    for (const Update& update : updates) products.push_back(update.product);
    const Tensor sum =
        transforms::add_low_rank(weight, products[0].right.shape()[1], products, cache_);
    const std::optional<Tensor>& lengths = updates[0].column_lengths;
    return lengths ? transforms::scale_columns(sum, *lengths) : sum;
  }

  /// An adapter for a model with fewer layers fits in every other way. Unless its config
  /// `targets_all` layers, only one that stops short of the last ones is suspect.
  void warn_of_skipped_layers(const std::map<Place, std::vector<Update>>& adapted,
                              bool targets_all) const {
    std::set<Place> patterns;
    std::uint64_t last_layer = 0;
    for (const auto& [place, updates] : adapted) {
      patterns.emplace(place.first, without_numbers(place.second));
      last_layer = std::max(last_layer, layer_of(place.second));
    }
    std::vector<std::string> skipped;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      for (const auto& entry : models_[i].weights) {
        if (!adapted.contains({i, entry.name}) &&
            patterns.contains({i, without_numbers(entry.name)}))
          skipped.push_back(entry.name);
      }
    }
    const auto is_later = [&](const std::string& name) { return layer_of(name) > last_layer; };
    if (!skipped.empty() &&
        (targets_all || (last_layer > 0 && std::ranges::all_of(skipped, is_later))))
      warn(options_.execution,
           "the adapter changes these weights in other layers, but not here; was it trained on "
           "another model? " +
               quote_some(skipped));
  }

  void settle_head(std::size_t position) {
    Model& model = models_[position];
    const auto& [embedding, head] = heads_[position].names;
    if (head.empty()) return;
    const Tensor& a = model.weights.at(embedding);
    const Tensor& b = model.weights.at(head);
    if (a.is_tied_to(b)) {
      if (heads_[position].is_implied) model.weights.remove(head);
      return;
    }
    if (!changed_.contains({position, embedding}) && !changed_.contains({position, head})) return;
    const auto is_replaced = [&](const std::string& name) {
      return replacements_.contains({position, name});
    };
    if (a.shape()[0] != b.shape()[0] && (is_replaced(embedding) || is_replaced(head)))
      fail(
          ErrorKind::invalid_argument,
          "with the adapter, {} has {} rows and {} has {}; save it with save_embedding_layers=True",
          quote(embedding), a.shape()[0], quote(head), b.shape()[0]);
    if (!model.config.empty() && ties_head(model.config))
      model.config = with_own_head(model.config);
  }

  std::span<Model> models_;
  const SaveOptions& options_;
  std::vector<Head> heads_;
  std::map<Place, const Replacement*> replacements_;
  std::set<Place> changed_;
  std::shared_ptr<io::ChunkCache> cache_ = std::make_shared<io::ChunkCache>();
};

}  // namespace

void merge(std::span<Model> models, std::span<const Adapter> adapters, const SaveOptions& options) {
  for (Model& model : models) {
    if (options.dequantize) model.weights = dequantize(std::move(model.weights));
    require_unquantized(model.weights, "merged with an adapter");
  }
  Merger(models, adapters.empty() ? "" : adapters[0].settings.model_class(), options).run(adapters);
}

}  // namespace tenfold::passes::lora
