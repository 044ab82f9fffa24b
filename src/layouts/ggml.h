/// The layouts gguf.<type>/1: one part of bytes, which are ggml's blocks as GGUF stores them.
#pragma once

#include <tenfold/tensor.h>

#include <string>
#include <string_view>
#include <vector>

#include "core/blocks.h"

namespace tenfold {

/// As in "gguf.q4_k/1".
std::string layout_id_of(const BlockType& type);

/// The attributes that the layout requires are added to those given.
Tensor block_tensor(const BlockType& type, Shape shape, SourcePtr blocks,
                    Attributes attributes = {});

/// Checks the sizes against the attributes, as zTensor's profile does.
void check_blocks(const Tensor& tensor);

/// The type of a tensor of such a layout, if its blocks are of ggml's size and fill whole rows.
const BlockType* ggml_type_of(const Tensor& tensor);

/// The lazy float32 values.
Tensor decode_blocks(const Tensor& tensor);
/// Throws unless the slice is of whole blocks.
Tensor slice_blocks(const Tensor& tensor, const std::vector<Index>& given);

/// How much the error in each of a weight's columns counts: a float32 sum, divided by a count. A
/// stack of matrices has sums for each matrix, and one count for all or one for each.
struct Importance {
  SourcePtr sums;
  std::vector<float> counts;
};

/// As `Tensor::quantize`, but for the least error by this measure.
Tensor quantize_by_importance(const Tensor& tensor, const BlockType& type,
                              const Importance& importance);

/// The type of this name, in any case. Throws unless Tenfold can quantize to it.
const BlockType& quantizer_for(std::string_view name);
/// Whether the tensor is dense, of real floats, and has rows of whole blocks.
bool fills_blocks(const Tensor& tensor, const BlockType& type);

}  // namespace tenfold
