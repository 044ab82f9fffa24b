/// Reading whole sources. Each of these checks a source's checksum once it has read it all.
#pragma once

#include <tenfold/byte_source.h>
#include <tenfold/execution.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/job.h"

namespace tenfold::io {

/// A source to read, and the tensor to name if that fails.
struct Input {
  SourcePtr source;
  std::optional<std::string_view> tensor{};

  // These are the source's own functions, with the tensor named in any error. Each may be what
  // opens a file whose opening was put off.
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  void check() const;
  ByteSource::Identity identity() const;
  std::optional<Buffer> in_memory() const;
};

/// For each input, the position of the first that is the same stored bytes, tied or not. It reads
/// no data.
std::vector<std::size_t> first_of_same_storage(std::span<const Input> inputs);

/// Whether the bytes are equal. It reads up to the first difference. Checksums are not checked.
bool same_bytes(const Input& a, const Input& b);

/// The usual size of one read.
constexpr std::uint64_t base_chunk_size = 1 << 20;

/// How much of `source` to read at once: a multiple of `base_chunk_size`, at most 16 MiB.
std::uint64_t chunk_size(const ByteSource& source);

/// Hands `source` to `consume` chunk by chunk, on this thread.
void read_chunks(const ByteSource& source,
                 const std::function<void(std::span<const std::byte>)>& consume);

/// Fills each output from its input, in parallel. Only the sources touch the outputs, which may
/// therefore be device memory.
void read_all(std::span<const Input> inputs, std::span<const std::span<std::byte>> outputs,
              const Execution& execution);

}  // namespace tenfold::io
