#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace tenfold::http {

/// A server, and how to talk to it. It is read from the URL and the environment once.
struct Service {
  enum class Kind : std::uint8_t { web, s3, hub };

  Kind kind = Kind::web;
  /// The only origin that is sent credentials.
  std::string origin{};
  /// The URL that paths follow: of a site, a bucket, or a repository's revision.
  std::string root{};
  /// For the web: the URL's query. It is sent with every file, as it may be a token for the folder.
  std::string query{};
  /// For the hub: the URL that takes the place of `root` when a folder is listed.
  std::string tree{};
  /// For the hub: the revision as it was given, and the repository's folder in the hub's cache.
  std::string revision{};
  std::string cache_name{};
  /// For the hub: the commit that `root` and `tree` name, or empty while they name a branch or tag.
  std::string commit{};
  /// For S3: the region that requests are signed for, and whether the host is named after it.
  std::string region{};
  bool has_regional_host = false;

  /// "user:password", or an AWS key and its secret in the same form; may be empty.
  std::string login{};
  /// A whole header line that carries a token; may be empty.
  std::string token_header{};

  /// A file of trusted certificates; empty for the system's.
  std::string certificates{};
  /// How long connecting may take, and how long a transfer may stall.
  long timeout_seconds = 0;
};

/// A file or a folder on a server.
struct Location {
  /// Parses an http, https, s3 or hf URL, without contacting the server. Throws for any other
  /// scheme, or if the URL or a setting in the environment is malformed.
  explicit Location(const std::string& url);

  bool is_folder() const { return path.ends_with('/'); }
  /// The http or https URL to request.
  std::string url() const { return service.root + path + service.query; }

  /// The folder that holds this file.
  Location parent() const;
  /// This location with a "/" at its end.
  Location as_folder() const;
  /// The file at `relative` in this folder. The name is percent-encoded, so whatever it holds, it
  /// stays a path on the same server.
  Location child(std::string_view relative) const;

  Service service;
  /// Percent-encoded, and starting with "/".
  std::string path;
  /// For messages: decoded, and without a password or a query.
  std::string name;
};

}  // namespace tenfold::http
