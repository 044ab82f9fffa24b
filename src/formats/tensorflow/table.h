/// LevelDB's sorted table, which a checkpoint's index is.
#pragma once

#include <map>
#include <string>

#include "formats/format.h"

namespace tenfold::formats::tensorflow {

bool ends_as_table(const ByteSource& file);

/// Every key with its value. The blocks' checksums are checked.
std::map<std::string, std::string> read_table(const InputFile& file);

/// The CRC-32C that a stored checksum stands for. LevelDB and TensorFlow store them scrambled.
std::uint32_t unmasked(std::uint32_t stored);

}  // namespace tenfold::formats::tensorflow
