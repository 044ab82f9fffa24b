// A writer copies each tensor's values to a nameless file, the spool, and keeps an archive of
// tensors that point into it. The commit is an ordinary save of that archive. That costs a second
// copy, and lets every format work, including those whose header comes first.
#include <tenfold/writer.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/source.h"
#include "io/stream.h"
#include "model/layout.h"
#include "model/strings.h"
#include "passes/fit.h"
#include "passes/retype.h"
#include "save/target.h"
#include "stores/local/file_sink.h"
#include "stores/locate.h"
#include "transforms/cast.h"
#include "transforms/spared.h"

namespace tenfold {
namespace {

/// The spool as a source. Tensors point into it from the start, and read it once it is complete.
class Spool final : public ByteSource {
 public:
  explicit Spool(std::unique_ptr<stores::FileSink> sink) : sink_(std::move(sink)) {}

  io::Sink& sink() { return *sink_; }
  void close() { file_ = sink_->read_back(); }
  std::uint64_t size() const override { return ~std::uint64_t{0}; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    file_->read(offset, out);
  }

  std::unique_ptr<stores::FileSink> sink_;
  SourcePtr file_;
};

/// Elements are appended in row-major order, so a block of columns would be scrambled. A chunk with
/// one axis is taken as the next elements, whatever the tensor's shape.
void require_rows(const Shape& chunk, const Shape& declared) {
  const auto first = std::ranges::find_if(chunk, [](auto length) { return length != 1; });
  if (declared.size() < 2 || first == chunk.end()) return;
  const std::span row(first + 1, chunk.end());
  if (row.size() >= declared.size() ||
      !std::ranges::equal(row, std::span(declared).last(row.size()))) {
    fail(ErrorKind::invalid_argument, "a chunk of shape {} is not whole rows of the declared {}",
         to_string(chunk), to_string(declared));
  }
}

}  // namespace

class Writer::State {
 public:
  State(const std::filesystem::path& path, const SaveOptions& options)
      : path_(stores::anchored(path)),
        options_(options),
        target_(saving::resolve_target(path_, options)) {
    // The working folder may change before the commit.
    if (!options.base.empty()) options_.base = std::filesystem::absolute(options.base);
    spool_ = std::make_shared<Spool>(
        target_.store->scratch_file(saving::describe_update(target_, options)));
  }

  Attributes& metadata() { return archive_.metadata(); }
  bool is_inherited() const { return fork_depth_ != fork_depth(); }

  void add(std::string name, const Tensor& tensor) {
    Tensor kept = keep(admit(name, tensor), name);
    archive_.add(std::move(name), std::move(kept));
  }

  void declare(std::string name, DType dtype, Shape shape) {
    if (!is_numeric(dtype))
      fail(ErrorKind::invalid_argument, "a tensor of {} cannot be written in chunks",
           to_string(dtype));
    const std::uint64_t size = packed_size(dtype, element_count(shape));
    const Tensor tensor(
        std::move(shape),
        Part{.dtype = dtype, .source = io::subrange(spool_, spool_->sink().position(), size)});
    const Tensor cast = admit(name, tensor);
    archive_.add(std::move(name), cast);
    owed_ = size;
    declared_ = dtype;
    next_chunk_ = spool_->sink().position();
  }

  void append(const Tensor& chunk) {
    const Part& part = dense_part(chunk, "append");
    if (owed_ != 0 && part.dtype != declared_) {
      fail(ErrorKind::invalid_argument, "the chunk holds {}, but {} was declared",
           describe_type(part), to_string(declared_));
    }
    if (owed_ != 0) require_rows(chunk.shape(), (archive_.end() - 1)->tensor.shape());
    if (chunk.nbytes() < owed_ && bits_in_last_byte(part.dtype, chunk.size()) != 0) {
      fail(ErrorKind::invalid_argument,
           "a chunk of {} must fill whole bytes, unless it is the last", to_string(part.dtype));
    }
    append(part.source);
  }

  void append(const SourcePtr& bytes) {
    if (bytes->size() > owed_) {
      fail(ErrorKind::invalid_argument,
           "the chunk has {} bytes, but the declared tensor lacks only {}", bytes->size(), owed_);
    }
    if (owed_ != 0 && spool_->sink().position() != next_chunk_)
      fail(ErrorKind::invalid_argument, "an earlier chunk failed halfway");
    spool(bytes, std::nullopt);
    next_chunk_ += bytes->size();
    owed_ -= bytes->size();
  }

