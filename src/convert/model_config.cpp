#include "convert/model_config.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/dtype.h"

namespace tenfold {
namespace {

constexpr std::array dtype_keys{"dtype", "torch_dtype"};
constexpr std::array quantization_keys{"quantization_config", "compression_config", "quantization"};

bool is_object(const Value* value) { return value != nullptr && value->kind() == Value::Kind::map; }

/// Applies `change` to the config, and to those of the model's parts, such as `text_config`.
template <class Change>
Config change_all(const Config& config, const Change& change) {
  Value::Map fields = change(config).fields();
  for (auto& [name, value] : fields) {
    const std::string& key = name.as_string();
    const bool is_part =
        key.ends_with("_config") || key.ends_with("encoder") || key.ends_with("decoder");
    if (is_part && is_object(&value) && std::ranges::count(quantization_keys, key) == 0)
      value = change_all(Config(value, config.file()), change).value();
  }
  return {std::move(fields), config.file()};
}

std::optional<DType> dtype_at(const Config& config, std::string_view key) {
  const Value* name = config.find(key);
  const auto dtype = name != nullptr && name->kind() == Value::Kind::string
                         ? dtype_named(name->as_string())
                         : std::nullopt;
  return dtype && is_model_dtype(*dtype) ? dtype : std::nullopt;
}

}  // namespace

bool is_model_dtype(DType dtype) { return is_floating(dtype) && bit_width(dtype) >= 16; }

std::optional<DType> dtype_in(const Config& config) {
  const auto dtype = dtype_at(config, dtype_keys[0]);
  return dtype ? dtype : dtype_at(config, dtype_keys[1]);
}

std::optional<DType> usual_dtype(const Archive& archive) {
  std::map<DType, std::uint64_t> counts;
  for (const auto& [name, tensor] : archive) {
    if (is_model_dtype(tensor.dtype())) counts[tensor.dtype()] += tensor.size();
  }
  const auto most =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
  return most != counts.end() ? std::optional(most->first) : std::nullopt;
}

Config with_dtype(const Config& config, DType dtype) {
  return change_all(config, [&](Config each) {
    for (const char* key : dtype_keys) {
      if (dtype_at(each, key).value_or(dtype) != dtype) each = each.with(key, to_string(dtype));
    }
    return each;
  });
}

Config without_quantization(const Config& config) {
  return change_all(config, [](Config each) {
    for (const char* key : quantization_keys) {
      if (is_object(each.find(key))) each = each.with(key, std::nullopt);
    }
    return each;
  });
}

}  // namespace tenfold
