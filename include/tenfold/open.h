#pragma once

#include <tenfold/archive.h>
#include <tenfold/buffer.h>
#include <tenfold/byte_source.h>
#include <tenfold/execution.h>
#include <tenfold/export.h>
#include <tenfold/rename.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tenfold {

/// A file past one of these is refused with `ErrorKind::limit`.
struct Limits {
  std::uint64_t max_rank = 64;
  std::uint64_t max_nesting = 256;
  std::uint64_t max_tensors = 10'000'000;
  std::uint64_t max_header_bytes = std::uint64_t{1} << 30;
  /// The ids of the formats that may open; empty for all. The others' parsers see none of the file.
  std::vector<std::string> formats{};
};

struct OpenOptions {
  /// Patterns for `select`.
  std::vector<std::string> include{};
  std::vector<std::string> exclude{};
  /// Makes every warning about something left out an error.
  bool strict = false;
  Limits limits{};
  Execution execution{};
  /// Gives every quantized weight as lazy float32 values, in place of its codes and scales. The
  /// patterns then match the weights' own names.
  bool dequantize = false;
  /// Takes one branch of a checkpoint, such as "model", as the whole: what lies under it in the
  /// tree or the names is kept, without that prefix. This comes before the patterns.
  std::string select{};
  /// These come after the patterns.
  std::vector<Rename> rename{};
};

/// Opens a file, an `index.json` set or a model folder, by its path or by an http, https, s3 or hf
/// URL. The format is told from the content, and only headers are read.
TENFOLD_API Archive open(const std::filesystem::path& path, const OpenOptions& options = {});
/// Opens a file held in memory. Its tensors share the buffer.
TENFOLD_API Archive open(Buffer buffer, const OpenOptions& options = {});
TENFOLD_API Archive open(const SourcePtr& source, const OpenOptions& options = {});
/// Applies the options that choose tensors to an archive that is open already.
TENFOLD_API Archive open(Archive archive, const OpenOptions& options);

/// The name of the scheme by which a checkpoint keeps its weights as codes and scales in separate
/// tensors, such as "GPTQ"; empty if it does not. It may read the config.json beside the weights.
TENFOLD_API std::string quantization_of(const Archive& archive);

/// What Python would import to unpickle a PyTorch file or its shards, as in
/// "torch._utils._rebuild_tensor_v2". Tenfold runs none of it. Empty for other formats.
TENFOLD_API std::vector<std::string> imports_of(const Archive& archive);

/// The fields of a JSON file in the folder that the archive was opened from, such as config.json or
/// tokenizer.json. Throws `ErrorKind::file_not_found` if there is none.
TENFOLD_API Attributes config_of(const Archive& archive, const std::string& file = "config.json");

/// The tensors whose whole names match a shell pattern in `include` (or all, if it is empty) and
/// none in `exclude`. A pattern in `include` that matches nothing is an error.
TENFOLD_API Archive select(Archive archive, const std::vector<std::string>& include,
                           const std::vector<std::string>& exclude = {});

}  // namespace tenfold
