#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace tenfold::http {

/// Whether the text starts with a scheme and "://".
bool is_url(const std::filesystem::path& path);

/// A server, and how to talk to it. It is read from the URL and the environment once.
struct Service {
  enum class Kind : std::uint8_t { web, s3, hub };

  Kind kind = Kind::web;
  /// The only origin that is sent credentials.
  std::string origin{};
  /// The URL that paths follow: of a site, a bucket, or a repository's revision.
  std::string root{};
  /// The web's: it goes with every file, since it may be a token for the folder.
  std::string query{};
  /// The hub's: what `root` is for listing.
  std::string tree{};
  /// S3's.
  std::string region{};

  /// A user and password, or an AWS key and its secret; and a header with a token. Any may be
  /// empty.
  std::string login{};
  std::string token_header{};

  /// A file of trusted certificates; empty for the system's.
  std::string certificates{};
  long timeout_seconds = 0;
};

/// A file or a folder on a server.
struct Location {
  /// Takes http, https, s3 and hf URLs.
  explicit Location(const std::string& url);

  bool is_folder() const { return path.ends_with('/'); }
  std::string url() const { return service.root + path + service.query; }

  /// The folder that holds this file.
  Location parent() const;
  Location as_folder() const;
  /// In this folder. Whatever the name holds, it stays a path on the same server.
  Location child(std::string_view relative) const;

  Service service;
  /// Percent-encoded, and starting with "/".
  std::string path;
  /// For messages: decoded, and without a password or a query.
  std::string name;
};

}  // namespace tenfold::http
