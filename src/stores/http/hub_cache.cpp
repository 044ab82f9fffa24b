// In a repository's folder of the cache, refs/ has the commit that each branch or tag last had,
// snapshots/ has a folder for each commit, and blobs/ has the files themselves, named by ETag.
#include "stores/http/hub_cache.h"

#include "core/fail.h"
#include "io/job.h"
#include "stores/http/hub.h"
#include "stores/http/settings.h"
#include "stores/http/url.h"

namespace tenfold::http {
namespace {

using FoundPath = std::optional<std::filesystem::path>;

FoundPath if_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) ? FoundPath(path) : std::nullopt;
}

FoundPath in_snapshot(const Location& location, const std::string& commit) {
  if (commit.empty()) return std::nullopt;
  return if_present(cache_folder(location.service) / "snapshots" /
                    (commit + unescape(location.path)));
}

/// The location, or for a folder one of the files that its copy has. A folder has no URL to ask,
/// and a mirror may deny a request for one.
Location file_to_ask_for(const Location& location, const std::filesystem::path& copy) {
  std::error_code no_folder;
  for (std::filesystem::recursive_directory_iterator entry(copy, no_folder), end; entry != end;
       entry.increment(no_folder)) {
    if (entry->is_regular_file(no_folder))
      return location.as_folder().child(entry->path().lexically_relative(copy).native());
  }
  return location;
}

/// Why the Hub will not say what is at the location, or empty if it will.
std::string hub_failure(const Location& location) try {
  Client client(location.service);
  const Response response = client.attempt({.method = "HEAD", .url = location.url()});
  return response.status == 401 || response.status == 403 ? "access is denied" : "";
} catch (const Error& error) {
  if (error.kind() != ErrorKind::io) throw;
  return error.message();
}

}  // namespace

FoundPath offline_copy(const Location& location) {
  const Service& service = location.service;
  if (service.kind != Service::Kind::hub) return std::nullopt;
  FoundPath copy =
      in_snapshot(location, service.commit.empty()
                                ? first_word_of(cache_folder(service) / "refs" / service.revision)
                                : service.commit);
  if (is_hub_offline()) {
    if (copy) return copy;
    throw Error(ErrorKind::file_not_found,
                "it is not in the Hub's cache, and HF_HUB_OFFLINE is set")
        .in_file(location.name);
  }
  // A commit's file never changes, so `cached_copy` takes it without asking.
  if (!copy || (!service.commit.empty() && !std::filesystem::is_directory(*copy)))
    return std::nullopt;
  const std::string failure = hub_failure(file_to_ask_for(location, *copy));
  if (failure.empty()) return std::nullopt;
  io::Job::warn(
      fmt::format("{}: {}, so the copy in the Hub's cache is read", location.name, failure));
  return copy;
}

FoundPath cached_copy(Client& client, const Location& file) {
  if (file.service.kind != Service::Kind::hub || !if_present(cache_folder(file.service)))
    return std::nullopt;
  FoundPath copy = in_snapshot(file, client.service()->commit);
  if (!copy) {
    // The answer names the commit, and the blob, which an older commit may have brought.
    const Response response =
        retrying([&] { return client.attempt({.method = "HEAD", .url = file.url()}); });
    std::string tag = response.header("x-linked-etag");
    if (tag.empty() && response.is_success()) tag = response.header("etag");
    std::erase(tag, '"');
    copy = in_snapshot(file, client.service()->commit);
    if (!copy && is_plain_word(tag, ""))
      copy = if_present(cache_folder(file.service) / "blobs" / tag);
  }
  return copy && std::filesystem::is_regular_file(*copy) ? copy : std::nullopt;
}

}  // namespace tenfold::http
