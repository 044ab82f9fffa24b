/// Getting the bytes of one version of one file.
#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "core/fork.h"
#include "stores/http/client.h"

namespace tenfold::http {

class Download {
 public:
  /// Fetches the file's first bytes, and records its size and version. If the server ignores
  /// ranges, it calls `on_whole`, perhaps more than once, and downloads the whole file.
  Download(Client& client, std::string url, const std::function<void()>& on_whole);

  std::uint64_t size() const { return size_; }
  /// The ETag and the modification time; empty if the server gives neither.
  const std::string& version() const { return version_; }
  /// Hands over the bytes that the constructor fetched: the head, or the whole file. Call it once.
  SourcePtr take_first() { return std::move(first_); }

  /// Fills `out` over one connection, resuming where it stopped if the connection breaks. Throws if
  /// the file has changed on the server. Any thread may call it.
  void read(std::uint64_t offset, std::span<std::byte> out);

 private:
  void start(const std::function<void()>& on_whole);
  /// Where the redirects lead when no range is asked for.
  std::string resolve();
  /// Moves `offset` and `out` past what arrives.
  void attempt_read(std::uint64_t& offset, std::span<std::byte>& out);

  Client& client_;
  std::string url_;
  std::uint64_t size_ = 0;
  std::string version_;
  SourcePtr first_;
  /// Guards `shortcut_`.
  ForkSafeMutex mutex_;
  /// Where the redirects from `url_` led last time.
  std::string shortcut_;
};

}  // namespace tenfold::http
