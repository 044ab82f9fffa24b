/// Finding the weight that an adapter means. The two rarely spell its name alike: each has prefixes
/// of its own, kohya's scripts write underscores for dots, and Stable Diffusion has two sets of
/// names.
#pragma once

#include <tenfold/archive.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/config.h"

namespace tenfold::passes::lora {

/// A model, or one component of a pipeline.
struct Model {
  /// Empty, or as in "unet/".
  std::string folder;
  Archive weights;
  /// Empty if there is none.
  Config config{};
};

struct Target {
  /// A position among the models.
  std::size_t model;
  std::string name;
  /// The weight may hold `parts` of equal height, as a fused query, key and value does.
  std::uint64_t part = 0;
  std::uint64_t parts = 1;

  auto operator<=>(const Target& other) const = default;
};

class Targets {
 public:
  /// The models outlive this.
  explicit Targets(std::span<const Model> models);

  /// The weight that has this name in an adapter. Throws if it could be several.
  std::optional<Target> find(const std::string& name) const;

 private:
  /// A name with underscores for dots, and without its prefixes. Of those, it keeps only which text
  /// encoder they name.
  struct Key {
    std::string encoder;
    std::string path;

    auto operator<=>(const Key& other) const = default;
  };
  using Index = std::map<Key, std::vector<Target>>;

  Key key_of(const std::string& name) const;
  void add_other_spellings(const Key& key, const Target& target);

  std::span<const Model> models_;
  /// What the models' classes call their base model, such as "bert_".
  std::vector<std::string> own_prefixes_;
  std::set<std::string> encoders_;
  Index by_key_;
  /// By diffusers' names.
  Index by_other_spelling_;
  /// In each block of a UNet.
  std::uint64_t unet_layers_ = 2;
};

}  // namespace tenfold::passes::lora
