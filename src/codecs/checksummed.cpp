// Sources that hash their bytes as they are read, so that checking the checksum after a full read
// costs no second pass. Reads come from many threads and in any order. `Digested` makes them take
// turns, since a digest needs its bytes in order; `WithCrc` hashes each read alone and joins the
// CRCs. In both, `check` reads whatever has not been hashed and then compares.
#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "codecs/digest.h"
#include "core/checksum.h"
#include "core/fail.h"
#include "core/fork.h"
#include "io/memory.h"
#include "io/read.h"
#include "io/source.h"

namespace tenfold::codecs {
namespace {

[[noreturn]] void reject_checksum(const ByteSource& source, std::string_view algorithm,
                                  std::string_view found, std::string_view claim,
                                  std::string_view expected) {
  throw Error(ErrorKind::invalid_file,
              fmt::format("the data is damaged: its {} checksum is {}, but {} {}", algorithm, found,
                          claim, expected))
      .in_file(source.name());
}

/// A source with a checksum. A batch of several reads, as a slice makes, is passed on unhashed.
class Checked : public io::Adapter {
 public:
  using Adapter::Adapter;

  bool has_checksum() const final { return true; }

 private:
  void do_read_batch(std::span<const Request> requests) const final {
    requests.size() == 1 ? read(requests[0].offset, requests[0].out) : inner()->read(requests);
  }
};

/// A digest needs the bytes in order. A read that is ahead waits for the reads before it, if they
/// are under way; otherwise its bytes are not hashed, and `check` reads them again.
class Digested final : public Checked {
 public:
  Digested(SourcePtr inner, Algorithm algorithm, std::string expected, std::string claim)
      : Checked(std::move(inner)),
        algorithm_(algorithm),
        expected_(std::move(expected)),
        claim_(std::move(claim)) {}

  Access access() const override {
    const Access access = inner()->access();
    return {.sequential = true, .granularity = access.granularity, .overlaps = !access.sequential};
  }

  void check() const override {
    const std::scoped_lock lock(mutex_);
    while (hashed_ < size()) {
      absorb(io::fetch(*inner(), hashed_, std::min(io::chunk_size(*inner()), size() - hashed_))
                 .bytes());
      io::Job::poll();
    }
    if (found_.empty()) absorb({});
    if (checksum_differs(found_, expected_))
      reject_checksum(*this, to_string(algorithm_), found_, claim_, expected_);
    inner()->check();
  }

 private:
  using Range = std::pair<std::uint64_t, std::uint64_t>;

  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    const Range range(offset, offset + out.size());
    auto lock = mutex_.hold();
    under_way_.insert(std::ranges::upper_bound(under_way_, range), range);
    const auto leave = [&] {
      under_way_.erase(std::ranges::find(under_way_, range));
      changed_.notify_all();
    };
    lock.unlock();
    try {
      inner()->read(offset, out);
      lock.lock();
      io::Job::wait(changed_, lock, [&] { return hashed_ >= offset || !is_on_its_way(offset); });
    } catch (...) {
      lock.lock();
      leave();
      throw;
    }
    if (offset <= hashed_ && hashed_ < range.second) absorb(out.subspan(hashed_ - offset));
    leave();
  }

  /// Whether the reads under way cover all that is not yet hashed before `offset`.
  bool is_on_its_way(std::uint64_t offset) const {
    std::uint64_t reached = hashed_;
    for (const auto& [begin, end] : under_way_)
      reached = begin <= reached && begin < offset ? std::max(reached, end) : reached;
    return reached >= offset;
  }

  void absorb(std::span<const std::byte> next) const {
    if (!hasher_) hasher_ = Hasher::start(algorithm_);
    hasher_->update(next);
    hashed_ += next.size();
    if (hashed_ == size()) found_ = std::exchange(hasher_, nullptr)->finish();
  }

  Algorithm algorithm_;
  std::string expected_;
  std::string claim_;
  mutable ForkSafeMutex mutex_{[this] { abandon(changed_, under_way_, hasher_, hashed_, found_); }};
  mutable std::condition_variable changed_;
  mutable std::vector<Range> under_way_;
  mutable std::unique_ptr<Hasher> hasher_;
  mutable std::uint64_t hashed_ = 0;
  mutable std::string found_;
};

struct Crc {
  std::string_view name;
  decltype(&crc32) extend;
  decltype(&crc32_join) join;
};

constexpr Crc plain_crc{"crc32", crc32, crc32_join};
constexpr Crc castagnoli_crc{"crc32c", crc32c, crc32c_join};

/// The CRCs of neighbouring runs combine, so reads may come in any order.
class WithCrc final : public Checked {
 public:
  WithCrc(SourcePtr inner, const Crc& kind, std::uint32_t expected)
      : Checked(std::move(inner)), kind_(kind), expected_(expected) {}

  void check() const override {
    Run first = first_run();
    for (io::Block block; first.end < size(); first = first_run()) {
      if (!block.data) block = io::allocate(std::min(io::chunk_size(*inner()), size()));
      do_read(first.end, block.bytes().first(std::min(block.size, size() - first.end)));
      io::Job::poll();
    }
    if (checksum_differs(first.crc, expected_))
      reject_checksum(*this, kind_.name, fmt::format("{:08x}", first.crc), "the file records",
                      fmt::format("{:08x}", expected_));
    inner()->check();
  }

 private:
  struct Run {
    std::uint64_t end = 0;
    std::uint32_t crc = 0;
  };

  Run first_run() const {
    const std::scoped_lock lock(mutex_);
    return first_;
  }

  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
    const std::uint64_t end = offset + out.size();
    const Run known = first_run();
    // Small reads here and there are those of a slice, which will never cover the whole.
    if (end <= known.end || (offset > known.end && out.size() < 4096 && end != size())) return;
    const std::uint64_t begin = std::max(offset, known.end);
    const bool continues = begin == known.end;
    const Run run{end, kind_.extend(continues ? known.crc : 0, out.subspan(begin - offset))};

    const std::scoped_lock lock(mutex_);
    if (continues && end > first_.end) first_ = run;
    if (!continues && later_.size() < 1 << 14) later_.emplace(begin, run);
    for (auto next = later_.begin(); next != later_.end() && next->first <= first_.end;
         next = later_.erase(next)) {
      if (next->first != first_.end) continue;
      first_ = {next->second.end,
                kind_.join(first_.crc, next->second.crc, next->second.end - next->first)};
    }
  }

  const Crc& kind_;
  std::uint32_t expected_;
  mutable ForkSafeMutex mutex_{[this] { abandon(first_, later_); }};
  /// The hashed run that starts at offset 0.
  mutable Run first_;
  /// The hashed runs that do not touch `first_` yet, by the offset where they start.
  mutable std::map<std::uint64_t, Run> later_;
};

}  // namespace

SourcePtr with_checksum(SourcePtr source, Algorithm algorithm, std::string expected_hex,
                        std::string claim) {
  return std::make_shared<Digested>(std::move(source), algorithm, std::move(expected_hex),
                                    std::move(claim));
}

SourcePtr with_crc(SourcePtr source, std::uint32_t expected) {
  return std::make_shared<WithCrc>(std::move(source), plain_crc, expected);
}

SourcePtr with_crc32c(SourcePtr source, std::uint32_t expected) {
  return std::make_shared<WithCrc>(std::move(source), castagnoli_crc, expected);
}

}  // namespace tenfold::codecs
