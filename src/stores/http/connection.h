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
  /// Keyed by their names in lowercase.
  std::map<std::string, std::string, std::less<>> headers{};
  /// Empty if the request's `receiver` took the body.
  std::string body{};
  /// The URL that answered.
  std::string url{};
  /// The URL that the response redirects to; empty if it is no redirect.
  std::string redirect{};

  bool is_success() const { return status / 100 == 2; }
  /// Returns the value of a header, named in lowercase, or an empty string if it is absent.
  std::string header(std::string_view name) const;
};

struct Request {
  std::string method = "GET";
  /// An http or https URL.
  std::string url{};
  /// Whole lines, as in "Range: bytes=0-99".
  std::vector<std::string> headers{};
  std::span<const std::byte> body{};
  /// If set, it is given a successful response's body piece by piece. The first call has no bytes,
  /// so that it can check the headers. If it throws, the transfer ends.
  std::function<void(const Response&, std::span<const std::byte>)> receiver{};
  /// Whether the server may rightly be silent for minutes.
  bool is_slow = false;
};

/// A failure that a retry may cure, such as a dropped connection or HTTP 503.
class Transient : public Error {
 public:
  explicit Transient(std::string message) : Error(ErrorKind::io, std::move(message)) {}

  bool is_timeout = false;
  /// How long the server asked to be left alone.
  std::chrono::seconds retry_after{0};
};

/// A failed look-up of a host's name.
class UnknownHost : public Error {
 public:
  explicit UnknownHost(std::string message) : Error(ErrorKind::io, std::move(message)) {}
};

/// Stays open between requests. One thread uses it at a time.
class Connection {
 public:
  Connection();

  /// Sends one request and returns the response, whatever its status; redirects are not followed.
  /// Throws if the transfer fails. The service's credentials go only to its own origin.
  Response send(const Service& service, const Request& request);

  /// Lets go of the sockets without closing them or sending anything, for a forked child whose
  /// parent still uses them. The connection must not be used afterwards.
  void abandon();

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace tenfold::http
