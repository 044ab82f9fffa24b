#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "codecs/zip_records.h"
#include "io/job.h"
#include "io/read.h"
#include "io/sink.h"

namespace tenfold::codecs::zip {

/// A member's bytes are `head` and then `body`.
struct Member {
  std::string name;
  std::string head;
  io::Input body;
  /// Optional, for a head that depends on the earlier members. It is called once they are written,
  /// and returns the bytes to write instead of `head`, which must have the same length.
  std::function<std::string()> final_head{};
};

/// Writes a zip that depends on nothing but its members: no times, owners or thread counts.
class Writer {
 public:
  /// Plans the zip. `method` is `stored` or `deflate`. The data of stored members starts at
  /// multiples of `alignment`, which may be at most 32768.
  Writer(std::vector<Member> members, Method method, std::uint64_t alignment);

  /// The size of the whole zip, or nullopt if the members are compressed.
  std::optional<std::uint64_t> size() const { return size_; }
  /// Where a member's body will start in the zip, or nullopt if the members are compressed.
  std::optional<std::uint64_t> body_offset(std::size_t member) const;

  /// Writes the zip to an empty sink, reading and compressing on the job's threads.
  void write(io::Sink& sink, io::Job& job) const;

 private:
  Entry entry_at(std::size_t member, std::uint64_t offset) const;
  std::string local_header(const Entry& entry) const;

  std::vector<Member> members_;
  Method method_;
  std::uint64_t alignment_;
  std::vector<std::uint64_t> body_offsets_;
  std::optional<std::uint64_t> size_;
};

}  // namespace tenfold::codecs::zip
