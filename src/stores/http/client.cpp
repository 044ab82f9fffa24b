// A request passes through three layers. `exchange` borrows a connection from a bounded pool for
// one round trip. `attempt` follows redirects, and throws `Transient` for a status that is worth
// retrying. `send` retries with exponential backoff, and turns a final failure into an error that
// says what to check. A forked child abandons the connections that it inherited.
#include "stores/http/client.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <pugixml.hpp>
#include <random>
#include <thread>

#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "stores/http/aws.h"
#include "stores/http/hub.h"
#include "stores/http/settings.h"
#include "stores/http/url.h"
#include "stores/servers.h"

namespace tenfold::http {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_connections = 32;
constexpr int most_redirects = 10;
constexpr int most_attempts = 7;
constexpr int most_timeouts = 3;
constexpr auto most_asked_wait = 300s;

/// A field of S3's error, or else a header. Empty unless it is one word, which is safe to print.
std::string word_in(const Response& response, const char* field, std::string_view header) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  std::string word = document.child("Error").child_value(field);
  if (word.empty()) word = response.header(header);
  return is_plain_word(word, "-") && word.size() <= 64 ? word : "";
}

/// S3's or the hub's word for what went wrong, as in "NoSuchKey"; or empty.
std::string code_of(const Response& response) { return word_in(response, "Code", "x-error-code"); }

std::string describe(const Response& response) {
  const std::string code = code_of(response);
  return fmt::format("HTTP {}{}{}", response.status, code.empty() ? "" : " ", code);
}

/// Whether the status reports a temporary failure, so that a retry may succeed.
bool may_pass(const Response& response) {
  if (response.status >= 500) return response.status != 501 && response.status != 505;
  return response.status == 408 || response.status == 429 ||
         (response.status == 400 && code_of(response) == "RequestTimeout");
}

/// Returns the wait that the server asks for, in `Retry-After` or in the hub's header for its
/// quota, as in `RateLimit: "resolvers";r=0;t=120`.
std::chrono::seconds wait_asked_by(const Response& response) {
  std::string seconds = response.header("retry-after");
  const std::string quota = response.status == 429 ? response.header("ratelimit") : "";
  if (const auto at = quota.find(";t="); seconds.empty() && at != std::string::npos)
    seconds = quota.substr(at + 3);
  return std::chrono::seconds(std::clamp(std::strtol(seconds.c_str(), nullptr, 10), 0L, 86'400L));
}

/// Where a response leads, as a URL without a login.
std::string follow(const Response& response) {
  // libcurl resolves a relative target, but may rewrite the escapes that a signature covers.
  const std::string written = response.header("location");
  const std::string resolved = response.redirect.substr(0, response.redirect.find_first_of("?#"));
  const std::string query = written.substr(std::min(written.size(), written.find('?')));
  std::optional<Url> next;
  try {
    next.emplace(stores::is_url(written) ? written : resolved + query);
  } catch (const Error& error) {
    fail(ErrorKind::io, "the server redirects, but {}", error.message());
  }
  if (Url(response.url).is_secure() && !next->is_secure())
    fail(ErrorKind::io, "the server redirects from https to {}, which is not encrypted",
         next->origin);
  return next->origin + next->path + next->query;
}

/// Where a URL of the service as it was given is to be found now.
std::string reroute(const std::string& url, const Service& given, const Service& now) {
  for (const auto base : {&Service::root, &Service::tree}) {
    const std::string& old = given.*base;
    if (!old.empty() && (url.starts_with(old + '/') || url.starts_with(old + '?')))
      return now.*base + url.substr(old.size());
  }
  return url;
}

}  // namespace

Client::~Client() { forget_parents_connections(); }

void Client::forget_parents_connections() {
  if (std::exchange(fork_depth_, fork_depth()) == fork_depth()) return;
  std::ranges::for_each(idle_, &Connection::abandon);
  idle_.clear();
  busy_ = 0;
}

std::size_t Client::busy() {
  const std::scoped_lock lock(mutex_);
  return busy_;
}

std::shared_ptr<const Service> Client::service() {
  const std::scoped_lock lock(mutex_);
  return service_;
}

Response Client::exchange(const Service& service, const Request& request) {
  const std::string origin = Url(request.url).origin;
  auto lock = mutex_.hold();
  forget_parents_connections();
  io::Job::wait(freed_, lock, [&] { return busy_ < most_connections; });
  if (idle_.empty()) idle_.emplace_back();
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  ++busy_;
  lock.unlock();
  const auto give_back = [&] {
    lock.lock();
    --busy_;
    freed_.notify_one();
    idle_.push_back(std::move(connection));
  };
  Response response;
  try {
    response = connection.send(service, request);
  } catch (const UnknownHost& error) {
    connection = Connection();  // Older libcurls cannot use the handle again.
    give_back();
    if (reached_.contains(origin)) throw Transient(error.message());
    throw;
  } catch (...) {
    give_back();
    throw;
  }
  give_back();
  reached_.insert(origin);
  return response;
}

bool Client::follow_region(const Service& used, const Response& response) {
  if (used.kind != Service::Kind::s3 || response.is_success()) return false;
  const std::string region = word_in(response, "Region", "x-amz-bucket-region");
  if (region.empty() || region == used.region) return false;
  const std::scoped_lock lock(mutex_);
  service_ = std::make_shared<Service>(in_region(given_, region));
  return true;
}

void Client::pin_commit(const Service& used, const Response& response) {
  const std::string commit = response.header("x-repo-commit");
  if (used.kind != Service::Kind::hub || !used.commit.empty() || !is_commit(commit)) return;
  const std::scoped_lock lock(mutex_);
  if (service_->commit.empty()) service_ = std::make_shared<Service>(at_commit(given_, commit));
  if (service_->commit != commit) throw Transient("the repository has a new commit");
}

void Client::fail_for_now(const Response& response) {
  Transient error("the server answers " + describe(response));
  error.retry_after = wait_asked_by(response);
  if (error.retry_after > 0s && error.retry_after <= most_asked_wait &&
      !has_told_of_wait_.exchange(true)) {
    io::Job::warn(fmt::format("{}: {}; waiting {} seconds, as it asks", given_.origin,
                              error.message(), error.retry_after.count()));
  }
  throw std::move(error);
}

Response Client::attempt(Request request) {
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    const std::shared_ptr<const Service> now = service();
    Request routed = request;
    routed.url = reroute(request.url, given_, *now);
    Response response = exchange(*now, routed);
    if (may_pass(response)) fail_for_now(response);
    if (follow_region(*now, response)) continue;
    pin_commit(*now, response);
    if (response.redirect.empty() || request.method != "GET") return response;
    request.url = follow(response);
  }
  fail(ErrorKind::io, "the server redirects more than {} times", most_redirects);
}

