/// The tensors that a cast of a whole model leaves alone, since another type would break the model.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include <set>
#include <string>

namespace tenfold::transforms {

using Names = std::set<std::string, std::less<>>;

/// The weights that are quantized with their scales or code books in separate tensors, as FP8, GPTQ
/// and bitsandbytes have them; and those other tensors.
Names quantized_with_scales(const Archive& archive);

/// Has them still count as such after their companions are left out, or any of them is renamed.
void remember_quantized(Archive& archive);

/// Those tensors, of which it warns, and optimizers' step counts: bfloat16 cannot count past 256.
Names spared_from_cast(const Archive& archive, const Execution& execution);

/// Whether the tensor could be spared, in an archive whose other tensors are not known yet.
bool may_be_spared(const Archive::Entry& entry);

}  // namespace tenfold::transforms
