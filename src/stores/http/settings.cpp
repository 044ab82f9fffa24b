#include "stores/http/settings.h"

#include <tenfold/buffer.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "core/fail.h"
#include "core/text.h"
#include "stores/http/url.h"

namespace tenfold::http {

std::string setting(std::initializer_list<const char*> names, std::string_view otherwise) {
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

std::filesystem::path path_setting(std::initializer_list<const char*> names,
                                   const std::filesystem::path& otherwise) {
  const std::string path = setting(names, otherwise.native());
  return path.starts_with("~/") ? setting({"HOME"}) + path.substr(1) : path;
}

std::string settings_file(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return "";
  const Buffer file = Buffer::map(path);
  if (file.size() > 1 << 20) fail(ErrorKind::limit, "{} has over 1 MiB", quote(path.native()));
  return std::string(as_text(file.bytes()));
}

std::string first_word_of(const std::filesystem::path& path) {
  const std::string text = settings_file(path);
  return text.substr(0, text.find_first_of(" \r\n"));
}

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

std::string use_endpoint(Service& service, const std::string& text, std::string_view variable) {
  const Url url = in_file(variable, [&] { return Url(text); });
  service.origin = url.origin;
  return url.origin + url.path.substr(0, url.path.find_last_not_of('/') + 1);
}

}  // namespace tenfold::http
