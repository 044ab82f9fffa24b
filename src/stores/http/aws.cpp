#include "stores/http/aws.h"

#include "codecs/ini.h"
#include "core/fail.h"
#include "core/text.h"
#include "stores/http/settings.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

using Profile = codecs::IniSection;

/// The settings of the profile that is in use. The credentials file wins over the config file.
Profile read_profile() {
  const std::string chosen = setting({"AWS_DEFAULT_PROFILE", "AWS_PROFILE"});
  const std::string name = chosen.empty() ? "default" : chosen;
  auto credentials = codecs::parse_ini(
      settings_file(path_setting({"AWS_SHARED_CREDENTIALS_FILE"}, "~/.aws/credentials")));
  auto config =
      codecs::parse_ini(settings_file(path_setting({"AWS_CONFIG_FILE"}, "~/.aws/config")));
  const std::string heading = name == "default" && config.contains(name) ? name : "profile " + name;
  if (!chosen.empty() && !credentials.contains(name) && !config.contains(heading))
    fail(ErrorKind::invalid_argument, "there is no AWS profile {}", quote(name));
  Profile profile = std::move(credentials[name]);
  profile.merge(config[heading]);
  if (const std::string& own = config["services " + profile["services"]]["s3.endpoint_url"];
      !own.empty())
    profile["endpoint_url"] = own;
  return profile;
}

void add_credentials(Service& service, Profile& profile) {
  std::string key = setting({"AWS_ACCESS_KEY_ID"});
  std::string secret = setting({"AWS_SECRET_ACCESS_KEY"});
  std::string token = setting({"AWS_SESSION_TOKEN"});
  if (key.empty() != secret.empty())
    fail(ErrorKind::invalid_argument,
         "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (key.empty()) {
    key = profile["aws_access_key_id"];
    secret = profile["aws_secret_access_key"];
    token = profile["aws_session_token"];
    if (profile.contains("role_arn") || profile.contains("sso_account_id") ||
        (key.empty() && profile.contains("credential_process"))) {
      fail(ErrorKind::unsupported,
           "the AWS profile gets its keys from a role, SSO or a program; put them in the "
           "environment with aws configure export-credentials");
    }
    if (key.empty() != secret.empty() || token.find('\r') != std::string::npos)
      fail(ErrorKind::invalid_argument, "the AWS profile's credentials are incomplete or damaged");
  }
  if (key.empty()) return;
  service.login = key + ':' + secret;
  if (!token.empty()) service.token_header = "x-amz-security-token: " + token;
}

std::string amazon_host(const std::string& region) {
  return fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
}

/// Whether the bucket's name can go in front of the endpoint's host name.
bool fits_in_host(const std::string& bucket, const std::string& endpoint) {
  const Url url = in_file("AWS_ENDPOINT_URL", [&] { return Url(endpoint); });
  const std::string host = url.origin.substr(url.origin.find("://") + 3);
  if (host.starts_with('[') || host.find_first_not_of("0123456789.:") == std::string::npos)
    return false;
  // Certificates do not cover a host name with more dots.
  return is_plain_word(bucket, url.is_secure() ? "-" : "-.") && bucket == lowercase(bucket) &&
         bucket.size() >= 3 && bucket.size() <= 63;
}

}  // namespace

Service bucket_service(const std::string& bucket) {
  if (!is_plain_word(bucket, "-._"))
    fail(ErrorKind::invalid_argument,
         "an S3 URL is s3://bucket/key, with credentials in AWS_ variables");
  Profile profile = read_profile();
  Service service{.kind = Service::Kind::s3,
                  .region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, profile["region"]),
                  .certificates = setting({"AWS_CA_BUNDLE"}, profile["ca_bundle"])};
  if (service.region.empty()) service.region = "us-east-1";
  if (!is_plain_word(service.region, "-_"))
    fail(ErrorKind::invalid_argument, "{} is not an AWS region", quote(service.region));

  std::string endpoint =
      setting({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, profile["endpoint_url"]);
  service.has_regional_host = endpoint.empty();
  if (service.has_regional_host) endpoint = "https://" + amazon_host(service.region);
  const std::string& style = profile["s3.addressing_style"];
  const bool is_in_host = (service.has_regional_host ? style != "path" : style == "virtual") &&
                          fits_in_host(bucket, endpoint);
  if (is_in_host) endpoint.insert(endpoint.find("://") + 3, bucket + '.');
  service.root =
      use_endpoint(service, endpoint, "AWS_ENDPOINT_URL") + (is_in_host ? "" : '/' + bucket);
  add_credentials(service, profile);
  return service;
}

Service in_region(Service service, const std::string& region) {
  if (service.has_regional_host) {
    const std::string path = service.root.substr(service.origin.size());
    service.origin.resize(service.origin.size() - amazon_host(service.region).size());
    service.origin += amazon_host(region);
    service.root = service.origin + path;
  }
  service.region = region;
  return service;
}

}  // namespace tenfold::http
