#pragma once

#include <tenfold/value.h>

namespace tenfold {

/// Returns an array whose items `make` builds when they are first asked for, as suits a large
/// vocabulary. Threads that ask at the same time may each call `make`; one result is kept.
Value deferred_array(std::function<Value::Array()> make, std::optional<DType> element_type);

/// Returns the entries of a map as attributes. Throws if a key is not text or comes twice.
Attributes fields_of(const Value& map);

}  // namespace tenfold
