#pragma once

#include <tenfold/dtype.h>
#include <tenfold/export.h>
#include <tenfold/save.h>
#include <tenfold/shape.h>
#include <tenfold/tensor.h>
#include <tenfold/value.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

namespace tenfold {

/// Saves tensors one at a time, so that they need not be in memory together. The result is the
/// file that `save` would write, but without ties. Nothing appears before `commit`; destroying the
/// writer aborts. A forked child cannot use it, and does not disturb it.
///
/// Values wait in a nameless file beside the target, which needs room for both; for S3, in
/// `TMPDIR`.
class TENFOLD_API Writer {
 public:
  explicit Writer(const std::filesystem::path& path, const SaveOptions& options = {});
  Writer(Writer&& other) noexcept;
  Writer& operator=(Writer&& other) noexcept;
  ~Writer();

  Attributes& metadata();

  /// Takes the tensor's values now: its memory may be reused as soon as this returns.
  /// If it throws, the writer is as it was.
  void add(std::string name, const Tensor& tensor);

  /// Starts a dense tensor whose row-major bytes follow through `append`.
  void declare(std::string name, DType dtype, Shape shape);
  void append(std::span<const std::byte> chunk);
  /// The next elements, from a dense tensor of the declared type.
  void append(const Tensor& chunk);

  SavePlan commit();

 private:
  class State;
  State& state();

  std::unique_ptr<State> state_;
};

}  // namespace tenfold
