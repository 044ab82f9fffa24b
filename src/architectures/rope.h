/// The settings of rotary position embeddings.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "architectures/family.h"

namespace tenfold::architectures {

struct Rope {
  /// "default" if the frequencies are not scaled.
  std::string kind;
  double base;
  Config settings;
};

/// Reads `rope_parameters` of transformers 5, or else `rope_scaling` and `rope_theta`. Of settings
/// by the kind of layer, it takes those of full attention. Refuses a kind of scaling that is not
/// listed.
Rope read_rope(const Description& model, std::initializer_list<std::string_view> kinds);

/// Sets the base and the keys of linear or YaRN scaling, or computes Llama 3's factors. Refuses a
/// model that rotates only a part of each head.
void describe_rope(Description& model, const Rope& rope);

}  // namespace tenfold::architectures
