/// One HTTP exchange.
#pragma once

#include <tenfold/error.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stores/http/location.h"

namespace tenfold::http {

struct Response {
  long status = 0;
  /// By their names in lowercase.
  std::map<std::string, std::string, std::less<>> headers{};
  /// Unless a receiver took it.
  std::string body{};
  /// The URL that answered, and the one that it redirects to.
  std::string url{};
  std::string redirect{};

  bool is_success() const { return status / 100 == 2; }
  /// Empty if it is absent.
  std::string header(std::string_view name) const;
};

struct Request {
  std::string method = "GET";
  std::string url{};
  std::vector<std::string> headers{};
  std::span<const std::byte> body{};
  /// Takes a successful response's body as it comes. The first call has no bytes.
  std::function<void(const Response&, std::span<const std::byte>)> receiver{};
  /// Whether the server may rightly be silent for minutes.
  bool is_slow = false;
};

/// A failure that may pass.
class Transient : public Error {
 public:
  explicit Transient(std::string message) : Error(ErrorKind::io, std::move(message)) {}

  bool is_timeout = false;
  /// How long the server asked to be left alone.
  std::chrono::seconds retry_after{0};
};

/// Stays open between requests. One thread uses it at a time.
class Connection {
 public:
  Connection();

  /// Does not follow redirects. The service's credentials go only to its own origin.
  Response send(const Service& service, const Request& request);

  /// Forgets the sockets without a word on them, for a forked child whose parent still uses them.
  void abandon();

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace tenfold::http
