/// Loading a model one tensor at a time, while the next ones are read.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/export.h>
#include <tenfold/load.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace tenfold {

/// Gives the arrays of `load` in the archive's order, and reads ahead on threads of its own:
///
///     ArrayStream weights(open("model/"));
///     while (const auto weight = weights.next()) use(weight->name, weight->array);
///
/// An array stays valid for as long as it is kept. Tied tensors each get their own. Destroying the
/// stream stops its reads. It is for one thread at a time, and a forked child cannot use it.
class TENFOLD_API ArrayStream {
 public:
  struct Item {
    std::string name;
    Array array;
  };

  /// Besides the array that it gave last, it holds at most `read_ahead` bytes. So a larger tensor
  /// is read only when it is asked for. The hooks of `options.execution` are called during `next`.
  explicit ArrayStream(Archive archive, const LoadOptions& options = {},
                       std::uint64_t read_ahead = 96 << 20);
  ArrayStream(ArrayStream&& other) noexcept;
  ArrayStream& operator=(ArrayStream&& other) noexcept;
  ~ArrayStream();

  /// Nothing after the last. A tensor's fault is thrown in its turn, and ends the stream.
  std::optional<Item> next();

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace tenfold
