// Writes one S3 object as a multipart upload, in bounded memory. Bytes gather into parts of one
// size, and each full part is sent on a thread of its own, a few at a time. A part that holds a
// draft is kept back until the draft is patched, since sent bytes are not kept. The object does not
// exist until `publish` sends the list of parts.
#include "stores/http/upload.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <sstream>

#include "core/checked.h"
#include "core/fail.h"
#include "core/text.h"
#include "stores/http/url.h"
#include "stores/store.h"

namespace tenfold::http {
namespace {

/// S3 allows 10,000 parts of 5 MiB or more. Some stores also want them all of one size.
constexpr std::uint64_t most_parts = 10'000;
constexpr std::uint64_t least_part_size = 8 << 20;
constexpr std::size_t most_under_way = 8;

pugi::xml_document parse(const Response& response) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  return document;
}

/// The header with a part's checksum, which buckets with Object Lock require. There is none where
/// libcrypto is limited to FIPS algorithms.
std::vector<std::string> content_md5(std::string_view part) {
  std::array<unsigned char, 16> digest{};
  if (EVP_Digest(part.data(), part.size(), digest.data(), nullptr, EVP_md5(), nullptr) != 1)
    return {};
  std::array<char, 25> base64{};
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(base64.data()), digest.data(), digest.size());
  return {fmt::format("Content-MD5: {}", base64.data())};
}

}  // namespace

std::optional<bool> exists(Client& client, const Location& location) {
  return in_file(location.name, [&]() -> std::optional<bool> {
    const Response response = retrying(
        [&] { return client.attempt({.url = location.url(), .headers = {"Range: bytes=0-0"}}); });
    if (response.status == 403) return std::nullopt;
    if (!response.is_success() && response.status != 416 && response.status != 404)
      client.fail_with(response);
    return response.status != 404;
  });
}

Upload::Upload(Client& client, Location location, std::uint64_t expected_size)
    : client_(client),
      location_(std::move(location)),
      part_size_(std::max(least_part_size, align_up(expected_size / (most_parts / 2), 1 << 20))) {
  in_file(location_.name, [&] {
    const Response response =
        client_.send({.method = "POST", .url = location_.url() + "?uploads="});
    id_ = parse(response).document_element().child_value("UploadId");
    if (id_.empty()) fail(ErrorKind::io, "the server does not start a multipart upload");
  });
}

Upload::~Upload() {
  if (id_.empty()) return;
  stopping_ = true;
  under_way_.clear();
  try {
    // In a job of its own, since the caller's may be cancelled.
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(5);
    const Execution execution{
        .cancelled = [end] { return std::chrono::steady_clock::now() > end; }};
    io::Job(execution, 0).run(1, [&] { client_.send({.method = "DELETE", .url = url_with("")}); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure says more.
  }
}

std::string Upload::url_with(const std::string& parameters) const {
  return fmt::format("{}?{}uploadId={}", location_.url(), parameters, escape(id_));
}

void Upload::store(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (offset < size_) {
    for (const char c : as_text(bytes)) {
      unsent_.at(offset / part_size_)[offset % part_size_] = c;
      ++offset;
    }
    return;
  }
  while (!bytes.empty()) {
    std::string& part = unsent_[size_ / part_size_];
    part.reserve(part_size_);
    const std::uint64_t count =
        std::min(part_size_ - part.size(), size_ < offset ? offset - size_ : bytes.size());
    if (size_ < offset) {
      part.append(count, '\0');
    } else {
      part += as_text(bytes.first(count));
      bytes = bytes.subspan(count);
    }
    size_ += count;
    std::vector<std::uint64_t> ready;
    for (const auto& [number, text] : unsent_) {
      if (text.size() == part_size_ && !has_draft_in(number * part_size_, part_size_))
        ready.push_back(number);
    }
    for (const std::uint64_t number : ready) send_part(number);
  }
}

void Upload::send_part(std::uint64_t number) {
  if (number >= most_parts)
    throw Error(ErrorKind::limit, "it needs more parts than S3 allows")
        .suggest("; pass {}", {{"max_shard_size"}})
        .in_file(location_.name);
  if (under_way_.size() == most_under_way) await_oldest();
  auto send = [this, number, part = std::move(unsent_.extract(number).mapped())] {
    const Execution execution{.cancelled = [this] { return stopping_.load(); }};
    Response response;
    io::Job(execution, 0).run(1, [&] {
      response = client_.send({.method = "PUT",
                               .url = url_with(fmt::format("partNumber={}&", number + 1)),
                               .headers = content_md5(part),
                               .body = bytes_of(part)});
    });
    return response.header("etag");
  };
  under_way_.emplace_back(number, std::async(std::launch::async, std::move(send)));
}

void Upload::await_oldest() {
  auto& [number, tag] = under_way_.front();
  while (tag.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) io::Job::poll();
  tags_[number] = in_file(location_.name, [&] { return tag.get(); });
  under_way_.pop_front();
}

void Upload::finish() {
  flush();
  if (size_ == 0) unsent_.try_emplace(0);  // An upload needs at least one part.
  while (!unsent_.empty()) send_part(unsent_.begin()->first);
  while (!under_way_.empty()) await_oldest();
}

bool Upload::publish(bool only_if_absent) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("CompleteMultipartUpload");
  for (const auto& [number, tag] : tags_) {
    pugi::xml_node part = list.append_child("Part");
    part.append_child("PartNumber").text() = number + 1;
    part.append_child("ETag").text() = tag.c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  Request request{
      .method = "POST", .url = url_with(""), .body = bytes_of(text.view()), .is_slow = true};
  if (only_if_absent) request.headers = {"If-None-Match: *"};
  int attempts = 0;
  const bool is_published = in_file(location_.name, [&] {
    return retrying([&] {
      ++attempts;
      const Response response = client_.attempt(request);
      // The server may say 200 at once, and only the body tells how it ended.
      const pugi::xml_document answer = parse(response);
      if (response.is_success() && !answer.child("CompleteMultipartUploadResult").empty())
        return true;
      const std::string code = answer.child("Error").child_value("Code");
      const bool is_taken =
          only_if_absent && (response.status == 412 || response.status == 409 ||
                             code == "PreconditionFailed" || code == "ConditionalRequestConflict");
      if (attempts > 1 && (response.status == 404 || is_taken))
        fail(ErrorKind::io,
             "the server's answer to the last request was lost, so it may or may not have been "
             "saved");
      if (is_taken) stores::fail_exists(location_.name);
      if (only_if_absent && response.status == 501) return false;
      if (response.is_success() && (code.empty() || code == "InternalError" || code == "SlowDown" ||
                                    code == "ServiceUnavailable"))
        throw Transient("the server fails to join the parts");
      client_.fail_with(response);
    });
  });
  if (is_published) id_.clear();
  return is_published;
}

}  // namespace tenfold::http
