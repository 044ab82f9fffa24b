#pragma once

#include <tenfold/byte_source.h>

#include <cstdint>
#include <functional>

namespace tenfold::io {

using Opener = std::function<SourcePtr()>;

/// Calls `open` until it has once succeeded, and then gives that source every time.
Opener open_once(Opener open);

/// A source of a known size that is opened when its bytes are first wanted, so that a model lists
/// without its other files. `access` is what it is expected to have.
SourcePtr deferred(std::uint64_t size, Opener open, ByteSource::Access access = {});

/// The same for a piece of a tensor, which is also opened to ask for its checksum or its access.
SourcePtr deferred_piece(std::uint64_t size, Opener open);

}  // namespace tenfold::io
