// Turns a URL into a `Service`, which says how to reach a server, and a path on that server. An
// http or https URL carries all of that itself. An s3 or hf URL is mapped to an HTTP endpoint, with
// the region and credentials from the environment variables that AWS's and Hugging Face's own tools
// read.
#include "stores/http/location.h"

#include <tenfold/text.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "core/fail.h"
#include "core/text.h"
#include "stores/http/url.h"

namespace tenfold {
namespace http {
namespace {

/// Returns the first of the variables that is not empty, or `otherwise`. Trailing spaces and line
/// breaks are dropped, since a pasted token often ends in a newline.
std::string setting(std::initializer_list<const char*> names, std::string_view otherwise = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets any.
    std::string text = value != nullptr ? value : "";
    text.erase(text.find_last_not_of(" \r\n") + 1);
    if (text.find_first_of("\r\n") != std::string::npos)
      fail(ErrorKind::invalid_argument, "{} has more than one line", name);
    if (!text.empty()) return text;
  }
  return std::string(otherwise);
}

/// Takes the text up to the next "/", and leaves what follows that.
std::string next_segment(std::string_view& rest) {
  const std::string_view segment = rest.substr(0, rest.find('/'));
  rest.remove_prefix(std::min(rest.size(), segment.size() + 1));
  return std::string(segment);
}

bool is_plain_word(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

/// Sets the origin, and returns the URL without a "/" at its end.
std::string use_endpoint(Service& service, const std::string& text, std::string_view variable) {
  const Url url = in_file(variable, [&] { return Url(text); });
  service.origin = url.origin;
  return url.origin + url.path.substr(0, url.path.find_last_not_of('/') + 1);
}

Service bucket_service(const std::string& bucket) {
  if (!is_plain_word(bucket, "-._"))
    fail(ErrorKind::invalid_argument,
         "an S3 URL is s3://bucket/key, with credentials in AWS_ variables");
  Service service{.kind = Service::Kind::s3,
                  .region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1"),
                  .certificates = setting({"AWS_CA_BUNDLE"})};
  if (!is_plain_word(service.region, "-_"))
    fail(ErrorKind::invalid_argument, "{} is not an AWS region", quote(service.region));

  // Amazon's certificate does not cover a host name made of a bucket with dots.
  const std::string endpoint = setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  const bool is_in_host = endpoint.empty() && is_plain_word(bucket, "-");
  const std::string amazon =
      fmt::format("https://{}s3.{}.amazonaws.com", is_in_host ? bucket + '.' : "", service.region);
  service.root = use_endpoint(service, endpoint.empty() ? amazon : endpoint, "AWS_ENDPOINT_URL") +
                 (is_in_host ? "" : '/' + bucket);

  const std::string key = setting({"AWS_ACCESS_KEY_ID"});
  const std::string secret = setting({"AWS_SECRET_ACCESS_KEY"});
  if (key.empty() != secret.empty())
    fail(ErrorKind::invalid_argument,
         "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (key.empty()) return service;
  service.login = key + ':' + secret;
  if (const std::string token = setting({"AWS_SESSION_TOKEN"}); !token.empty())
    service.token_header = "x-amz-security-token: " + token;
  return service;
}

/// Takes "[datasets/]org/repo[@revision]" off the front.
Service hub_service(std::string_view& rest) {
  const bool is_model = !rest.starts_with("datasets/") && !rest.starts_with("spaces/");
  const std::string type = is_model ? "models" : next_segment(rest);
  const std::string owner = next_segment(rest);
  const std::string versioned = next_segment(rest);
  const std::string repository = versioned.substr(0, versioned.find('@'));
  std::string revision =
      versioned == repository ? "main" : unescape(versioned.substr(repository.size() + 1));
  if (revision == "refs") {  // As in refs/pr/1.
    revision += '/' + next_segment(rest);
    revision += '/' + next_segment(rest);
  }
  if (!is_plain_word(owner, "-._") || !is_plain_word(repository, "-._") || revision.empty())
    fail(ErrorKind::invalid_argument, "a Hugging Face URL is hf://org/repo[@revision]/path");

  Service service{.kind = Service::Kind::hub};
  const std::string endpoint =
      use_endpoint(service, setting({"HF_ENDPOINT"}, "https://huggingface.co"), "HF_ENDPOINT");
  service.root = fmt::format("{}/{}{}/{}/resolve/{}", endpoint, is_model ? "" : type + '/', owner,
                             repository, escape(revision));
  service.tree =
      fmt::format("{}/api/{}/{}/{}/tree/{}", endpoint, type, owner, repository, escape(revision));
  if (const std::string token = setting({"HF_TOKEN"}); !token.empty())
    service.token_header = "Authorization: Bearer " + token;
  return service;
}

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

bool is_url(const std::filesystem::path& path) {
  const std::string_view text = path.native();
  const auto end = text.find("://");
  return end != std::string_view::npos && is_plain_word(text.substr(0, end), "+");
}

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

}  // namespace http

std::string display_name(const std::filesystem::path& source) {
  return http::is_url(source) ? http::Location(source).name : source.native();
}

}  // namespace tenfold
