/// The weights that a model's library will look for.
#pragma once

#include <tenfold/archive.h>

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "model/config.h"

namespace tenfold::architectures {

struct ExpectedWeights {
  struct Weight {
    Shape shape;
    bool is_needed = true;
  };

  /// A name that ends with a star pools several tensors. Its shape is the count of their elements.
  std::map<std::string, Weight> weights{};
  /// The name in `weights` that a tensor stands for, if the library takes it for any. It is empty
  /// for a tensor that the library ignores, or that cannot be checked.
  std::function<std::string(const std::string&)> usual_name{};
};

/// By the config alone, for a language model of a known family; nothing for any other. Where the
/// library takes weights in several forms, these are in the form that `given` has.
std::optional<ExpectedWeights> expected_by_config(const Config& config, const Archive& given);

/// By the weights that came with the config.
ExpectedWeights expected_like(const Archive& original, const Config& config, const Archive& given);

/// Throws, naming them, for weights that are missing, unknown or of another shape.
void require_fit(const Archive& given, const ExpectedWeights& expected);

/// Throws for a weight that is smaller than the config makes it, as when a rank's slices were lost.
void require_whole_shapes(const Archive& given, const Config& config);

}  // namespace tenfold::architectures
