/// Getting the bytes of one version of one file.
#pragma once

#include <tenfold/byte_source.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "stores/http/client.h"

namespace tenfold::http {

class Download {
 public:
  /// Asks for the first bytes, and pins the version that it gets. If the server sends all of the
  /// file instead, it calls `on_whole` and takes it.
  Download(Client& client, std::string url, const std::function<void()>& on_whole);

  std::uint64_t size() const { return size_; }
  /// What came at first: the head, or the whole file.
  SourcePtr take_first() { return std::move(first_); }

  /// On one connection. After a break it goes on where it stopped. Any thread may call it.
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
  /// Where the redirects led last time.
  std::mutex mutex_;
  std::string shortcut_;
};

}  // namespace tenfold::http
