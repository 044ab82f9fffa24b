/// The one form that the weights of all quantized checkpoints are described in, and its decoder.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <vector>

namespace tenfold::schemes {

/// Codes in rows, which lie along the last axis. A value is `(code's value - zero) * scale * factor
/// + bias`, in float32. A rectangular block of codes shares a zero, a scale and a bias.
struct CodedMatrix {
  Shape shape;

  /// Each row is a stream of codes of `bits` bits, padded to the same size.
  SourcePtr codes;
  unsigned bits;
  /// Each code's value. If it is empty, the codes are elements of `code_type`.
  std::vector<float> book{};
  DType code_type = DType::uint8;
  bool high_nibble_first = false;
  /// If this is not empty, `codes` has words of 4-bit codes instead, one word for each column. A
  /// row of words holds several rows of the matrix, and this says at which bit each of those
  /// starts. The words are bytes with a `book`, or else 32 bits of unsigned integers.
  std::vector<unsigned> row_shifts{};

  /// 0 stands for the whole. Blocks start afresh with each matrix of a stack, and may be cut short
  /// at its edges.
  std::uint64_t block_rows = 1;
  std::uint64_t block_columns = 0;
  /// For GPTQ's act-order: an int32 for each column, which says in which block it is.
  SourcePtr groups{};

  /// A float32 for each block, in row-major order. All may be null.
  SourcePtr scales{};
  SourcePtr zeros{};
  SourcePtr biases{};
  /// `zero` is added to each of `zeros`. Adding -0 changes no float, not even a zero's sign.
  float zero = 0;
  float factor = 1;
  float bias = -0.0F;
};

/// The lazy float32 values. Throws if the sources do not have the sizes that the shape needs.
Tensor decode(const CodedMatrix& matrix);

/// The code book of unsigned integers, and that of a small float type.
std::vector<float> integer_book(unsigned bits);
std::vector<float> book_of(DType type);

}  // namespace tenfold::schemes
