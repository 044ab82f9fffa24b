#pragma once

#include <tenfold/buffer.h>
#include <tenfold/byte_source.h>
#include <tenfold/dtype.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>
#include <tenfold/shape.h>
#include <tenfold/value.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenfold {

/// What a format calls a type that Tenfold holds as `DType::opaque`.
struct OpaqueType {
  std::string format;  ///< A format id, such as "npy".
  std::string name;    ///< In that format's words, such as "'<M8[ns]'".
  /// Bytes in one element; 0 if that is unknown or varies.
  std::uint64_t item_size = 0;

  bool operator==(const OpaqueType& other) const = default;
};

/// One run of elements. However they are stored, they read as row-major and little-endian.
struct Part {
  std::string name = "data";
  DType dtype = DType::uint8;
  SourcePtr source{};
  /// Set exactly when `dtype` is `opaque`.
  std::shared_ptr<const OpaqueType> opaque{};
};

/// Where bytes stand in a file exactly as they read.
struct Location {
  std::filesystem::path path;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// The ids of the layouts that Tenfold interprets. Each is described in the manual.
namespace layouts {
constexpr std::string_view dense = "dense";
constexpr std::string_view csr = "zt.sparse_csr/1";
constexpr std::string_view coo = "zt.sparse_coo/1";
constexpr std::string_view mx = "zt.mx/1";
constexpr std::string_view quant_group = "zt.quant_group/1";
constexpr std::string_view affine = "tenfold.affine/1";
constexpr std::string_view meta = "tenfold.meta/1";
constexpr std::string_view nested = "tenfold.nested/1";
}  // namespace layouts

struct Csr;
struct Coo;
struct Layout;

/// An immutable, nameless handle to a tensor. It is cheap to copy, safe to share between threads,
/// and outlives its archive. Nothing is read until values are asked for.
class TENFOLD_API Tensor {
 public:
  /// A dense tensor over row-major bytes, which are shared, not copied.
  Tensor(DType dtype, Shape shape, Buffer data);
  /// A dense tensor of one part.
  Tensor(Shape shape, Part data, Attributes attributes = {});
  /// A tensor of any layout. If Tenfold knows the layout, its rules are checked and give the dtype.
  Tensor(Shape shape, std::string layout, std::vector<Part> parts, Attributes attributes = {});

  template <class T>
  static Tensor from_vector(std::vector<T> values, Shape shape) {
    if constexpr (std::is_same_v<T, bool>) {
      return {DType::bool_, std::move(shape),
              Buffer(std::vector<std::uint8_t>(values.begin(), values.end()))};
    } else {
      return {dtype_of<T>(), std::move(shape), Buffer(std::move(values))};
    }
  }
  /// Strings are text unless `binary` says that they are bytes.
  static Tensor from_strings(std::vector<std::string> values, Shape shape, bool binary = false);

  /// A ragged list of tensors that are not nested themselves. Its shape is their number, and its
  /// dtype is theirs if they agree, or else `opaque`.
  static Tensor nested(std::vector<Tensor> children, Attributes attributes = {});

  /// How the elements of an array in memory are laid out.
  struct Storage {
    Strides strides{};         ///< Empty for row-major.
    std::uint64_t offset = 0;  ///< Of the first element, in bytes.
    bool big_endian = false;
  };
  /// A dense tensor over an array as NumPy or torch holds it. An element of a type under eight
  /// bits takes a whole byte there.
  static Tensor from_array(DType dtype, Shape shape, Buffer data, const Storage& storage);

