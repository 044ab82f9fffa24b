/// Requests to one service: shared connections, redirects, errors and retries.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

#include "stores/http/connection.h"
#include "stores/http/location.h"

namespace tenfold::http {

/// HTTP 403, which S3 also says of an absent object to those who may not list the bucket.
class Forbidden : public Error {
 public:
  explicit Forbidden(std::string message) : Error(ErrorKind::io, std::move(message)) {}
};

class Client {
 public:
  explicit Client(Service service) : service_(std::move(service)) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// One attempt, through any redirects. A status that asks for another throws `Transient`.
  Response attempt(Request request);
  /// Retries, and throws unless the response is a success.
  Response send(const Request& request);

  /// The error for a response that is no success. It repeats none of the server's free text, which
  /// may quote the credentials.
  [[noreturn]] void fail_with(const Response& response) const;

  /// How many requests are under way.
  std::size_t busy();

 private:
  Response exchange(const Request& request);
  void forget_parents_connections();

  Service service_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<Connection> idle_;
  std::size_t busy_ = 0;
  pid_t process_ = ::getpid();
};

/// Waits longer after each failure, and then gives up.
class Backoff {
 public:
  void wait_after(const Transient& failure);

 private:
  int attempts_ = 0;
  int timeouts_ = 0;
  std::chrono::seconds asked_{0};
};

/// Calls `attempt` until it ends otherwise than with `Transient`.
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
