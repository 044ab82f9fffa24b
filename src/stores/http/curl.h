/// libcurl, loaded when the first URL is seen. Linking it would add milliseconds to every start.
#pragma once

#include <curl/curl.h>

namespace tenfold::http {

/// libcurl's functions, named without their `curl_` prefix.
struct Curl {
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_reset) easy_reset;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_easy_escape) easy_escape;
  decltype(&curl_easy_unescape) easy_unescape;
  decltype(&curl_url) url;
  decltype(&curl_url_cleanup) url_cleanup;
  decltype(&curl_url_set) url_set;
  decltype(&curl_url_get) url_get;
  decltype(&curl_free) free;
};

/// Loads libcurl at the first call. Throws if the system lacks version 7.68 or later.
const Curl& curl();

}  // namespace tenfold::http
