// Makes one HTTP request with libcurl. The handle is kept between requests, so its sockets stay
// open, but its options are set for each request and reset after it. libcurl's callbacks deliver
// the body and poll for cancellation. Network failures that a retry may cure become `Transient`.
#include "stores/http/connection.h"

#include <tenfold/version.h>

#include <algorithm>
#include <array>
#include <new>
#include <tuple>

#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "stores/http/curl.h"
#include "stores/http/signature.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

/// The state that libcurl's callbacks share. An exception must not pass through libcurl, so it is
/// caught here and rethrown after the transfer.
class Exchange {
 public:
  Exchange(CURL* handle, const Request& request) : handle_(handle), request_(request) {}

  static std::size_t on_data(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    return exchange.attempt([&] { exchange.take({data, size}); }) ? size : 0;
  }

  static std::size_t on_header(char* line, std::size_t /*one*/, std::size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    return exchange.attempt([&] { exchange.add_header({line, size}); }) ? size : 0;
  }

  static int on_progress(void* self, curl_off_t /*due*/, curl_off_t /*got*/, curl_off_t /*owed*/,
                         curl_off_t /*sent*/) {
    return static_cast<Exchange*>(self)->attempt(io::Job::poll) ? 0 : 1;
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  Response finish() {
    start();
    const char* next = nullptr;
    curl().easy_getinfo(handle_, CURLINFO_REDIRECT_URL, &next);
    if (next != nullptr) response_.redirect = next;
    return std::move(response_);
  }

 private:
  bool attempt(const std::function<void()>& work) noexcept {
    try {
      if (!failure_) work();
    } catch (...) {
      failure_ = std::current_exception();
    }
    return !failure_;
  }

  bool is_received() const { return request_.receiver && response_.is_success(); }

  void add_header(std::string_view line) {
    // The headers before a status line are a proxy's, or those of an interim response.
    if (line.starts_with("HTTP/")) return response_.headers.clear();
    const auto colon = line.find(':');
    if (colon == std::string_view::npos) return;
    std::string_view value = line.substr(colon + 1);
    value.remove_prefix(std::min(value.size(), value.find_first_not_of(" \t")));
    response_.headers.emplace(lowercase(line.substr(0, colon)),
                              value.substr(0, value.find_last_not_of(" \t\r\n") + 1));
  }

  void start() {
    if (response_.status != 0) return;
    response_.url = request_.url;
    curl().easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &response_.status);
    if (is_received()) request_.receiver(response_, {});
  }

  void take(std::string_view data) {
    constexpr std::size_t longest_body = 32 << 20;
    start();
    if (!is_received()) {
      response_.body += data;
    } else if (!data.empty()) {
      request_.receiver(response_, bytes_of(data));
    }
    if (response_.body.size() > longest_body)
      fail(ErrorKind::io, "the server's answer, HTTP {}, goes on too long", response_.status);
  }

  CURL* handle_;
  const Request& request_;
  Response response_;
  std::exception_ptr failure_;
};

[[noreturn]] void fail_transfer(CURLcode code, std::string_view detail) {
  if (code == CURLE_PEER_FAILED_VERIFICATION)
    fail(ErrorKind::io, "the server is not trusted: {}. SSL_CERT_FILE can name its authority",
         printable(detail));
  // Other details may quote a proxy's URL, with its password.
  const std::string_view reason = curl().easy_strerror(code);
  if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY)
    throw UnknownHost(fmt::format("the request failed: {}", reason));
  constexpr std::array passing{CURLE_COULDNT_CONNECT,  CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE,
                               CURLE_GOT_NOTHING,      CURLE_SEND_ERROR,         CURLE_RECV_ERROR,
                               CURLE_SSL_CONNECT_ERROR};
  if (std::ranges::count(passing, code) == 0) fail(ErrorKind::io, "the request failed: {}", reason);
  const bool is_timeout = code == CURLE_OPERATION_TIMEDOUT;
  Transient error(
      fmt::format("the connection {}: {}", is_timeout ? "timed out" : "failed", reason));
  error.is_timeout = is_timeout;
  throw std::move(error);
}

}  // namespace

std::string Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

Connection::Connection() : handle_(curl().easy_init(), curl().easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
}

void Connection::abandon() { std::ignore = handle_.release(); }

Response Connection::send(const Service& service, const Request& request) {
  CURL* const handle = handle_.get();
  // The options point to local variables, so they are reset when this function ends.
  const std::unique_ptr<void, void (*)(void*)> reset(handle, curl().easy_reset);
  const auto set = [&](CURLoption option, auto value) {
    if (const CURLcode code = curl().easy_setopt(handle, option, value); code != CURLE_OK)
      fail_transfer(code, "");
  };
  Exchange exchange(handle, request);
  std::array<char, CURL_ERROR_SIZE> detail{};
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_HEADERFUNCTION, &Exchange::on_header);
  set(CURLOPT_HEADERDATA, &exchange);
  set(CURLOPT_WRITEFUNCTION, &Exchange::on_data);
  set(CURLOPT_WRITEDATA, &exchange);
  set(CURLOPT_XFERINFOFUNCTION, &Exchange::on_progress);
  set(CURLOPT_XFERINFODATA, &exchange);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, 256L << 10);

  set(CURLOPT_URL, request.url.c_str());
  // Requests run side by side on connections of their own, where HTTP/2 only adds flow control.
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_USERAGENT, fmt::format("tenfold/{}", version()).c_str());
  set(CURLOPT_CONNECTTIMEOUT, service.timeout_seconds);
  set(CURLOPT_LOW_SPEED_TIME, service.timeout_seconds * (request.is_slow ? 30 : 1));
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  if (!service.certificates.empty()) set(CURLOPT_CAINFO, service.certificates.c_str());

  std::vector<std::string> headers = request.headers;
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  set(CURLOPT_NOBODY, request.method == "HEAD" ? 1L : 0L);
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : as_text(request.body).data());
    headers.emplace_back("Content-Type: application/octet-stream");
  }
  if (Url(request.url).origin == service.origin) {
    if (!service.token_header.empty()) headers.push_back(service.token_header);
    if (!service.login.empty() && service.kind == Service::Kind::s3) {
      sign(service, request, headers);
    } else if (!service.login.empty()) {
      set(CURLOPT_USERPWD, service.login.c_str());
    }
  }
  // This is left out of the signature, since some stores' front ends rewrite it.
  headers.emplace_back("Accept-Encoding: identity");
  std::vector<curl_slist> list(headers.size());
  for (std::size_t i = 0; i < list.size(); ++i)
    list[i] = {headers[i].data(), i + 1 < list.size() ? &list[i + 1] : nullptr};
  set(CURLOPT_HTTPHEADER, list.data());

  const CURLcode code = curl().easy_perform(handle);
  exchange.rethrow();
  if (code != CURLE_OK) fail_transfer(code, detail.data());
  return exchange.finish();
}

}  // namespace tenfold::http