Response Client::send(const Request& request) {
  Response response = retrying([&] { return attempt(request); });
  if (!response.is_success()) fail_with(response);
  return response;
}

void Client::fail_with(const Response& response) const {
  const std::string answer = describe(response);
  if (response.status == 404 || response.status == 410)
    fail(ErrorKind::file_not_found, "it is not on the server ({})", answer);
  if (response.status != 401 && response.status != 403)
    fail(ErrorKind::io, "the server answers {}", answer);
  std::string message = fmt::format("access is denied ({})", answer);
  const bool is_anonymous = given_.login.empty() && given_.token_header.empty();
  if (given_.kind == Service::Kind::s3) {
    message += is_anonymous ? "; check the name, and set AWS_ACCESS_KEY_ID and "
                              "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
                            : "; check the name, and the rights of your AWS credentials";
  } else if (given_.kind == Service::Kind::hub) {
    message +=
        is_anonymous
            ? "; check the name, and run `hf auth login` or set HF_TOKEN"
            : "; check the name, and the rights of your token (HF_TOKEN, or `hf auth login`)";
  }
  if (response.status == 403) throw Forbidden(message);
  throw Error(ErrorKind::io, message);
}

void Backoff::wait_after(const Transient& failure) {
  timeouts_ += failure.is_timeout ? 1 : 0;
  if (++attempts_ == most_attempts || timeouts_ == most_timeouts)
    fail(ErrorKind::io, "{}; gave up after {} attempts", failure.message(), attempts_);
  asked_ += failure.retry_after;
  if (asked_ > most_asked_wait)
    fail(ErrorKind::io, "{}, and asks for a wait of {} seconds", failure.message(),
         failure.retry_after.count());
  // Connections that failed together should not come back together.
  std::random_device random;
  const auto pause = 50ms * (1 << attempts_) * std::uniform_real_distribution(0.5, 1.0)(random);
  const auto end = std::chrono::steady_clock::now() + pause + failure.retry_after;
  while (std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(10ms);
    io::Job::poll();
  }
}

}  // namespace tenfold::http