  DType dtype() const;
  const Shape& shape() const;
  /// The number of elements.
  std::uint64_t size() const;
  /// The bytes of all parts, before any compression.
  std::uint64_t nbytes() const;
  /// "dense", or an id such as "zt.sparse_csr/1".
  const std::string& layout() const;
  /// The name of ggml's type, such as "q4_k", for a tensor of its blocks; otherwise empty.
  std::string_view block_type() const;
  /// The number of its type in `enum ggml_type`; nothing if ggml has no such type.
  std::optional<std::uint32_t> ggml_type() const;
  const Attributes& attributes() const;
  std::span<const Part> parts() const;
  const Part& part(std::string_view name) const;
  /// A part as a flat tensor: of its dtype if that is numeric, or else of its stored bytes.
  Tensor part_values(std::string_view name) const;
  /// Empty unless the tensor is nested.
  std::span<const Tensor> children() const;

  /// The parts of a sparse tensor, once its indices are read and found valid. These throw for any
  /// other layout.
  Csr csr() const;
  Coo coo() const;

  /// Whether both are the same elements of the same storage.
  bool is_tied_to(const Tensor& other) const;
  /// Nothing unless the tensor is dense and a file holds its bytes as they read.
  std::optional<Location> location() const;
  /// Hints: start loading the tensor's pages, or drop them from memory.
  void prefetch() const;
  void evict() const;

  /// A lazy cast. Reading it throws `CastError` at the first value that `casting` does not allow.
  Tensor astype(DType dtype, Casting casting = Casting::exact) const;
  /// The same bits as another type. If its width differs, so does the last axis.
  Tensor reinterpret(DType dtype) const;
  /// A lazy slice, with NumPy's meaning. Axes past the last index are kept whole. A tensor of
  /// ggml's blocks can be sliced into whole blocks.
  Tensor slice(const std::vector<Index>& indices) const;
  /// These slices along the first axis, lazily, as NumPy's `t[[1, 2, 5]]`.
  Tensor take(const std::vector<std::int64_t>& rows) const;
  /// The axes in reverse order, lazily.
  Tensor transpose() const;
  /// The same elements in the same order, in a shape of equal size.
  Tensor reshape(Shape shape) const;

  /// The lazy dense values of a quantized tensor, rounded to `dtype`.
  Tensor dequantize(DType dtype = DType::float32) const;
  /// Lazy blocks of one of ggml's types "q8_0", "q4_0", "q4_1", "q5_0", "q5_1" and "q2_k" to
  /// "q6_k", with the bits that ggml gives. Reading them throws `CastError` at a value that no
  /// block can hold.
  Tensor quantize(std::string_view type) const;
  /// The lazy dense values of a sparse tensor. A dense one is returned as it is.
  Tensor densify() const;

  /// The bytes of a dense tensor. Never copies: throws if they are not stored as they read.
  Buffer bytes() const;
  /// As `bytes`, and throws if `T` is not the tensor's type or the bytes are misaligned for it.
  template <class T>
  View<T> view() const {
    require_dtype(dtype_of<T>());
    return bytes().template view<T>();
  }

  /// Copies a dense tensor's bytes into `out`, which holds exactly `nbytes()`, in parallel.
  /// A stored checksum is checked on the way.
  void read_into(std::span<std::byte> out, const Execution& execution = {}) const;
  template <class T>
  std::vector<T> to_vector(Casting casting = Casting::exact) const {
    const Tensor cast = astype(dtype_of<T>(), casting);
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(size());
    cast.read_into(std::as_writable_bytes(std::span(values)));
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// The elements of a string tensor, row-major. Text is UTF-8.
  std::vector<std::string> strings() const;
  /// Whether this is a string tensor whose source holds bytes, not text.
  bool is_binary() const;

 private:
  struct Data;
  friend class DenseTensors;
  friend const Layout& layout_of(const Tensor& tensor);
  explicit Tensor(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  void require_dtype(DType dtype) const;

  std::shared_ptr<const Data> data_;
};

/// Indices are uint32 or uint64, and rise strictly within each row.
struct Csr {
  Tensor values;
  Tensor indices;
  Tensor indptr;
};

/// `coords` has a row for each axis. No place comes twice, but they may come in any order.
struct Coo {
  Tensor values;
  Tensor coords;
};

}  // namespace tenfold
