// Opens the input, reads every tensor, and converts it. Any `Error` is a fine answer; any other
// exception, or a file of ours that does not open, is a fault.
//
// TENFOLD_FUZZ_TARGET is a format's id, "index", "packed", "ini", "config", "tokenizer",
// "imatrix" or "adapter", and keeps the fuzzer to that parser. Some take a folder; see folder.h.
#include <tenfold/tenfold.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include "architectures/imatrix.h"
#include "codecs/ini.h"
#include "codecs/tar.h"
#include "core/text.h"
#include "folder.h"
#include "formats/table.h"
#include "model/layout.h"
#include "models.h"
#include "open/opener.h"

namespace tenfold {
namespace {

/// Every name is the same small safetensors file, which can also serve as external data.
class Siblings final : public stores::Store {
 public:
  std::vector<std::string> list(bool /*recursive*/) const override { return {}; }

 private:
  SourcePtr do_open(const std::string& /*name*/) const override {
    static const SourcePtr file = [] {
      Archive archive;
      for (const char* name : {"w", "w[0:2,0:3]", "w[2:4,0:3]", "w[0:2,3:6]", "w[2:4,3:6]"})
        archive.add(name,
                    Tensor({2, 3}, Part{.dtype = DType::float32,
                                        .source = make_source(Buffer(std::vector<float>(6)))}));
      return make_source(save_to_buffer(archive, {.format = "safetensors"}));
    }();
    return file;
  }
  bool do_holds(const std::string& name) const override { return !name.ends_with("config.json"); }
  stores::StorePtr folder_of(const std::string& /*name*/,
                             const ByteSource& /*file*/) const override {
    return std::make_shared<Siblings>();
  }
};

/// Bytes that have to be read, as a file's do.
class Stored final : public ByteSource {
 public:
  explicit Stored(Buffer bytes) : bytes_(make_source(std::move(bytes))) {}

  std::uint64_t size() const override { return bytes_->size(); }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    bytes_->read(offset, out);
  }

  SourcePtr bytes_;
};

bool is_packed(std::span<const std::byte> file) {
  return as_text(file).starts_with("\x1f\x8b") || codecs::zip::has_magic(file) ||
         codecs::tar::has_header(file);
}

bool succeeds(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// A few bytes may stand for a vast tensor, and reading that rightly takes long.
bool is_under(std::uint64_t most, const Archive& archive) {
  std::uint64_t total = 0;
  for (const auto& entry : archive) {
    for (const Tensor& leaf : leaves_of(entry.tensor)) {
      total += 256 + std::min(most, std::max(leaf.size(), leaf.nbytes()));
      for (const std::uint64_t length : leaf.shape()) total += std::min(most, length);
    }
  }
  return total < most;
}

void rewrite(const Archive& archive, const SaveOptions& options) {
  Buffer file;
  if (!succeeds([&] { file = save_to_buffer(archive, options); })) return;
  try {
    open(file);
  } catch (const Error& error) {
    std::fprintf(stderr, "our own %s file does not open: %s\n", options.format.c_str(),
                 error.what());
    std::abort();
  }
}

void exercise(const Archive& archive, std::size_t choice) {
  succeeds([&] {
    for (const auto& [key, value] : archive.metadata()) to_json(value);
    tree_of(archive);
  });
  if (!is_under(1 << 20, archive)) return;
  succeeds([&] { verify(archive); });
  if (!is_under(1 << 14, archive)) return;
  constexpr std::array formats{"safetensors", "gguf", "npy", "npz",   "torch",
                               "onnx",        "hdf5", "zt",  "carton"};
  const std::array<std::function<void()>, 7> jobs{
      [&] { load(archive); },
      [&] {
        for (const auto& entry : archive) succeeds([&] { show(entry.tensor); });
      },
      [&] { stats(open(archive, {.dequantize = true})); },
      [&] { hash(archive); },
      [&] { diff(archive, archive, {.atol = 0}); },
      [&] { rewrite(archive, {.format = archive.format()}); },
      [&] {
        rewrite(
            archive,
            {.format = formats.at(choice % formats.size()), .dequantize = true, .densify = true});
      },
  };
  // The fuzzer gets further with one job an input. A replay does them all.
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (i == choice % jobs.size() || std::getenv("TENFOLD_FUZZ_TARGET") == nullptr)
      succeeds(jobs.at(i));
  }
}

/// Returns whether the folder is one for this target.
bool fuzz_folder(std::string_view text, const std::string& target) {
  const stores::StorePtr folder = unpack_folder(text);
  if (folder->holds("adapter_config.json")) {
    if (target != "adapter" && !target.empty()) return false;
    succeeds([&] { fuzz_adapter(*folder); });
    return true;
  }
  if (target == "adapter") return false;
  OpenOptions options;
  options.limits.max_header_bytes = 64 << 20;
  if (!target.empty()) options.limits.formats = {target};
  Archive archive;
  if (succeeds([&] { archive = opening::Opener().open({.folder = folder}, "", options); }))
    exercise(archive, std::hash<std::string_view>()(text));
  return true;
}

bool takes_folders(const std::string& target) {
  const auto format = std::ranges::find(formats::all(), target, &formats::Format::id);
  return target == "adapter" || (format != formats::all().end() && format->read_folder != nullptr);
}

}  // namespace
}  // namespace tenfold

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tenfold;
  const char* const variable = std::getenv("TENFOLD_FUZZ_TARGET");
  const std::string target = variable != nullptr ? variable : "";
  const Buffer bytes = Buffer::from_static(data, size);
  const bool is_folder = as_text(bytes.bytes()).starts_with(file_mark);
  if (!target.empty() && is_folder != takes_folders(target)) return -1;
  if (is_folder) return fuzz_folder(as_text(bytes.bytes()), target) ? 0 : -1;
  if (target == "ini") {
    codecs::parse_ini(as_text(bytes.bytes()));
    return 0;
  }
  if (target == "config" || target.empty()) succeeds([&] { fuzz_config(bytes); });
  if (target == "tokenizer" || target.empty()) succeeds([&] { fuzz_tokenizer(bytes); });
  if (target == "imatrix" || target.empty())
    succeeds([&] { architectures::imatrix_of_dat(make_source(bytes)); });
  if (target == "config" || target == "tokenizer" || target == "imatrix") return 0;
  OpenOptions options;
  if (target == "packed") {
    if (!is_packed(bytes.bytes())) return -1;
    options.limits.max_header_bytes = 16 << 20;
  } else if (target == "npy" || target == "npz") {
    options.limits.formats = {target, "torch"};  // For arrays of objects.
    if (as_text(bytes.bytes()).starts_with('\x80')) return -1;
  } else if (!target.empty()) {
    options.limits.formats = {target == "index" ? "safetensors" : target};
  }
  if (!target.empty() && as_text(bytes.bytes()).starts_with('{') != (target == "index")) return -1;

  const std::size_t choice = std::hash<std::string_view>()(as_text(bytes.bytes()));
  Archive archive;
  const auto open_it = [&] {
    const stores::StoredFile file{std::make_shared<Stored>(bytes), "",
                                  std::make_shared<Siblings>()};
    archive = choice % 4 == 0 ? open(bytes, options) : opening::Opener().open(file, options);
  };
  if (succeeds(open_it)) exercise(archive, choice / 4);
  return 0;
}
