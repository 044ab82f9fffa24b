#include "stores/http/listing.h"

#include <algorithm>
#include <pugixml.hpp>

#include "codecs/json.h"
#include "core/fail.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

using Paths = std::vector<std::string>;

/// Adds the keys in one page of an S3 listing to `paths`. Returns the next page's URL, or "".
std::string read_bucket_page(const Response& response, const Service& service,
                             const std::string& query, Paths& paths) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node result = document.child("ListBucketResult");
  if (!result) fail(ErrorKind::io, "the server's answer is no listing of a bucket");
  for (const pugi::xml_node object : result.children("Contents"))
    paths.emplace_back(object.child_value("Key"));
  const std::string token = result.child_value("NextContinuationToken");
  return token.empty()
             ? ""
             : fmt::format("{}/?continuation-token={}&{}", service.root, escape(token), query);
}

/// Adds the files in one page of a hub listing to `paths`. Returns the next page's URL, or "".
std::string read_hub_page(const Response& response, const Service& service, Paths& paths) {
  try {
    const Value entries = codecs::parse_json(response.body, 16);
    for (const Value& entry : entries.as_array()) {
      std::map<std::string, Value> fields;
      for (const auto& [key, value] : entry.as_map()) fields[key.as_string()] = value;
      if (fields["type"].as_string() == "file") paths.push_back(fields["path"].as_string());
    }
  } catch (const Error&) {
    fail(ErrorKind::io, "the server's answer is no listing of a repository");
  }
  // The header reads `<URL>; rel="next"`. Only the URL's query is used, so the host cannot change.
  const std::string link = response.header("link");
  const auto query = link.find('?');
  if (query == std::string::npos || link.find("next") == std::string::npos) return "";
  return service.origin + Url(response.url).path + link.substr(query, link.find('>') - query);
}

}  // namespace

std::vector<std::string> list_files(Client& client, const Location& folder, bool recursive) {
  const Service& service = folder.service;
  if (service.kind == Service::Kind::web) return {};
  const bool is_bucket = service.kind == Service::Kind::s3;
  const std::string prefix = unescape(folder.path.substr(1));
  const std::string query =
      fmt::format("{}list-type=2&prefix={}", recursive ? "" : "delimiter=%2F&", escape(prefix));
  std::string url = is_bucket
                        ? service.root + "/?" + query
                        : fmt::format("{}{}?recursive={}", service.tree,
                                      folder.path.substr(0, folder.path.size() - 1), recursive);
  Paths paths;
  for (int pages = 0; !url.empty(); ++pages) {
    constexpr int most_pages = 100;
    if (pages == most_pages)
      fail(ErrorKind::limit, "the folder has too many files to list; name one");
    const Response response = client.send({.url = url});
    url = is_bucket ? read_bucket_page(response, service, query, paths)
                    : read_hub_page(response, service, paths);
  }
  std::erase_if(paths, [&](const std::string& path) {
    return !path.starts_with(prefix) || path.ends_with('/');
  });
  for (std::string& path : paths) path.erase(0, prefix.size());
  std::ranges::sort(paths);
  return paths;
}

}  // namespace tenfold::http
