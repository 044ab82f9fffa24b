// Remote files and folders behind the `ByteSource` and `Store` interfaces, arranged to make few
// round trips. `Object` sends short reads through a cache that reads ahead, splits long reads among
// connections, and joins the nearby reads of a batch into one request. `Folder` answers whether a
// file exists from one listing where the server offers that. Elsewhere it opens the file to find
// out, and keeps it for the `open` that usually follows.
#include "stores/http/object.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "core/checked.h"
#include "core/fail.h"
#include "core/fork.h"
#include "io/job.h"
#include "io/memory.h"
#include "io/source.h"
#include "stores/http/cache.h"
#include "stores/http/download.h"
#include "stores/http/hub_cache.h"
#include "stores/http/listing.h"
#include "stores/local/folder.h"

namespace tenfold::http {
namespace {

/// A request takes about as long as transferring a mebibyte, so each should ask for several.
constexpr std::uint64_t best_request = 4 << 20;
/// The smallest share of a read that is given a connection of its own.
constexpr std::uint64_t least_split = 1 << 20;
/// Reads of this size or more bypass the cache.
constexpr std::uint64_t least_uncached = 512 << 10;

/// What the files of one model share.
struct Site {
  explicit Site(const Service& service) : client(service) {}

  Client client;
  Cache cache;
  std::atomic<bool> told_of_downloads = false;
  std::atomic<bool> told_of_no_version = false;
};

/// Joins ranges that lie no more than `gap` apart, up to the best size for a request.
std::vector<ByteRange> coalesce(std::vector<ByteRange> ranges, std::uint64_t gap) {
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  std::vector<ByteRange> joined;
  for (const ByteRange& range : ranges) {
    if (range.size == 0) continue;
    if (!joined.empty() && range.offset <= joined.back().end() + gap &&
        range.end() - joined.back().offset <= best_request) {
      joined.back().size = std::max(joined.back().size, range.end() - joined.back().offset);
    } else {
      joined.push_back(range);
    }
  }
  return joined;
}

class Object final : public ByteSource {
 public:
  Object(std::shared_ptr<Site> site, Location location)
      : site_(std::move(site)),
        location_(std::move(location)),
        download_(site_->client, location_.url(), [this] { tell_of_download(); }),
        cached_{.size = download_.size(),
                .fetch = [this](auto offset, auto out) { fetch(offset, out); }} {
    const SourcePtr first = download_.take_first();
    if (first->size() == download_.size()) {
      whole_ = first;
    } else if (first->size() != 0) {
      site_->cache.add(cached_, io::fetch(*first, 0, first->size()));
    } else {
      fail(ErrorKind::io, "the server sent no bytes");
    }
  }

  /// Whether the file could change between two reads with nothing to show it.
  bool is_unpinned() const {
    return !whole_ && download_.version().empty() && site_->client.service()->commit.empty();
  }

  std::uint64_t size() const override { return download_.size(); }
  std::string name() const override { return location_.name; }
  std::string version() const override { return fmt::format("{}@{}", size(), download_.version()); }
  std::optional<Buffer> view() const override { return whole_ ? whole_->view() : std::nullopt; }
  Access access() const override { return {.granularity = whole_ ? 1 : best_request}; }
  void expect(std::span<const ByteRange> wanted) const override {
    if (whole_) return;
    auto ranges = coalesce({wanted.begin(), wanted.end()}, 4096);
    std::uint64_t total = 0;
    std::erase_if(ranges, [&](const ByteRange& range) {
      return (total += range.size) > Cache::capacity / 2;
    });
    io::Job::wait_for_all(ranges.size(), [&](std::size_t i) {
      site_->cache.read(cached_, ranges[i].offset, io::allocate(ranges[i].size).bytes(), false);
    });
  }

 private:
  void tell_of_download() const {
    if (site_->told_of_downloads.exchange(true)) return;
    io::Job::warn(location_.name + ": the server ignores ranges, so each file is downloaded whole");
  }

  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    if (whole_) return whole_->read(offset, out);
    if (out.size() >= least_uncached) return fetch(offset, out);
    site_->cache.read(cached_, offset, out, true);
  }

  void do_read_batch(std::span<const Request> requests) const override {
    if (whole_ || requests.size() == 1) return ByteSource::do_read_batch(requests);
    std::vector<Request> sorted(requests.begin(), requests.end());
    std::ranges::sort(sorted, {}, &Request::offset);
    std::vector<ByteRange> ranges;
    ranges.reserve(sorted.size());
    for (const Request& request : sorted) ranges.push_back({request.offset, request.out.size()});
    ranges = coalesce(std::move(ranges), 64 << 10);

    // The requests that each range serves.
    std::vector<std::vector<Request>> served(ranges.size());
    std::size_t range = 0;
    for (const Request& request : sorted) {
      if (request.out.empty()) continue;
      while (request.offset + request.out.size() > ranges[range].end()) ++range;
      served[range].push_back(request);
    }
    io::Job::wait_for_all(ranges.size(), [&](std::size_t i) {
      if (served[i].size() == 1)
        return in_file(name(), [&] { fetch(served[i][0].offset, served[i][0].out); });
      const io::Block block = io::allocate(ranges[i].size);
      in_file(name(), [&] { fetch(ranges[i].offset, block.bytes()); });
      for (const auto& [offset, out] : served[i])
        std::memcpy(out.data(), block.data.get() + (offset - ranges[i].offset), out.size());
    });
  }

