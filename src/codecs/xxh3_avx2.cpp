// On x86 this file alone is compiled with -mavx2. It must use nothing inline from the standard
// library, which the linker could then choose for everyone.
#include "codecs/xxh3.h"

void tenfold::codecs::update_xxh3_with_avx2(void* state, const void* bytes, std::size_t size) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state), bytes, size);
}
