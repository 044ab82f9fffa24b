#include "architectures/mapping.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "architectures/edits.h"
#include "architectures/names.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/read.h"
#include "model/layout.h"
#include "model/payload.h"
#include "transforms/cast.h"

namespace tenfold::architectures {
namespace {

/// The tensors that are still to be mapped.
class Stock {
 public:
  /// `name` is what the family calls it.
  void add(std::string name, const Archive::Entry& entry) {
    if (const auto [old, is_new] = entries_.try_emplace(std::move(name), entry); !is_new)
      reject("{} and {} are the same weight", quote(old->second.name), quote(entry.name));
  }

  bool has(std::string_view name) const { return entries_.contains(name); }

  Tensor take(std::string_view name, const Shape& shape) {
    const auto found = entries_.find(name);
    if (found == entries_.end())
      throw Error(ErrorKind::invalid_file, "the config calls for it, but the weights lack it")
          .in_tensor(std::string(name));
    const Archive::Entry entry = entries_.extract(found).mapped();
    return in_tensor(entry.name, [&] { return checked(entry.tensor, shape); });
  }

  void require_empty(const Description& model) const {
    std::vector<std::string> names;
    names.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) names.push_back(entry.name);
    if (!names.empty())
      fail(ErrorKind::unsupported, "a {} model with this config has no place for {}",
           model.architecture, quote_some(names));
  }

 private:
  static Tensor checked(const Tensor& tensor, const Shape& shape) {
    if (is_quantized(tensor))
      throw Error(ErrorKind::invalid_argument, "it is quantized")
          .suggest("; pass {}", {{"dequantize", "true"}});
    if (!is_dense(tensor) || !is_floating(tensor.dtype()) || bit_width(tensor.dtype()) < 16)
      fail(ErrorKind::unsupported, "it is {} {}, not a model's dense weight", tensor.layout(),
           to_string(tensor.dtype()));
    // ggml writes a matrix of one row as a vector.
    if (shape.size() == 2 && shape[0] == 1 && tensor.shape() == Shape{shape[1]})
      return tensor.reshape(shape);
    if (tensor.shape() != shape)
      reject("its shape is {}, but the config gives {}", to_string(tensor.shape()),
             to_string(shape));
    return tensor;
  }

  std::map<std::string, Archive::Entry, std::less<>> entries_;
};

class ToGguf {
 public:
  ToGguf(const Archive& weights, const Description& model, const Execution& execution)
      : model_(model) {
    std::vector<std::string> left_out;
    for (const auto& entry : weights) {
      if (model.config.find("vision_config") != nullptr && is_of_vision_tower(entry.name)) {
        left_out.push_back(entry.name);
      } else if (!is_computed_buffer(entry.name)) {
        stock_.add(usual_name(entry.name, model), entry);
      }
    }
    if (!left_out.empty())
      warn(execution, "the GGUF has only the text model, without " + quote_some(left_out));
  }

  Archive run() && {
    for (const auto& [name, tensor] : model_.computed) result_.add(name, tensor);
    const Module& embedding = model_.modules[0];
    const std::string embedding_name = model_.prefix + embedding.source + ".weight";
    const bool is_tied = model_.config.flag("tie_word_embeddings", false);
    if (is_tied && !stock_.has(embedding_name) && stock_.has(head_name))
      stock_.add(embedding_name, {std::string(head_name), stock_.take(head_name, embedding.shape)});
    for_each_module(model_, [&](const Module& module) { add(module); });
    add_head(is_tied);
    stock_.require_empty(model_);
    return std::move(result_);
  }

 private:
  void add(const Module& module) {
    const auto take = [&](const char* suffix, const Shape& shape) {
      result_.add(module.target + suffix, edited(stock_.take(module.source + suffix, shape),
                                                 module.edit, model_.sizes, Direction::to_gguf));
    };
    if (module.edit == Edit::stack_experts)
      return result_.add(module.target + ".weight", experts(module));
    take(".weight",
         module.edit == Edit::transpose ? Shape{module.shape[1], module.shape[0]} : module.shape);
    if (module.bias == Presence::always ||
        (module.bias == Presence::optional && stock_.has(module.source + ".bias")))
      take(".bias", {module.shape[0]});
  }

