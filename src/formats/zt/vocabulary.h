/// Converts between tensors and zTensor objects.
#pragma once

#include <tenfold/tensor.h>

#include <vector>

#include "formats/zt/manifest.h"

namespace tenfold::formats::zt {

/// An object's description, and the decoded bytes of each of its parts.
struct Object {
  ObjectRecord record;
  std::vector<SourcePtr> sources;
};

/// Returns the tensor that an object describes. Throws if its types or parts are invalid.
Tensor to_tensor(Object object);

/// Describes a tensor as an object. The caller fills in the parts' offsets, shards and digests.
Object to_object(const std::string& name, const Tensor& tensor);

/// Returns the dtype for a part's storage and logical types, or `opaque` if we do not know them.
DType dtype_of(const PartRecord& part);

}  // namespace tenfold::formats::zt
