#pragma once

#include <tenfold/archive.h>
#include <tenfold/buffer.h>
#include <tenfold/dtype.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tenfold {

struct SaveOptions {
  /// A format id. Empty takes it from the target's extension.
  std::string format{};
  /// Casts real floating tensors, and no others.
  std::optional<DType> dtype{};
  Casting cast = Casting::round;
  /// Write quantized tensors as floats of `dtype`, or of float32; and sparse tensors as dense.
  bool dequantize = false;
  bool densify = false;
  /// A type for `Tensor::quantize`. It takes the real floating tensors of two or more axes whose
  /// rows fill whole blocks; `dtype` applies to the others, and a warning names them.
  std::string quantize{};
  /// For ONNX: whether the weights go in a file of their own. By default they do if they were
  /// there, or if the model would pass 2 GiB.
  std::optional<bool> external_data{};
  /// For zt: a file in the target's folder. Tensors that it holds already are referred to, not
  /// stored.
  std::filesystem::path base{};
  /// For zt: keeps the target's bytes and tensors, and adds to them.
  bool append = false;
  /// Where tensors start: a power of two. 0 leaves it to the format.
  std::uint64_t align = 0;
  /// "default" for the format's usual compression, or a method's name. Empty for none.
  std::string compress{};
  /// Stores a digest of each tensor for `verify`: in the metadata, unless the format has checksums
  /// of its own.
  bool checksum = false;
  /// Splits a model with more tensor bytes than this into shards. 0 never splits.
  std::uint64_t max_shard_size = 0;
  /// Makes every warning about something left out an error.
  bool strict = false;
  /// Syncs to disk before returning. Replacing a file always does.
  bool durable = false;
  /// Whether an existing target may be replaced.
  bool force = true;
  Execution execution{};
  /// Whether it may be replaced even if it is read-only.
  bool replace_read_only = false;
};

/// What saving writes.
struct SavePlan {
  struct Placement {
    std::string name;
    DType dtype = DType::uint8;
    Shape shape{};
    std::uint64_t nbytes = 0;
    /// Where its first part starts; unknown if that depends on compression.
    std::optional<std::uint64_t> offset{};
  };
  struct File {
    std::filesystem::path path;
    /// Unknown until written if it depends on compression.
    std::optional<std::uint64_t> size{};
    std::vector<Placement> tensors{};
  };

  std::string format;
  /// The last is the one to open.
  std::vector<File> files{};
  /// What the format has no place for, one printable line each.
  std::vector<std::string> losses{};
  /// For a model folder: the source's other files that come along, and those that do not.
  std::vector<std::string> copied{};
  std::vector<std::string> left_out{};
};

/// The id of the format that goes by this path's extension; empty if none does.
TENFOLD_API std::string format_of(const std::filesystem::path& path);

/// With the names of the fields above.
TENFOLD_API std::string to_json(const SavePlan& plan);

/// The dry run: throws what `save` would before its first byte, and writes nothing.
TENFOLD_API SavePlan plan_save(const Archive& archive, const std::filesystem::path& path,
                               const SaveOptions& options = {});

/// Streams the archive to `path` or an s3 URL, where it appears whole or not at all. A tensor that
/// the format cannot hold is an error. Views of a file that is replaced stay intact.
TENFOLD_API SavePlan save(const Archive& archive, const std::filesystem::path& path,
                          const SaveOptions& options = {});

/// The bytes of the file that `save` would write. `options.format` is required.
TENFOLD_API Buffer save_to_buffer(const Archive& archive, const SaveOptions& options);

}  // namespace tenfold
