/// Adapts a dataset's stored bytes to the form that tensors use.
#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "formats/hdf5/datatype.h"
#include "formats/hdf5/reader.h"

namespace tenfold::formats::hdf5 {

/// Returns the stored numbers as little-endian, with integers that use only some of their bits
/// extended to their full width.
SourcePtr numbers(const Datatype& type, SourcePtr stored);

/// Returns the tensor part for stored items of any type. Reading an opaque type that holds file
/// addresses throws `ErrorKind::unsupported`.
Part to_part(const std::shared_ptr<const File>& file, const Datatype& type, SourcePtr stored);

}  // namespace tenfold::formats::hdf5
