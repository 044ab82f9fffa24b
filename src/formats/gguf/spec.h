#pragma once

#include <tenfold/dtype.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/blocks.h"
#include "model/payload.h"

namespace tenfold::formats::gguf {

constexpr std::string_view format_id = "gguf";
constexpr std::string_view magic = "GGUF";
constexpr std::uint32_t usual_alignment = 32;

constexpr std::string_view alignment_key = "general.alignment";
constexpr std::string_view split_number_key = "split.no";
constexpr std::string_view split_count_key = "split.count";
constexpr std::string_view split_tensors_key = "split.tensors.count";

/// Whether a block has fields of more than one byte, so that byte order matters to it.
constexpr bool has_byte_order(const BlockType& type) {
  return type.id != BlockId::mxfp4 && type.id != BlockId::nvfp4;
}

/// An opaque type's name starts with its ggml id, and contains this if its bytes are big-endian.
constexpr std::string_view big_endian_mark = "big-endian";

/// The choices of a file's writer that tensors and metadata do not show. A rewrite keeps them.
struct Conventions final : Payload {
  std::uint32_t version = 3;
  bool big_endian = false;
  /// Whether padding follows the last tensor, or the header if there is none.
  bool pads_end = true;
};

}  // namespace tenfold::formats::gguf