  /// They are stored one by one, or as transformers 5 holds them: stacked, with gate and up in one
  /// tensor.
  Tensor experts(const Module& module) {
    const Shape& shape = module.shape;
    const std::string parent = module.source.substr(0, module.source.find('*'));
    if (module.target.ends_with("down_exps") && stock_.has(parent + "down_proj"))
      return stock_.take(parent + "down_proj", shape);
    const auto rows = static_cast<std::int64_t>(shape[1]);
    if (stock_.has(parent + "gate_up_proj")) {
      const Tensor both = stock_.take(parent + "gate_up_proj", {shape[0], 2 * shape[1], shape[2]});
      const auto half = [&](std::int64_t first) {
        return transforms::rearrange(both, [&](const Tensor& values) {
          return values.slice({Slice{}, Slice{first, first + rows}});
        });
      };
      stock_.add(parent + "up_proj", {parent + "gate_up_proj", half(rows)});
      return half(0);
    }
    if (stock_.has(parent + "up_proj")) return stock_.take(parent + "up_proj", shape);
    std::vector<Tensor> each;
    while (each.size() < shape[0])
      each.push_back(stock_.take(expert_name(module, each.size()), {shape[1], shape[2]}));
    return stacked(each);
  }

  /// A head that is stored is used, even if the config calls it tied, as in transformers.
  void add_head(bool is_tied) {
    const Tensor embedding = result_.at("token_embd.weight");
    if (is_tied && !stock_.has(head_name)) {
      if (model_.head == Presence::always) result_.add("output.weight", embedding);
      return;
    }
    const Tensor head = stock_.take(head_name, embedding.shape());
    if (model_.head != Presence::never) return result_.add("output.weight", head);
    if (head.dtype() != embedding.dtype() ||
        !io::same_bytes({head.parts()[0].source}, {embedding.parts()[0].source}))
      fail(ErrorKind::unsupported,
           "llama.cpp cannot run a {} model whose {} differs from its embedding",
           model_.architecture, head_name);
  }

  const Description& model_;
  Stock stock_;
  Archive result_;
};

}  // namespace

Archive tensors_to_gguf(const Archive& weights, const Description& model,
                        const Execution& execution) {
  Archive result = ToGguf(weights, model, execution).run();
  Payload::check_too(result, weights);
  return result;
}

Archive tensors_from_gguf(const Archive& file, const Description& model) {
  Stock stock;
  for (const auto& entry : file) {
    if (std::ranges::count(model.computed, entry.name, &Archive::Entry::name) == 0)
      stock.add(entry.name, entry);
  }
  Archive result;
  for_each_module(model, [&](const Module& module) {
    const auto take = [&](const char* suffix, const Shape& shape) {
      return edited(stock.take(module.target + suffix, shape), module.edit, model.sizes,
                    Direction::from_gguf);
    };
    const Tensor weight = take(".weight", module.shape);
    if (module.edit != Edit::stack_experts) result.add(module.source + ".weight", weight);
    for (std::uint64_t i = 0; module.edit == Edit::stack_experts && i < module.shape[0]; ++i)
      result.add(expert_name(module, i), weight.slice({static_cast<std::int64_t>(i)}));
    if (module.bias == Presence::always ||
        (module.bias == Presence::optional && stock.has(module.target + ".bias")))
      result.add(module.source + ".bias", take(".bias", {module.shape[0]}));
  });

  const Tensor embedding = result.begin()->tensor;
  const Tensor head =
      stock.has("output.weight") ? stock.take("output.weight", embedding.shape()) : embedding;
  if (!model.config.flag("tie_word_embeddings", false) || head.dtype() != embedding.dtype() ||
      (!head.is_tied_to(embedding) &&
       !io::same_bytes({head.parts()[0].source}, {embedding.parts()[0].source})))
    result.add(std::string(head_name), head);
  stock.require_empty(model);
  Payload::check_too(result, file);
  return result;
}

}  // namespace tenfold::architectures
