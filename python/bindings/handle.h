#pragma once

#include <optional>
#include <string>

#include "bindings.h"

namespace tenfold::python {

/// A tensor, and the name that it was found under, which its errors carry.
struct Handle {
  Tensor tensor;
  std::optional<std::string> name{};

  /// Runs `body` on the tensor without the GIL.
  template <class Body>
  auto use(const Body& body) const {
    try {
      return released([&] { return body(tensor); });
    } catch (Error& error) {
      if (name) error.in_tensor(*name);
      throw;
    }
  }

  template <class Body>
  Handle derive(const Body& body) const {
    return {use(body), name};
  }
};

}  // namespace tenfold::python