  /// While few connections are busy, a long read is shared among several.
  void fetch(std::uint64_t offset, std::span<std::byte> out) const {
    io::Job::wait_for_network();
    const bool is_alone = site_->client.busy() < 4;
    const std::uint64_t count =
        std::max<std::uint64_t>(1, out.size() / (is_alone ? least_split : best_request));
    const std::uint64_t step = std::min(ceil_div(out.size(), count), 2 * best_request);
    io::Job::wait_for_all(ceil_div(out.size(), step), [&](std::size_t i) {
      download_.read(offset + i * step,
                     out.subspan(i * step, std::min(step, out.size() - i * step)));
    });
  }

  std::shared_ptr<Site> site_;
  Location location_;
  mutable Download download_;
  mutable Cache::File cached_;
  /// The whole file, if the first request brought all of it; otherwise null.
  SourcePtr whole_;
};

SourcePtr open_at(const std::shared_ptr<Site>& site, const Location& location) {
  return in_file(location.name, [&]() -> SourcePtr {
    if (const auto copy = cached_copy(site->client, location))
      return stores::local_file(*copy).source;
    auto object = std::make_shared<Object>(site, location);
    if (object->is_unpinned() && location.service.kind == Service::Kind::hub) {
      // Some mirrors of the Hub name the commit only in answer to a HEAD request.
      retrying([&] { return site->client.attempt({.method = "HEAD", .url = location.url()}); });
      object = std::make_shared<Object>(site, location);
    }
    if (object->is_unpinned() && !site->told_of_no_version.exchange(true))
      io::Job::warn(location.name +
                    ": the server sends no ETag or Last-Modified, so a change to the file while it "
                    "is read may go unnoticed");
    return object;
  });
}

class Folder final : public stores::Store {
 public:
  Folder(std::shared_ptr<Site> site, Location location)
      : site_(std::move(site)), location_(std::move(location)) {}

  std::vector<std::string> list(bool recursive) const override {
    if (const auto& names = listing(); names && !recursive) return *names;
    return in_file(location_.name, [&] {
      auto names = list_files(site_->client, location_, recursive);
      const std::scoped_lock lock(mutex_);
      if (names.empty() && !refusal_.empty()) throw Forbidden(refusal_);
      return names;
    });
  }

  ByteSource::Access access() const override { return {.granularity = best_request}; }

 private:
  SourcePtr do_open(const std::string& name) const override {
    {
      const std::scoped_lock lock(mutex_);
      if (auto early = opened_.extract(name)) return early.mapped();
    }
    return open_at(site_, location_of(name));
  }

  bool do_holds(const std::string& name) const override {
    if (const auto& names = listing(); names && name.find('/') == std::string::npos)
      return std::ranges::binary_search(*names, name);
    try {
      open_early(name);
      return true;
    } catch (const Forbidden& error) {
      const std::scoped_lock lock(mutex_);
      refusal_ = error.message();
    } catch (const Error& error) {
      // The name is one of our guesses, so the error is about the folder.
      if (error.kind() == ErrorKind::io)
        throw Error(error.kind(), error.message()).in_file(location_.name);
      if (error.kind() != ErrorKind::file_not_found) throw;
    }
    return false;
  }

  void do_expect(std::span<const std::string> names) const override {
    io::Job::wait_for_all(names.size(), [&](std::size_t i) { open_early(names[i]); });
  }

  stores::StorePtr folder_of(const std::string& name, const ByteSource& /*file*/) const override {
    return std::make_shared<Folder>(site_, location_of(name).parent());
  }

  Location location_of(const std::string& name) const {
    return location_.child(std::filesystem::path(name).lexically_normal().native());
  }

  /// Returns the names in the folder, listing it at the first call, or nullopt if the server will
  /// not list it.
  const std::optional<std::vector<std::string>>& listing() const {
    const std::scoped_lock lock(mutex_);
    if (location_.service.kind == Service::Kind::web || std::exchange(has_listed_, true))
      return listing_;
    try {
      listing_ = list_files(site_->client, location_, false);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::cancelled) throw;
    }
    return listing_;
  }

  void open_early(const std::string& name) const {
    SourcePtr source = open(name);
    const std::scoped_lock lock(mutex_);
    opened_[name] = std::move(source);
  }

  std::shared_ptr<Site> site_;
  Location location_;
  mutable ForkSafeMutex mutex_;
  mutable std::map<std::string, SourcePtr> opened_;
  mutable bool has_listed_ = false;
  mutable std::optional<std::vector<std::string>> listing_;
  /// The message of the last HTTP 403 from `do_holds`. `list` throws it rather than return no
  /// names.
  mutable std::string refusal_;
};

}  // namespace

stores::StoredFile open_file(const Location& location) {
  const auto site = std::make_shared<Site>(location.service);
  return {open_at(site, location), std::filesystem::path(location.name).filename(),
          std::make_shared<Folder>(site, location.parent())};
}

stores::StorePtr open_folder(const Location& location) {
  return std::make_shared<Folder>(std::make_shared<Site>(location.service), location.as_folder());
}

}  // namespace tenfold::http
