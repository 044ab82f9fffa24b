#pragma once

#include <cstddef>
#include <memory>

#include "io/memory.h"

namespace tenfold::loading {

/// Allocates a stream's arrays. Most callers drop each array after use, and a model's sizes repeat.
/// So a dropped array's memory serves a later one, since fresh pages cost more than the read does.
class Recycler {
 public:
  /// It keeps at most this much unused memory.
  explicit Recycler(std::size_t most_kept);

  /// The block may outlive this, and may be dropped on any thread.
  io::Block allocate(std::size_t size);

 private:
  struct Spares;

  std::shared_ptr<Spares> spares_;
};

}  // namespace tenfold::loading
