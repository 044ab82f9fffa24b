#include "io/identity.h"

#include <algorithm>
#include <functional>

namespace tenfold {
namespace {

/// Multiplying by an odd number spreads the low bits up, and the shift brings the high ones down.
std::uint64_t mix(std::uint64_t hash, std::uint64_t next) {
  const std::uint64_t product = (hash ^ next) * 0x9e37'79b9'7f4a'7c15;
  return product ^ (product >> 32);
}

}  // namespace

ByteSource::Identity ByteSource::identity() const { return {.origin = this}; }

bool ByteSource::Identity::has_bytes_of(const Identity& other) const {
  if (offset != other.offset) return false;
  if (origin == other.origin) return true;
  const auto is_same = [](const SourcePtr& a, const SourcePtr& b) {
    return a->size() == b->size() && a->identity() == b->identity();
  };
  return operation != nullptr && other.operation != nullptr && *operation == *other.operation &&
         std::ranges::equal(origin->inputs(), other.origin->inputs(), is_same);
}

std::size_t ByteSource::Identity::hash() const {
  std::uint64_t result = mix(0, offset);
  if (operation == nullptr) return mix(result, reinterpret_cast<std::uintptr_t>(origin));
  for (const std::uint64_t parameter : operation->parameters) result = mix(result, parameter);
  for (const SourcePtr& input : origin->inputs()) {
    const Identity identity = input->identity();
    result = mix(mix(result, identity.hash()), reinterpret_cast<std::uintptr_t>(identity.owner));
  }
  return result;
}

}  // namespace tenfold
