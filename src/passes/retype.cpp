#include "passes/retype.h"

#include <map>

#include "core/dtype.h"
#include "core/text.h"
#include "layouts/ggml.h"
#include "model/layout.h"
#include "passes/pass.h"
#include "transforms/cast.h"

namespace tenfold::passes {
namespace {

/// What one tensor becomes. Blocks outrank the dtype.
struct TargetType {
  const BlockType* blocks = nullptr;
  std::optional<DType> dtype{};
};

Tensor made_dense(const Tensor& tensor, const SaveOptions& options) {
  if (options.dequantize && is_quantized(tensor)) return tensor.dequantize();
  return options.densify && is_sparse(tensor) ? tensor.densify() : tensor;
}

/// Every option that names a type is weighed here.
TargetType choose_type(const Archive::Entry& entry, const SaveOptions& options) {
  if (!options.quantize.empty() && entry.tensor.shape().size() >= 2) {
    const BlockType& blocks = quantizer_for(options.quantize);
    if (fills_blocks(entry.tensor, blocks)) return {.blocks = &blocks};
  }
  return {.dtype = options.dtype};
}

Tensor retyped(const std::string& name, const Tensor& tensor, const SaveOptions& options) {
  if (is_nested(tensor))
    return transforms::map_children(
        tensor, [&](const Tensor& child) { return retyped(name, child, options); });
  const Archive::Entry dense{name, made_dense(tensor, options)};
  const auto [blocks, dtype] = choose_type(dense, options);
  return blocks != nullptr ? dense.tensor.quantize(blocks->name)
                           : transforms::cast_floating(dense.tensor, dtype, options.cast);
}

}  // namespace

Archive retype(Archive archive, const SaveOptions& options) {
  if (!options.dtype && !options.dequantize && !options.densify && options.quantize.empty())
    return archive;
  return change_each_tensor(std::move(archive), [&](const Archive::Entry& entry) {
    return retyped(entry.name, entry.tensor, options);
  });
}

void warn_of_unquantized(const Archive& before, const Archive& after, const SaveOptions& options) {
  const BlockType& type = quantizer_for(options.quantize);
  const auto reason = [&](const Tensor& given, const Tensor& tensor) -> std::string {
    if (is_quantized(tensor))
      return fmt::format("are quantized already (pass {} too)",
                         spell({"dequantize", "true"}, options.execution.wording));
    if (!is_dense(tensor) || !is_floating(given.dtype())) return "are not dense real floats";
    if (tensor.shape().size() < 2) return "have fewer than two axes";
    return fmt::format("have rows that are no multiple of {}", type.elements);
  };
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [name, tensor] : after) {
    if (layout_of(tensor).blocks != &type)
      by_reason[reason(before.at(name), tensor)].push_back(name);
  }
  for (const auto& [why, names] : by_reason)
    warn(options.execution,
         fmt::format("not quantized, since they {}: {}", why, quote_some(names)));
}

}  // namespace tenfold::passes