  void require_complete() const {
    if (owed_ == 0) return;
    throw Error(ErrorKind::invalid_argument,
                fmt::format("{} of its declared bytes have not been appended", owed_))
        .in_tensor((archive_.end() - 1)->name);
  }

  SavePlan commit() {
    spool_->close();
    return save(archive_, path_, options_);
  }

 private:
  /// The tensor as it will be saved. Whatever can be refused is refused now, not at the end.
  Tensor admit(const std::string& name, const Tensor& tensor) const {
    require_complete();
    Archive alone;
    alone.add(name, tensor);
    alone = passes::retype(std::move(alone), *target_.format, options_, {});
    in_file(path_.native(), [&] {
      if (archive_.contains(name))
        throw Error(ErrorKind::invalid_argument, "the name comes twice").in_tensor(name);
      passes::raise_objections(alone, *target_.format);
    });
    // The commit decides the type where that depends on the other tensors or on the metadata.
    const bool must_wait =
        target_.format->needs_float32 != nullptr || transforms::may_be_spared({name, tensor});
    return must_wait ? tensor : alone.at(name);
  }

  Tensor keep(const Tensor& tensor, std::string_view name) {
    if (is_nested(tensor))
      return transforms::map_children(tensor,
                                      [&](const Tensor& child) { return keep(child, name); });
    std::vector<Part> parts(tensor.parts().begin(), tensor.parts().end());
    for (Part& part : parts) {
      if (part.dtype != DType::string) {
        part.source = spool(part.source, name);
        continue;
      }
      const auto strings = JoinedStrings::from(strings_of(tensor));
      part.source = std::make_shared<JoinedStrings>(
          spool(strings->inner(), name), spool(strings->offsets(), name), strings->binary());
    }
    return {tensor.shape(), tensor.layout(), std::move(parts), tensor.attributes()};
  }

  /// Copies the bytes to the spool, and returns them as a source. A file could be rewritten before
  /// the commit, so its bytes are copied too.
  SourcePtr spool(const SourcePtr& source, std::optional<std::string_view> name) {
    const std::uint64_t offset = spool_->sink().position();
    const Execution execution{.threads = options_.execution.threads,
                              .cancelled = options_.execution.cancelled};
    io::Job job(execution, source->size());
    spool_->sink().write(std::array{io::Input{source, name}}, job);
    return io::subrange(spool_, offset, source->size());
  }

  unsigned fork_depth_ = fork_depth();
  std::filesystem::path path_;
  SaveOptions options_;
  saving::Target target_;
  std::shared_ptr<Spool> spool_;
  Archive archive_;
  /// The declared tensor: its type, where it goes on in the spool, and the bytes that it lacks.
  DType declared_ = DType::uint8;
  std::uint64_t next_chunk_ = 0;
  std::uint64_t owed_ = 0;
};

Writer::Writer(const std::filesystem::path& path, const SaveOptions& options)
    : state_(std::make_unique<State>(path, options)) {}
Writer::Writer(Writer&& other) noexcept = default;
Writer& Writer::operator=(Writer&& other) noexcept = default;
Writer::~Writer() = default;

Writer::State& Writer::state() {
  if (!state_) fail(ErrorKind::invalid_argument, "the writer is finished");
  if (state_->is_inherited())
    fail(ErrorKind::invalid_argument,
         "the writer belongs to the process that this one was forked from");
  return *state_;
}

Attributes& Writer::metadata() { return state().metadata(); }
void Writer::add(std::string name, const Tensor& tensor) { state().add(std::move(name), tensor); }
void Writer::declare(std::string name, DType dtype, Shape shape) {
  state().declare(std::move(name), dtype, std::move(shape));
}
void Writer::append(std::span<const std::byte> chunk) {
  state().append(make_source({chunk, nullptr}));
}
void Writer::append(const Tensor& chunk) { state().append(chunk); }

SavePlan Writer::commit() {
  state().require_complete();
  return std::exchange(state_, nullptr)->commit();
}

}  // namespace tenfold
