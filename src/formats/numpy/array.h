/// One array in npy form, as a file or as a member of an npz.
#pragma once

#include <string>
#include <string_view>

#include "formats/format.h"

namespace tenfold::formats::numpy {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t usual_alignment = 64;

/// Parses the npy header in `source`, and returns a tensor over the data after it. `file` supplies
/// the limits and takes the warnings.
Tensor read_array(const SourcePtr& source, const InputFile& file);

/// Whether the tensor is dense and has a type that npy can name.
bool can_encode(const Tensor& tensor);

/// An npy file is `header` followed by `data`.
struct EncodedArray {
  std::string header;
  SourcePtr data;
};

/// Encodes a tensor that `can_encode` accepts, with the header padded to a multiple of `alignment`.
/// Throws if that is over 8192.
EncodedArray encode_array(const Tensor& tensor, std::uint64_t alignment);

}  // namespace tenfold::formats::numpy
