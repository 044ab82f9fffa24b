#include "stores/http/curl.h"

#include "core/fail.h"
#include "os/process.h"

namespace tenfold::http {
namespace {

/// The oldest that was tested, which Ubuntu 20.04 has.
constexpr unsigned oldest_version = 0x074400;

[[noreturn]] void fail_to_load(std::string_view reason) {
  fail(ErrorKind::unsupported,
       "URLs need libcurl 7.68 or later, from the system or conda-forge: {}", reason);
}

Curl load() {
  const os::Library library("libcurl.so.4");
  if (!library.failure().empty()) fail_to_load(library.failure());
  const auto bind = [&](auto& function, const char* name) {
    if (!library.find(function, name)) fail_to_load(fmt::format("this one lacks {}", name));
  };
  decltype(&curl_version_info) version_info = nullptr;
  bind(version_info, "curl_version_info");
  if (const auto* info = version_info(CURLVERSION_NOW); info->version_num < oldest_version)
    fail_to_load(fmt::format("this one is {}", info->version));
  decltype(&curl_global_init) global_init = nullptr;
  bind(global_init, "curl_global_init");
  if (global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) fail_to_load("this one does not start");

  Curl curl{};
  bind(curl.easy_init, "curl_easy_init");
  bind(curl.easy_cleanup, "curl_easy_cleanup");
  bind(curl.easy_reset, "curl_easy_reset");
  bind(curl.easy_setopt, "curl_easy_setopt");
  bind(curl.easy_perform, "curl_easy_perform");
  bind(curl.easy_getinfo, "curl_easy_getinfo");
  bind(curl.easy_strerror, "curl_easy_strerror");
  bind(curl.easy_escape, "curl_easy_escape");
  bind(curl.easy_unescape, "curl_easy_unescape");
  bind(curl.url, "curl_url");
  bind(curl.url_cleanup, "curl_url_cleanup");
  bind(curl.url_set, "curl_url_set");
  bind(curl.url_get, "curl_url_get");
  bind(curl.free, "curl_free");
  return curl;
}

}  // namespace

const Curl& curl() {
  static const Curl loaded = load();
  return loaded;
}

}  // namespace tenfold::http
