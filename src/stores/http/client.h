/// Requests to one service: shared connections, redirects, errors and retries.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

#include "core/fork.h"
#include "stores/http/connection.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// HTTP 403. S3 also answers so for a missing object, if the caller may not list the bucket.
class Forbidden : public Error {
 public:
  explicit Forbidden(std::string message) : Error(ErrorKind::io, std::move(message)) {}
};

/// Sends requests to one service over a pool of connections. Any thread may call it.
class Client {
 public:
  explicit Client(Service service) : service_(std::move(service)) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Sends the request once, following the redirects of a GET. Throws `Transient` for a failure
  /// that is worth retrying; a response with any other status is returned.
  Response attempt(Request request);
  /// Sends the request, retrying transient failures. Throws unless the response is a success.
  Response send(const Request& request);

  /// Throws the error for a response that is not a success. The message has none of the server's
  /// free text, which may quote the credentials.
  [[noreturn]] void fail_with(const Response& response) const;

  /// How many requests are under way.
  std::size_t busy();

 private:
  /// Makes one round trip on a pooled connection, waiting for one if all are busy.
  Response exchange(const Request& request);
  /// In a forked child, abandons the idle connections, whose sockets the parent still uses.
  void forget_parents_connections();

  Service service_;
  ForkSafeMutex mutex_{[this] { abandon(freed_); }};
  std::condition_variable freed_;
  std::vector<Connection> idle_;
  std::size_t busy_ = 0;
  pid_t process_ = ::getpid();
};

/// Paces the retries of one request.
class Backoff {
 public:
  /// Sleeps before the next attempt, about twice as long each time, plus any wait that the server
  /// asked for. Throws instead after too many failures, or if the server asks for too long a wait.
  void wait_after(const Transient& failure);

 private:
  int attempts_ = 0;
  int timeouts_ = 0;
  std::chrono::seconds asked_{0};
};

/// Calls `attempt` and returns its result, retrying each time it throws `Transient` until `Backoff`
/// gives up.
template <class Attempt>
auto retrying(const Attempt& attempt) {
  for (Backoff backoff;;) {
    try {
      return attempt();
    } catch (const Transient& failure) {
      backoff.wait_after(failure);
    }
  }
}

}  // namespace tenfold::http
