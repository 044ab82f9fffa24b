/// One array in npy form, as a file or as a member of an npz.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/numpy_descr.h"
#include "formats/format.h"
#include "model/dense_tensors.h"

namespace tenfold::formats::numpy {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t usual_alignment = 64;

/// Reads the arrays of one file.
class ArrayReader {
 public:
  /// `file` supplies the limits and takes the warnings, and must outlive the reader. `expected` is
  /// about how many arrays there will be.
  ArrayReader(const InputFile& file, std::size_t expected) : file_(file), tensors_(expected) {}

  /// Parses the npy header in `source`, and returns a tensor over the data after it.
  Tensor read(const SourcePtr& source);

 private:
  struct Header {
    Descr descr{};
    std::string descr_text{};
    bool fortran_order = false;
    Shape shape{};
    /// The bytes before the data.
    std::uint64_t size = 0;
  };

  /// The result is valid until the next call.
  const Header& read_header(const ByteSource& source);
  Header parse(std::string_view text, std::uint64_t start, bool is_utf8) const;
  /// The elements in row-major order.
  SourcePtr elements(const SourcePtr& source, const Header& header, std::uint64_t item_size) const;

  const InputFile& file_;
  DenseTensors tensors_;
  /// Recent headers by their bytes. A model has few types and shapes, so most come many times.
  std::map<std::string, Header, std::less<>> headers_;
};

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
