#include "stores/http/url.h"

#include <memory>
#include <new>

#include "core/fail.h"
#include "core/text.h"
#include "stores/http/curl.h"

namespace tenfold::http {
namespace {

using Text = std::unique_ptr<char, decltype(Curl::free)>;

/// Percent-encodes only what a request line cannot hold. libcurl's encoder also changes the case of
/// the escapes that are there already, which breaks the signature of a signed URL.
std::string escape_unsendable(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    escaped += byte > ' ' && byte < 0x7f ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

}  // namespace

Url::Url(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(Curl::url_cleanup)> url(curl().url(), curl().url_cleanup);
  if (!url) throw std::bad_alloc();
  if (curl().url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_ALLOW_SPACE) != CURLUE_OK)
    fail(ErrorKind::invalid_argument, "the URL is malformed; check its host and its port");
  const auto part = [&](CURLUPart which, std::string_view prefix, unsigned flags = 0) {
    char* found = nullptr;
    curl().url_get(url.get(), which, &found, flags);
    const Text owner(found, curl().free);
    return found != nullptr ? fmt::format("{}{}", prefix, found) : "";
  };
  const std::string scheme = part(CURLUPART_SCHEME, "");
  if (scheme != "http" && scheme != "https")
    fail(ErrorKind::invalid_argument, "the URL starts with {}, not http or https", quote(scheme));
  origin = scheme + lowercase(part(CURLUPART_HOST, "://")) +
           part(CURLUPART_PORT, ":", CURLU_NO_DEFAULT_PORT);
  login = part(CURLUPART_USER, "", CURLU_URLDECODE);
  if (!login.empty()) login += ':' + part(CURLUPART_PASSWORD, "", CURLU_URLDECODE);
  path = escape_unsendable(part(CURLUPART_PATH, ""));
  query = escape_unsendable(part(CURLUPART_QUERY, "?"));
}

std::string escape(std::string_view text) {
  if (text.empty()) return {};
  const Text escaped(curl().easy_escape(nullptr, text.data(), static_cast<int>(text.size())),
                     curl().free);
  if (!escaped) fail(ErrorKind::invalid_argument, "the name {} is too long for a URL", quote(text));
  return escaped.get();
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (auto slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
    escaped += escape(path.substr(0, slash)) + '/';
    path.remove_prefix(slash + 1);
  }
  return escaped + escape(path);
}

std::string unescape(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const Text plain(curl().easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size),
                   curl().free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<std::size_t>(size)};
}

}  // namespace tenfold::http
