#pragma once

#include <string>
#include <string_view>

namespace tenfold::http {

/// An http or https URL, taken apart. The parts stay percent-encoded.
struct Url {
  /// Throws unless `text` is an http or https URL. The message does not repeat the text, which may
  /// hold a password.
  explicit Url(const std::string& text);

  /// The scheme, host and port: what credentials belong to.
  std::string origin;
  /// "user:password", decoded; or empty.
  std::string login;
  /// Starts with "/".
  std::string path;
  /// With its "?"; or empty.
  std::string query;

  bool is_secure() const { return origin.starts_with("https:"); }
};

/// Percent-encodes all but letters, digits and "-._~".
std::string escape(std::string_view text);
/// Like `escape`, but leaves "/" as it is.
std::string escape_path(std::string_view path);
/// Decodes percent-encoding.
std::string unescape(std::string_view text);

}  // namespace tenfold::http
