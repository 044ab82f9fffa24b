/// xxHash, compiled in from its header. Not every system's library picks SIMD code at run time, so
/// the loop is compiled twice here.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstddef>

namespace tenfold::codecs {

/// `XXH3_64bits_update` for a CPU with AVX2. Only x86 has it.
void update_xxh3_with_avx2(void* state, const void* bytes, std::size_t size);

}  // namespace tenfold::codecs
