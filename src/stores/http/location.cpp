// Turns a URL into a `Service`, which says how to reach a server, and a path on that server. An
// http or https URL carries all of that itself. An s3 or hf URL is mapped to an HTTP endpoint, with
// the region and credentials that AWS's and Hugging Face's own tools would use.
#include "stores/http/location.h"

#include <tenfold/text.h>

#include <cstdlib>

#include "core/fail.h"
#include "core/text.h"
#include "stores/http/aws.h"
#include "stores/http/hub.h"
#include "stores/http/settings.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

long timeout_seconds() {
  const std::string text = setting({"TENFOLD_TIMEOUT"}, "30");
  const long seconds = std::strtol(text.c_str(), nullptr, 10);
  if (seconds <= 0 || seconds > 86'400 || std::to_string(seconds) != text)
    fail(ErrorKind::invalid_argument, "TENFOLD_TIMEOUT must be a whole number of seconds, not {}",
         quote(text));
  return seconds;
}

std::string scheme_of(std::string_view url) { return lowercase(url.substr(0, url.find("://"))); }

}  // namespace

Location::Location(const std::string& url) : name(url) {
  const std::string scheme = scheme_of(url);
  std::string_view rest = std::string_view(url).substr(scheme.size() + 3);
  if (scheme == "http" || scheme == "https") {
    const Url parts(url);
    service = {
        .origin = parts.origin, .root = parts.origin, .query = parts.query, .login = parts.login};
    path = parts.path;
    name = parts.origin + unescape(path);
  } else if (scheme == "s3" || scheme == "hf") {
    service = scheme == "s3" ? bucket_service(next_segment(rest)) : hub_service(rest);
    path = '/' + escape_path(rest);
    // HTTP clients resolve "." and "..", so the request would be for another object.
    if ((path + '/').find("/./") != std::string::npos ||
        (path + '/').find("/../") != std::string::npos)
      fail(ErrorKind::invalid_argument, "an {} URL cannot have . or .. in its path", scheme);
    if (is_folder() && !name.ends_with('/')) name += '/';
  } else {
    fail(ErrorKind::invalid_argument,
         "{}:// URLs are not read; the schemes are http, https, s3 and hf", scheme);
  }
  if (service.certificates.empty())
    service.certificates = setting({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  service.timeout_seconds = timeout_seconds();
}

Location Location::parent() const {
  Location folder = *this;
  folder.path.erase(path.rfind('/') + 1);
  folder.name.erase(name.size() - unescape(path.substr(folder.path.size())).size());
  return folder;
}

Location Location::as_folder() const { return is_folder() ? *this : child("/"); }

Location Location::child(std::string_view relative) const {
  Location file = *this;
  file.path += escape_path(relative);
  file.name += relative;
  return file;
}

}  // namespace tenfold::http
