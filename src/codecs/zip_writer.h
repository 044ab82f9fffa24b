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
  /// For a head that depends on the earlier members: called once they are written, and gives as
  /// many bytes in its place.
  std::function<std::string()> final_head{};
};

/// Writes a zip that depends on nothing but its members: no times, owners or thread counts.
class Writer {
 public:
  /// Stored members start at multiples of `alignment`.
  Writer(std::vector<Member> members, Method method, std::uint64_t alignment);

  /// These two are known beforehand only if members are stored.
  std::optional<std::uint64_t> size() const { return size_; }
  std::optional<std::uint64_t> body_offset(std::size_t member) const;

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
