/// One array in npy form, as a file or as a member of an npz.
#pragma once

#include <string>
#include <string_view>

#include "formats/format.h"

namespace tenfold::formats::numpy {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t usual_alignment = 64;

Tensor read_array(const SourcePtr& source, const InputFile& file);

/// Whether npy has a name for the tensor's type.
bool can_encode(const Tensor& tensor);

struct EncodedArray {
  std::string header;
  SourcePtr data;
};

/// The header's length is a multiple of `alignment`.
EncodedArray encode_array(const Tensor& tensor, std::uint64_t alignment);

}  // namespace tenfold::formats::numpy
