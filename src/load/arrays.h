#pragma once

#include <tenfold/load.h>

#include <map>
#include <memory>

#include "io/file.h"

namespace tenfold::loading {

/// The bytes of a tensor of dense elements or of ggml's blocks. Throws for any other.
const SourcePtr& stored_bytes(const Tensor& tensor);

/// Decides for each tensor whether its stored bytes can serve as an array, and maps them if so.
class ArrayPlanner {
 public:
  /// With `whole_files`, one mapping of a file serves all its tensors. The options outlive it.
  ArrayPlanner(const LoadOptions& options, bool whole_files)
      : options_(options), whole_files_(whole_files) {}

  /// Describes the tensor in `array`. Returns null if that has its data. Otherwise the caller gives
  /// it `extent` bytes, and fills them from the source that is returned. With `may_map` false, the
  /// array is a copy whatever the options say.
  SourcePtr plan(const Tensor& stored, bool may_map, bool may_cast, Array& array);

 private:
  bool map(const ByteSource& base, std::uint64_t size, Array& array);
  std::shared_ptr<std::byte> map_private(const ByteSource& range,
                                         const ByteSource::Identity& identity);

  const LoadOptions& options_;
  bool whole_files_;
  std::map<const io::File*, std::shared_ptr<std::byte>> mappings_;
};

}  // namespace tenfold::loading
