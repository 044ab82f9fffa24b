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

/// Returns whether the bucket has this object, or nullopt if the server answers HTTP 403.
std::optional<bool> exists(Client& client, const Location& location);

/// An S3 multipart upload. The object appears on `publish`; without that, the upload is aborted.
class Upload final : public io::Sink {
 public:
  /// Starts the upload on the server. `expected_size` sets the size of the parts, which leaves room
  /// for a file of about twice that size, and always for 80 GB.
  Upload(Client& client, Location location, std::uint64_t expected_size);
  /// Aborts the upload unless it was published, trying for about five seconds at most.
  ~Upload() override;

  /// Does nothing, since the size of the parts is already fixed.
  void reserve(std::uint64_t /*size*/) override {}

  /// Ends writing. The server has every part when this returns.
  void finish();
  /// Makes the object appear; call it after `finish`. With `only_if_absent`, it asks the server not
  /// to replace an object, and throws `file_exists` if the server refuses for that reason.
  /// Returns false, with nothing done, if the server does not take such a condition.
  bool publish(bool only_if_absent);

 private:
  /// Copies the bytes into their parts, and starts sending the parts that are complete.
  void store(std::uint64_t offset, std::span<const std::byte> bytes) override;
  /// Starts sending a part, once few enough are under way.
  void send_part(std::uint64_t number);
  /// Waits for the oldest part under way, and records its ETag.
  void await_oldest();
  std::string url_with(const std::string& parameters) const;

  Client& client_;
  Location location_;
  std::uint64_t part_size_;
  std::string id_;
  std::uint64_t size_ = 0;
  /// The bytes of the parts that are not yet sent, by part number from 0.
  std::map<std::uint64_t, std::string> unsent_;
  /// The ETags of the parts that the server has, by part number from 0.
  std::map<std::uint64_t, std::string> tags_;
  std::atomic<bool> stopping_ = false;
  std::deque<std::pair<std::uint64_t, std::future<std::string>>> under_way_;
};

}  // namespace tenfold::http
