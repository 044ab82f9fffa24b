#include <tenfold/save.h>

namespace tenfold {
namespace {

Value or_null(std::optional<std::uint64_t> number) { return number ? Value(*number) : Value(); }

}  // namespace

std::string to_json(const SavePlan& plan) {
  Value::Array files;
  for (const auto& file : plan.files) {
    Value::Array tensors;
    for (const auto& tensor : file.tensors) {
      tensors.emplace_back(
          Value::Map{{"name", tensor.name},
                     {"dtype", to_string(tensor.dtype)},
                     {"shape", Value::Array(tensor.shape.begin(), tensor.shape.end())},
                     {"nbytes", tensor.nbytes},
                     {"offset", or_null(tensor.offset)}});
    }
    files.emplace_back(Value::Map{{"path", file.path.native()},
                                  {"size", or_null(file.size)},
                                  {"tensors", std::move(tensors)}});
  }
  return to_json(Value::Map{{"format", plan.format},
                            {"files", std::move(files)},
                            {"losses", Value::Array(plan.losses.begin(), plan.losses.end())}});
}

}  // namespace tenfold
