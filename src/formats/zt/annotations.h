/// A manifest sorts its keys and has one kind of integer, so it loses the order of the tensors and
/// of the metadata, and the metadata's exact types. One extra attribute records those.
#pragma once

#include <tenfold/archive.h>

#include <string_view>

namespace tenfold::formats::zt {

constexpr std::string_view annotations_key = "tenfold.types/1";

/// Adds that attribute to `metadata` if a type would be lost or the archive's order matters.
/// Otherwise it adds nothing, so that the file is what the ztensor package would write.
void annotate(Attributes& metadata, const Archive& archive);

/// Removes the attribute from the metadata, and restores the types and the order where they still
/// match the archive. Returns whether the attribute was there.
bool apply_annotations(Archive& archive);

}  // namespace tenfold::formats::zt
