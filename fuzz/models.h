/// The files of a model that are not its tensors. Each throws `Error` for bytes that are no such
/// file.
#pragma once

#include <tenfold/buffer.h>

#include "stores/store.h"

namespace tenfold {

void fuzz_config(const Buffer& text);
/// Takes the bytes as a tokenizer.model, or else as a tokenizer.json and its config.
void fuzz_tokenizer(const Buffer& bytes);

/// Merges the adapter in the folder into a small Llama.
void fuzz_adapter(const stores::Store& folder);

}  // namespace tenfold
