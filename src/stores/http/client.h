/// Requests to one service: shared connections, redirects, errors and retries.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <set>
#include <string>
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
///
/// A server may say that a bucket is in another region, or which commit a branch is at. From then
/// on, requests for URLs of the service as it was given go to that region or that commit.
class Client {
 public:
  explicit Client(Service service) : given_(std::move(service)) {}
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

  /// The service, with what its server has said about it so far.
  std::shared_ptr<const Service> service();

  /// How many requests are under way.
  std::size_t busy();

 private:
  /// Makes one round trip on a pooled connection, waiting for one if all are busy.
  Response exchange(const Service& service, const Request& request);
  /// Takes up the region that a refusal names, and returns whether it is a new one.
  bool follow_region(const Service& used, const Response& response);
  /// Keeps to the first commit that the Hub names. Throws `Transient` for an answer from another.
  void pin_commit(const Service& used, const Response& response);
  [[noreturn]] void fail_for_now(const Response& response);
  /// In a forked child, abandons the idle connections, whose sockets the parent still uses.
  void forget_parents_connections();

  const Service given_;
  std::atomic<bool> has_told_of_wait_ = false;
  ForkSafeMutex mutex_{[this] { abandon(freed_); }};
  std::shared_ptr<const Service> service_ = std::make_shared<Service>(given_);
  /// The origins that have answered, so their names are known to resolve.
  std::set<std::string> reached_;
  std::condition_variable freed_;
  std::vector<Connection> idle_;
  std::size_t busy_ = 0;
  unsigned fork_depth_ = fork_depth();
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
