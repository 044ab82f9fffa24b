// Reads a remote file with range requests. The first request asks for the file's head, and learns
// its size and version; if the server ignores the range, the file is taken whole, into a scratch
// file if it is large. Each later response must have the same version and size, so that bytes of
// two versions are never mixed. Later requests go straight to where the first was redirected, and
// resolve the redirects again if that URL stops working.
#include "stores/http/download.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <optional>

#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "stores/local/file_sink.h"

namespace tenfold::http {
namespace {

constexpr std::uint64_t head_size = 64 << 10;

std::string range_header(std::uint64_t offset, std::uint64_t size) {
  return fmt::format("Range: bytes={}-{}", offset, offset + size - 1);
}

/// Returns the ETag and the modification time. The "W/" of a weak ETag is dropped, since a cache on
/// the way may add it.
std::string version_of(const Response& response) {
  const std::string tag = response.header("etag");
  return tag.substr(tag.starts_with("W/") ? 2 : 0) + response.header("last-modified");
}

struct ContentRange {
  std::uint64_t end;
  std::uint64_t file_size;
};

/// What a partial response says that it holds. It must start at `offset`.
ContentRange range_of(const Response& response, std::uint64_t offset) {
  const std::string range = response.header("content-range");
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::uint64_t total = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): an overflow fails the test.
  if (std::sscanf(range.c_str(), "bytes %" SCNu64 "-%" SCNu64 "/%" SCNu64, &first, &last, &total) !=
          3 ||
      first != offset || last >= total || total >= std::uint64_t{1} << 62) {
    fail(ErrorKind::io, "the server was asked for bytes from {}, and sent the range {}", offset,
         quote(range));
  }
  return {.end = last + 1, .file_size = total};
}

[[noreturn]] void fail_changed() {
  fail(ErrorKind::io, "it changed on the server while it was being read; open it again");
}

[[noreturn]] void fail_overlong() {
  fail(ErrorKind::io, "the server sent more than was asked for, or more than its range");
}

}  // namespace

Download::Download(Client& client, std::string url, const std::function<void()>& on_whole)
    : client_(client), url_(std::move(url)) {
  io::Job::wait_for_network();
  retrying([&] { start(on_whole); });
}

void Download::start(const std::function<void()>& on_whole) {
  std::vector<std::byte> head;
  std::optional<stores::FileSink> spool;
  const auto receiver = [&](const Response& response, std::span<const std::byte> bytes) {
    if (!spool && head.size() + bytes.size() > head_size) {
      if (response.status == 206) fail_overlong();
      on_whole();
      spool.emplace(stores::scratch_path()).write(head);
    }
    if (spool) return spool->write(bytes);
    head.insert(head.end(), bytes.begin(), bytes.end());
  };
  const Response response =
      client_.attempt({.url = url_, .headers = {range_header(0, head_size)}, .receiver = receiver});
  // 416 means that the file has no first byte, so it is empty.
  if (!response.is_success() && response.status != 416) client_.fail_with(response);
  first_ = spool ? spool->read_back() : make_source(Buffer(std::move(head)));
  size_ = first_->size();
  if (response.status == 206) {
    const ContentRange range = range_of(response, 0);
    if (size_ > range.end) fail_overlong();
    size_ = range.file_size;
  }
  if (response.status == 200 && size_ != 0 && response.header("accept-ranges") != "bytes")
    on_whole();
  version_ = version_of(response);
  shortcut_ = response.url;
}

void Download::read(std::uint64_t offset, std::span<std::byte> out) {
  io::Job::wait_for_network();
  for (Backoff backoff; !out.empty();) {
    const std::uint64_t before = offset;
    try {
      attempt_read(offset, out);
    } catch (const Transient& failure) {
      constexpr std::uint64_t progress = 16 << 10;
      if (offset - before >= progress) backoff = {};
      if (!out.empty()) backoff.wait_after(failure);
    }
  }
}

std::string Download::resolve() {
  struct Arrived : std::exception {};
  std::string found = url_;
  const auto hang_up = [&](const Response& response, auto /*bytes*/) {
    found = response.url;
    throw Arrived();
  };
  try {
    client_.attempt({.url = url_, .receiver = hang_up});
  } catch (const Arrived&) {
    return found;
  }
  return url_;
}

void Download::attempt_read(std::uint64_t& offset, std::span<std::byte>& out) {
  std::uint64_t end = 0;
  const auto receiver = [&](const Response& response, std::span<const std::byte> bytes) {
    if (bytes.empty()) {
      if (version_of(response) != version_) fail_changed();
      if (response.status != 206) throw Transient("the server no longer sends ranges");
      const ContentRange range = range_of(response, offset);
      if (range.file_size != size_) fail_changed();
      end = std::min(range.end, offset + out.size());
      return;
    }
    if (bytes.size() > end - offset) fail_overlong();
    std::memcpy(out.data(), bytes.data(), bytes.size());
    offset += bytes.size();
    out = out.subspan(bytes.size());
  };
  const std::uint64_t before = offset;
  Request request{.headers = {range_header(offset, out.size())}, .receiver = receiver};
  {
    const std::scoped_lock lock(mutex_);
    request.url = shortcut_;
  }
  Response response = client_.attempt(request);
  // A signed URL that a redirect gave expires, or is good for only one range or one use.
  if (!response.is_success() && request.url != url_) {
    request.url = resolve();
    response = client_.attempt(request);
    if (!response.is_success() && std::exchange(request.url, url_) != url_)
      response = client_.attempt(request);
    const std::scoped_lock lock(mutex_);
    shortcut_ = request.url;
  }
  if (response.status == 404 || response.status == 416) fail_changed();
  if (!response.is_success()) client_.fail_with(response);
  if (offset == before) throw Transient("the server sent no bytes");
}

}  // namespace tenfold::http
