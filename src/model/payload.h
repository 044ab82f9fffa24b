#pragma once

#include <tenfold/archive.h>

#include <functional>
#include <string>
#include <vector>

namespace tenfold {

/// What a file holds besides tensors and metadata, such as a graph. Its format keeps it when
/// writing the archive again; for any other it is a loss.
class Payload {
 public:
  /// A checksum that no single tensor's source has, such as that of a whole file.
  struct Check {
    std::function<SourcePtr()> open;
    /// The tensors that its checksum covers.
    std::vector<std::string> tensors{};
    /// Whether it also covers tensors that were left out before a rename, and so have no name here.
    bool covers_more = false;
  };

  Payload() = default;
  Payload& operator=(const Payload&) = delete;
  virtual ~Payload() = default;

  /// The id of the format that keeps it.
  std::string format;
  /// As in "the ONNX graph"; empty if nobody would miss it.
  std::string description;
  /// Whether the order of the tensors and of the metadata means something to the file's readers.
  bool keeps_order = false;
  /// Whether the file had checksums in its metadata. A rewrite then gets fresh ones.
  bool had_checksums = false;
  std::vector<Check> checks;
  /// The paths, such as "a/b", of groups that the tensors' names may not imply, and of those that
  /// have attributes. Their attributes are the metadata whose keys start with a path and a slash.
  std::vector<std::string> groups;
  /// The file that it came from, and the files beside it that hold its data.
  SourcePtr source;
  std::vector<std::function<SourcePtr()>> siblings;

  /// Gives the archive a payload that is safe to edit, and in which `payload_as` finds the old one.
  static Payload& edit(Archive& archive);
  /// Takes on the checksums and groups of an archive whose tensors have joined this one's.
  void absorb(const Archive& other);

  const Payload& original() const { return original_ ? *original_ : *this; }

 private:
  Payload(const Payload&) = default;

  std::shared_ptr<const Payload> original_;
};

/// Null unless the archive has a payload of this class.
template <class Kind>
const Kind* payload_as(const Archive& archive) {
  return archive.payload() ? dynamic_cast<const Kind*>(&archive.payload()->original()) : nullptr;
}

}  // namespace tenfold
