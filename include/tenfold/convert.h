/// Converting files: what `tenfold convert` does, in one call.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/buffer.h>
#include <tenfold/dtype.h>
#include <tenfold/export.h>
#include <tenfold/open.h>
#include <tenfold/rename.h>
#include <tenfold/save.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tenfold {

/// Sets or removes one metadata key.
struct MetadataEdit {
  std::string key;
  /// Nothing removes the key. For a type other than text, this is JSON.
  std::optional<std::string> text{};
  /// By default, the type that the key has already. A new key is text, except in a format with
  /// typed metadata, where it is read as JSON if it can be, with numbers of 32 bits.
  std::optional<DType> dtype{};
  /// Whether a new key with no dtype is read as JSON in every format.
  bool is_json = false;
};

/// Takes "KEY=VALUE", "KEY:TYPE=VALUE", or "KEY=" to remove the key.
TENFOLD_API MetadataEdit parse_metadata_edit(std::string_view assignment);

/// Takes "KEY=FILE", and reads the file's UTF-8 text as Python does.
TENFOLD_API MetadataEdit read_metadata_edit(std::string_view assignment);

/// The type of the tensors whose names in the result match a shell pattern.
struct TensorType {
  std::string pattern;
  /// A dtype, a type for `Tensor::quantize`, or "keep".
  std::string type;
};

/// Takes "GLOB=TYPE".
TENFOLD_API TensorType parse_tensor_type(std::string_view rule);

/// A LoRA adapter to merge into the weights: a PEFT folder, or one file.
struct Lora {
  std::filesystem::path path;
  /// Multiplies the adapter's own scale.
  double strength = 1;
};

/// Takes "ADAPTER" or "ADAPTER:STRENGTH". Only a number after the last colon is a strength.
TENFOLD_API Lora parse_lora(std::string_view text);

/// The edits apply in this order: `select`, `lora`, `include` and `exclude`, `rename`, `meta`.
struct ConvertOptions {
  /// As for `select`, but a pattern need match in only one source.
  std::vector<std::string> include{};
  std::vector<std::string> exclude{};
  std::vector<Rename> rename{};
  std::vector<MetadataEdit> meta{};
  /// How the result is written. Its `strict` and `execution` hold for the whole conversion.
  SaveOptions save{};
  /// For the sources.
  Limits limits{};
  /// Whether an existing target may be replaced. It takes the place of `save.force`.
  bool force = false;
  /// Gives the plan, as `plan_save` does, and writes nothing.
  bool dry_run = false;
  /// The first that matches counts, and outranks `save.quantize` and `save.dtype`.
  std::vector<TensorType> tensor_type{};
  /// A model folder whose config, tokenizer and other files make a model of the sources' tensors.
  std::filesystem::path config_from{};
  /// Takes only the tensors from a model folder.
  bool tensors_only = false;
  /// An importance matrix from llama-imatrix, for quantizing a model to GGUF.
  std::filesystem::path imatrix{};
  /// Merged in turn. It is an error if any tensor of an adapter matches nothing in the model.
  std::vector<Lora> lora{};
  /// As for `open`, in each source.
  std::string select{};
};

/// A path or a URL to open, or an archive that is open already.
using Source = std::variant<std::filesystem::path, Archive>;

/// Streams a source to `target`, where it appears whole or not at all. From the path of a model
/// folder, the target is a folder that the model's library loads, unless its extension names a
/// format.
TENFOLD_API SavePlan convert(Source source, const std::filesystem::path& target,
                             const ConvertOptions& options = {});

/// The same for the tensors and metadata of several sources. A name that comes twice is an error.
/// Where metadata differs, the first source's is kept, with a warning.
TENFOLD_API SavePlan convert(std::vector<Source> sources, const std::filesystem::path& target,
                             const ConvertOptions& options = {});

/// The bytes of the file that `convert` would write. `options.save.format` is required.
TENFOLD_API Buffer convert_to_buffer(std::vector<Source> sources, const ConvertOptions& options);

}  // namespace tenfold
