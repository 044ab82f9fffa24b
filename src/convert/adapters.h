/// The LoRA adapters of a conversion: their files, and what they bring besides tensors.
#pragma once

#include <tenfold/convert.h>

#include <span>
#include <string>
#include <vector>

#include "passes/lora/merge.h"
#include "stores/store.h"

namespace tenfold {

class Adapters {
 public:
  /// Opens those that the options name. The options outlive this.
  explicit Adapters(const ConvertOptions& options);

  bool empty() const { return adapters_.empty(); }

  /// Does nothing if there are none.
  void merge_into(std::span<passes::lora::Model> models) const;

  struct Files {
    stores::StorePtr folder;
    /// The files of the model that the result must not have.
    std::vector<std::string> hidden;
  };
  /// A model's folder as the adapters leave it: with their tokenizer and chat template in place of
  /// its own, and without an adapter of its own, which loaders would apply on top.
  Files over(const stores::StorePtr& model) const;

 private:
  void add(const Lora& lora);

  const ConvertOptions& options_;
  std::vector<passes::lora::Adapter> adapters_;
  /// Of those that PEFT saved.
  std::vector<stores::StorePtr> folders_;
};

}  // namespace tenfold
