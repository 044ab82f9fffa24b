#include "passes/retype.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "layouts/ggml.h"
#include "model/layout.h"
#include "passes/pass.h"
#include "transforms/cast.h"
#include "transforms/spared.h"

namespace tenfold::passes {
namespace {

Tensor made_dense(const Tensor& tensor, const SaveOptions& options) {
  if (options.dequantize && is_quantized(tensor)) return tensor.dequantize();
  return options.densify && is_sparse(tensor) ? tensor.densify() : tensor;
}

/// Gives the tensors of one archive their new types.
class Retyper {
 public:
  Retyper(const Archive& archive, const formats::Format& format, const SaveOptions& options,
          const TargetTypes& named)
      : format_(format), options_(options), named_(named), metadata_(archive.metadata()) {
    if (options.dtype) {
      spared_ = transforms::spared_from_cast(archive, options.execution);
    } else if (!options.quantize.empty() || !named.empty()) {
      spared_ = transforms::quantized_with_scales(archive);
    }
  }

  Tensor retyped(const std::string& name, const Tensor& tensor) const {
    if (is_nested(tensor))
      return transforms::map_children(tensor,
                                      [&](const Tensor& child) { return retyped(name, child); });
    const Archive::Entry dense{name, made_dense(tensor, options_)};
    const auto [blocks, dtype, importance] = choose_type(dense);
    if (blocks != nullptr && importance)
      return quantize_by_importance(dense.tensor, *blocks, *importance);
    if (blocks != nullptr) return dense.tensor.quantize(blocks->name);
    // An integer type that is named for a tensor is meant for it, whatever it holds.
    if (dtype && !is_floating(*dtype) && named_.contains(name) && !is_floating(tensor.dtype()))
      return dense.tensor.astype(*dtype, options_.cast);
    return transforms::cast_floating(dense.tensor, dtype, options_.cast);
  }

 private:
  /// Every option that names a type is weighed here.
  TargetType choose_type(const Archive::Entry& entry) const {
    if (spared_.contains(entry.name)) return {};
    const auto named = named_.find(entry.name);
    const bool is_named = named != named_.end();
    if (is_named && named->second.blocks == nullptr && !named->second.dtype) return {};
    if (format_.needs_float32 != nullptr && format_.needs_float32(metadata_, entry))
      return {.dtype = options_.dtype || !options_.quantize.empty() || is_named
                           ? std::optional(DType::float32)
                           : std::nullopt};
    if (is_named) return checked(named->second, entry.tensor);
    if (!options_.quantize.empty() && entry.tensor.shape().size() >= 2) {
      const BlockType& blocks = quantizer_for(options_.quantize);
      if (fills_blocks(entry.tensor, blocks)) return {.blocks = &blocks};
    }
    return {.dtype = options_.dtype};
  }

  /// A pattern may be broad, so blocks pass over vectors and what is not floats.
  TargetType checked(const TargetType& type, const Tensor& tensor) const {
    if (is_quantized(tensor) && (type.blocks == nullptr || layout_of(tensor).blocks != type.blocks))
      throw Error(ErrorKind::invalid_argument,
                  "it is quantized already, so it cannot take another type")
          .suggest("; pass {} too", {{"dequantize", "true"}});
    if (is_quantized(tensor)) return {};
    if (type.blocks != nullptr && (!is_floating(tensor.dtype()) || tensor.shape().size() < 2))
      return {.dtype = options_.dtype};
    return type;
  }

  const formats::Format& format_;
  const SaveOptions& options_;
  const TargetTypes& named_;
  Attributes metadata_;
  transforms::Names spared_;
};

}  // namespace

Archive retype(Archive archive, const formats::Format& format, const SaveOptions& options,
               const TargetTypes& named) {
  if (!options.dtype && !options.dequantize && !options.densify && options.quantize.empty() &&
      named.empty())
    return archive;
  const Retyper retyper(archive, format, options, named);
  return change_each_tensor(std::move(archive), [&](const Archive::Entry& entry) {
    return retyper.retyped(entry.name, entry.tensor);
  });
}

void warn_of_unquantized(const Archive& before, const Archive& after, const SaveOptions& options,
                         const TargetTypes& named) {
  const BlockType& type = quantizer_for(options.quantize);
  const auto reason = [&](const Tensor& given, const Tensor& tensor) -> std::string {
    if (is_quantized(tensor))
      return fmt::format("are quantized already (pass {} too)",
                         spell({"dequantize", "true"}, options.execution.wording));
    if (!is_dense(tensor) || !is_floating(given.dtype())) return "are not dense real floats";
    if (tensor.shape().size() < 2) return "have fewer than two axes";
    if (fills_blocks(tensor, type)) return "would break the model";
    return fmt::format("have rows that are no multiple of {}", type.elements);
  };
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [name, tensor] : after) {
    if (layout_of(tensor).blocks != &type && !named.contains(name))
      by_reason[reason(before.at(name), tensor)].push_back(name);
  }
  std::vector<std::string> lines;
  std::size_t passed_over = 0;
  for (const auto& [why, names] : by_reason) {
    lines.push_back(fmt::format("they {}: {}", why, quote_some(names)));
    passed_over += names.size();
  }
  if (passed_over != 0 && passed_over == after.size() - named.size())
    fail(ErrorKind::invalid_argument, "no tensor can be quantized, since {}",
         fmt::join(lines, "; and "));
  for (const std::string& line : lines) warn(options.execution, "not quantized, since " + line);
}

}  // namespace tenfold::passes
