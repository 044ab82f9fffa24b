#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "io/sink.h"
#include "stores/http/client.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// Whether the bucket has this object; nothing if it will not say.
std::optional<bool> exists(Client& client, const Location& location);

/// An S3 multipart upload. The object appears on `publish`; without that, the upload is aborted.
class Upload final : public io::Sink {
 public:
  /// The file may be up to twice `expected_size`, or 80 GB.
  Upload(Client& client, Location location, std::uint64_t expected_size);
  ~Upload() override;

  void reserve(std::uint64_t /*size*/) override {}

  /// Ends writing. The server has every part when this returns.
  void finish();
  /// With `only_if_absent`, the server refuses to replace an object.
  void publish(bool only_if_absent);

 private:
  void store(std::uint64_t offset, std::span<const std::byte> bytes) override;
  /// Starts sending a part, once few enough are under way.
  void send_part(std::uint64_t number);
  void await_oldest();
  std::string url_with(const std::string& parameters) const;

  Client& client_;
  Location location_;
  std::uint64_t part_size_;
  std::string id_;
  std::uint64_t size_ = 0;
  /// By their numbers, from 0: the parts that are not yet sent, and the ETags of those that are.
  std::map<std::uint64_t, std::string> unsent_;
  std::map<std::uint64_t, std::string> tags_;
  std::atomic<bool> stopping_ = false;
  std::deque<std::pair<std::uint64_t, std::future<std::string>>> under_way_;
};

}  // namespace tenfold::http
