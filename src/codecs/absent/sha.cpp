// Takes the place of codecs/sha.cpp in a build without libcrypto.
#include "codecs/digest.h"
#include "core/fail.h"

namespace tenfold::codecs {

std::unique_ptr<Hasher> start_sha(Algorithm algorithm) {
  fail(ErrorKind::unsupported, "this build of Tenfold has no {}", to_string(algorithm));
}

}  // namespace tenfold::codecs
