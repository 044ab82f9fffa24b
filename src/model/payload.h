#pragma once

#include <tenfold/archive.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tenfold {

/// What a file holds besides tensors and metadata, such as a graph. Its format keeps it when
/// writing the archive again; for any other it is a loss.
class Payload {
 public:
  /// A checksum that no single tensor's source has, such as that of a whole file.
  struct Check {
    /// Gives the bytes, as a source whose `check` compares that checksum.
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
  /// The paths of HDF5's groups, such as "a/b", that are empty or have attributes. Other groups
  /// follow from the tensors' names. A group's attribute is the metadata whose key is its path, a
  /// slash and the attribute's name.
  std::vector<std::string> groups;
  /// A tensor of which the file, which one rank saved, holds only some slices.
  struct Sliced {
    Shape shape{};
    /// How many ranks share it.
    std::uint64_t ranks = 0;
    /// Where each slice starts, and the name of the file's tensor that holds it.
    std::vector<std::pair<Shape, std::string>> slices{};
    /// Why the slices cannot be placed; empty if they can.
    std::string obstacle{};
  };
  /// By the names that they would have as whole tensors.
  std::vector<std::pair<std::string, Sliced>> sliced;
  /// Whether the shapes were inferred from slices, so that a lost last slice makes them too small.
  bool has_inferred_shapes = false;

  /// The sources of quantized weights and their scales, as they were before tensors were left out
  /// or renamed. After that, the names may no longer tell them from ordinary floats.
  std::set<SourcePtr> quantized;

  /// What Python would import to unpickle the file.
  std::set<std::string> imports;

  /// The file that it came from.
  SourcePtr source;
  /// A file beside that one which holds some of its data.
  struct Sibling {
    std::function<SourcePtr()> open;
    /// Known if the model records the file's size and digest, and so needs exactly these bytes.
    std::optional<std::uint64_t> size{};
  };
  std::vector<Sibling> siblings;

  /// Payloads are shared between copies of an archive, so this gives the archive a copy to change.
  /// The copy has only these fields. `payload_as` still finds the format's own payload behind it.
  static Payload& edit(Archive& archive);
  /// Notes a fault that does not keep the tensors from being read, for `verify` to report.
  void add_fault(std::string message);
  /// Takes on the checksums and groups of an archive whose tensors have joined this one's.
  void absorb(const Archive& other);
  /// Has the checksums of `input` checked when all of `archive`, which is computed from it, is
  /// saved.
  static void check_too(Archive& archive, const Archive& input);

  /// The payload as its format made it, before any `edit`.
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
