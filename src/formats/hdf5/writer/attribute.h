#pragma once

#include <tenfold/value.h>

#include <string>
#include <string_view>
#include <vector>

#include "formats/hdf5/writer/heap.h"
#include "formats/hdf5/writer/object.h"

namespace tenfold::formats::hdf5 {

/// Turns values into attribute messages, and records those that lose their type or are left out.
class AttributeWriter {
 public:
  /// String values are stored in `heap`.
  explicit AttributeWriter(GlobalHeapWriter& heap) : heap_(heap) {}

  /// Appends a message to `attributes`, which keeps a view of `name`. A value that HDF5 cannot hold
  /// is written as JSON text, and an attribute with an impossible name is dropped. `label` names
  /// the attribute in `losses`.
  void add(NamedMessages& attributes, std::string_view name, const Value& value,
           const std::string& label);
  /// Records that an attribute is left out.
  void drop(const std::string& label) { dropped_.push_back(label); }

  /// Describes what was lost, in phrases that complete "cannot hold ...".
  std::vector<std::string> losses() const;

 private:
  GlobalHeapWriter& heap_;
  std::vector<std::string> retyped_;
  std::vector<std::string> dropped_;
};

}  // namespace tenfold::formats::hdf5
