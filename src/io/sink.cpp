#include "io/sink.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/text.h"
#include "io/stream.h"

namespace tenfold::io {
namespace {

/// From this size on, a system call costs less than a copy.
constexpr std::size_t large_write = 64 << 10;
constexpr std::size_t most_pending = 1 << 20;

}  // namespace

void Sink::write(std::span<const std::byte> bytes) {
  if (bytes.size() >= large_write) {
    flush();
    store(stored_, bytes);
    stored_ += bytes.size();
    return;
  }
  if (pending_.size() + bytes.size() > most_pending) flush();
  pending_ += as_text(bytes);
}

void Sink::write(std::string_view bytes) { write(bytes_of(bytes)); }

std::optional<Sink::Claim> Sink::claim(std::span<const std::byte> bytes) {
  if (bytes.size() < large_write || !stores_in_any_order()) {
    write(bytes);
    return std::nullopt;
  }
  flush();
  return Claim{std::exchange(stored_, stored_ + bytes.size()), bytes};
}

unsigned Sink::most_writers(const Job& job) { return std::clamp(job.threads() / 2, 1U, 8U); }

void Sink::write(std::span<const Input> inputs, Job& job) {
  // Memory needs no reading ahead, and the system takes long writes faster than short ones.
  constexpr std::size_t long_write = 8 << 20;
  std::vector<Claim> claims;
  for (; !inputs.empty(); inputs = inputs.subspan(1)) {
    const auto memory = inputs[0].in_memory();
    if (!memory) break;
    inputs[0].check();
    for (std::size_t at = 0; at < memory->size(); at += long_write) {
      const auto piece = memory->bytes().subspan(at, std::min(long_write, memory->size() - at));
      const auto place = claim(piece);
      place ? claims.push_back(*place) : job.advance(piece.size());
    }
  }
  std::atomic<std::size_t> next = 0;
  job.run(claims.size() > 1 ? most_writers(job) : 1, [&] {
    for (std::size_t i = next++; i < claims.size(); i = next++) {
      fill(claims[i]);
      job.advance(claims[i].bytes.size());
    }
  });
  stream(inputs, {.sink = this}, job);
}

void Sink::pad_to(std::uint64_t offset) {
  const std::uint64_t gap = offset - position();
  if (gap < large_write / 4) {
    pending_.append(gap, '\0');
  } else {
    flush();
    stored_ = offset;
  }
}

void Sink::end_at(std::uint64_t size) {
  if (size == position()) return;
  pad_to(size - 1);
  pending_ += '\0';
}

void Sink::write_draft(std::string_view bytes) {
  draft_begin_ = position();
  draft_end_ = draft_begin_ + bytes.size();
  write(bytes);
}

void Sink::patch(std::string_view bytes) {
  if (draft_begin_ >= stored_) {
    pending_.replace(draft_begin_ - stored_, bytes.size(), bytes);
  } else {
    store(draft_begin_, bytes_of(bytes));
  }
  draft_end_ = 0;
}

void Sink::flush() {
  if (pending_.empty()) return;
  store(stored_, bytes_of(pending_));
  stored_ += pending_.size();
  pending_.clear();
}

Buffer MemorySink::take() {
  flush();
  return Buffer(std::move(bytes_));
}

void MemorySink::store(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (offset < bytes_.size()) {
    std::ranges::copy(bytes, bytes_.data() + offset);
  } else {
    bytes_.resize(offset);
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }
}

}  // namespace tenfold::io
