#pragma once

#include <utility>

namespace tenfold {

/// A value for a static reference. It is never destroyed, since other threads may still be using it
/// while the process exits.
template <class T>
const T& lasting(T value) {
  return *new T(std::move(value));
}

}  // namespace tenfold
