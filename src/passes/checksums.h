/// Digests of tensors in the metadata, for formats that have no checksums of their own.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/execution.h>

#include <string_view>

#include "formats/format.h"

namespace tenfold::passes {

/// Its text is a JSON object from names to "xxh3:" and the digest of the tensor's bytes.
constexpr std::string_view checksums_key = "tenfold.checksums/1";
/// Its text is a JSON object from the same names to their types and shapes, as in "float32[3, 5]".
constexpr std::string_view shapes_key = "tenfold.shapes/1";

/// Moves the digests out of the metadata and onto the tensors, so that none can go stale.
Archive attach_checksums(Archive archive, const formats::InputFile& file);
/// Leaves the tensors without those digests.
Archive forget_checksums(Archive archive);

/// Throws if a checksum that the payload holds is wrong. One that also covers a tensor which the
/// archive lacks is passed over, so that a part of a file costs only its own bytes.
void check_shared_checksums(const Archive& archive, const Execution& execution);

/// Puts a placeholder for each tensor's digest in the metadata, and has the tensors hashed as they
/// are written. `fill_in` is set to the function that then replaces the placeholders.
Archive record_checksums(Archive archive, formats::FillIn& fill_in);

}  // namespace tenfold::passes
