/// The names that a described model's weights have in transformers.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "architectures/family.h"

namespace tenfold::architectures {

constexpr std::string_view head_name = "lm_head.weight";

/// Calls `visit` with each module under its whole names, in the file's order.
void for_each_module(const Description& model, const std::function<void(const Module&)>& visit);

/// The weight of one expert, in a module that stacks them.
std::string expert_name(const Module& module, std::uint64_t number);

/// Old checkpoints store what the model computes: rotary frequencies, and attention's masks.
bool is_computed_buffer(std::string_view name);

bool is_of_vision_tower(std::string_view name);

/// A text model may be saved bare, under its head, or inside a multimodal model.
std::string usual_name(std::string_view name, const Description& model);

}  // namespace tenfold::architectures
