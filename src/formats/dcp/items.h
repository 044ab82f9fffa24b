/// The items in a checkpoint's .distcp files. Each is a whole file as torch.save writes it.
#pragma once

#include <memory>
#include <string>

#include "formats/format.h"

namespace tenfold::formats::dcp {

/// One .distcp file. It is opened when an item is first read.
class DataFile : public std::enable_shared_from_this<DataFile> {
 public:
  DataFile(const ReadContext& context, std::string name);

  struct Place {
    ByteRange range;
    bool is_zstd;
  };

  /// The item's tensors and tree.
  Archive read(const Place& place) const;
  /// The bytes of an item that is one tensor. Reading them throws if it is not as described.
  SourcePtr slice(const Place& place, DType dtype, const Shape& shape) const;

 private:
  Archive read(const Place& place, std::uint64_t most_bytes) const;

  std::function<SourcePtr()> open_;
  MemberReader read_member_;
  OpenOptions options_;
};

}  // namespace tenfold::formats::dcp
