// The steps and their names are those of "Authenticating Requests (AWS Signature Version 4)" in the
// S3 API reference. libcurl can sign too, but several of its releases get "+" in a query wrong.
#include "stores/http/signature.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <ctime>
#include <map>
#include <set>

#include "codecs/digest.h"
#include "core/fail.h"
#include "core/text.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

std::string sha256_of(std::span<const std::byte> bytes) {
  const auto hasher = codecs::Hasher::start(codecs::Algorithm::sha256);
  hasher->update(bytes);
  return hasher->finish();
}

std::string hmac(const std::string& key, std::string_view text) {
  std::string code(32, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(),
           reinterpret_cast<unsigned char*>(code.data()), nullptr) == nullptr)
    fail(ErrorKind::unsupported, "libcrypto does not offer HMAC-SHA256");
  return code;
}

/// The parameters in order, each escaped in the one way that the signature allows.
std::string canonical_query(std::string_view query) {
  std::multiset<std::pair<std::string, std::string>> parameters;
  while (!query.empty()) {
    query.remove_prefix(1);  // "?" or "&".
    const std::string_view parameter = query.substr(0, query.find('&'));
    query.remove_prefix(parameter.size());
    const std::string_view name = parameter.substr(0, parameter.find('='));
    const std::string_view value = parameter.substr(std::min(name.size() + 1, parameter.size()));
    parameters.emplace(escape(unescape(name)), escape(unescape(value)));
  }
  std::string text;
  for (const auto& [name, value] : parameters)
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

}  // namespace

void sign(const Service& service, const Request& request, std::vector<std::string>& headers) {
  const Url url(request.url);
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time(nullptr)));
  const std::string payload_hash = sha256_of(request.body);
  headers.push_back("x-amz-date: " + time);
  headers.push_back("x-amz-content-sha256: " + payload_hash);

  std::map<std::string, std::string> sorted{
      {"host", url.origin.substr(url.origin.find("://") + 3)}};
  for (const std::string& line : headers) {
    const auto colon = line.find(": ");
    sorted[lowercase(line.substr(0, colon))] = line.substr(colon + 2);
  }
  std::string canonical_headers;
  std::vector<std::string> names;
  for (const auto& [name, value] : sorted) {
    canonical_headers += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string signed_headers = fmt::format("{}", fmt::join(names, ";"));
  const std::string canonical_request =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, escape_path(unescape(url.path)),
                  canonical_query(url.query), canonical_headers, signed_headers, payload_hash);

  const std::vector<std::string> scope_parts{time.substr(0, 8), service.region, "s3",
                                             "aws4_request"};
  const std::string scope = fmt::format("{}", fmt::join(scope_parts, "/"));
  const std::string string_to_sign = fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope,
                                                 sha256_of(bytes_of(canonical_request)));
  const auto colon = service.login.find(':');
  std::string signing_key = "AWS4" + service.login.substr(colon + 1);
  for (const std::string& part : scope_parts) signing_key = hmac(signing_key, part);

  headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      service.login.substr(0, colon), scope, signed_headers,
      to_hex(bytes_of(hmac(signing_key, string_to_sign)))));
}

}  // namespace tenfold::http
