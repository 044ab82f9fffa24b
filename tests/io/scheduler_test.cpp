#include <condition_variable>
#include <mutex>

#include "fixtures.h"
#include "io/sink.h"
#include "io/source.h"
#include "transforms/concatenate.h"
#include "transforms/strided.h"

namespace tenfold::test {
namespace {

/// Holds each read back until four threads are reading, and so counts those that work at once.
class Meeting {
 public:
  void attend() {
    std::unique_lock lock(mutex_);
    most_ = std::max(most_, ++present_);
    changed_.notify_all();
    // The limit only ends a test that has failed.
    if (!changed_.wait_for(lock, std::chrono::seconds(10), [&] { return most_ == 4 || gave_up_; }))
      gave_up_ = true;
    --present_;
  }
  int most() const { return most_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int present_ = 0;
  int most_ = 0;
  bool gave_up_ = false;
};

class Zeros final : public ByteSource {
 public:
  Zeros(std::uint64_t size, Meeting* meeting, Access access = {})
      : size_(size), meeting_(meeting), access_(access) {}
  std::uint64_t size() const override { return size_; }
  Access access() const override { return access_; }

 private:
  void do_read(std::uint64_t /*offset*/, std::span<std::byte> out) const override {
    if (meeting_ != nullptr) meeting_->attend();
    std::memset(out.data(), 0, out.size());
  }

  std::uint64_t size_;
  Meeting* meeting_;
  Access access_;
};

Tensor words_in(const SourcePtr& source) {
  return {{source->size() / 8}, Part{.dtype = DType::int64, .source = source}};
}

class Scheduler : public testing::Test {
 protected:
  int threads_at_once(const Archive& archive) {
    save(archive, folder_ / "m.safetensors", {.execution = {.threads = 4}});
    return meeting_.most();
  }

  Folder folder_;
  Meeting meeting_;
};

TEST_F(Scheduler, ATransposedTensorUsesAllThreads) {
  const auto stored = std::make_shared<Zeros>(64 << 20, &meeting_);
  const SourcePtr transposed = transforms::gather({stored, 0, {2048, 4096}, {8, 8 * 2048L}, 8});
  ASSERT_EQ(transposed->access().granularity, 16 << 20);
  EXPECT_EQ(threads_at_once(archive_of({{"w", words_in(transposed)}})), 4);
}

TEST_F(Scheduler, AConcatenationUsesAllThreads) {
  const SourcePtr joined = transforms::concatenate(
      {std::make_shared<Zeros>(5 << 20, &meeting_), std::make_shared<Zeros>(3 << 20, &meeting_)});
  EXPECT_EQ(threads_at_once(archive_of({{"w", words_in(joined)}})), 4);
}

TEST_F(Scheduler, ACoarseTensorDoesNotHoldBackTheOthers) {
  const auto coarse =
      std::make_shared<Zeros>(8, nullptr, ByteSource::Access{.granularity = 16 << 20});
  const auto fine = std::make_shared<Zeros>(8 << 20, &meeting_);
  EXPECT_EQ(threads_at_once(archive_of({{"a", words_in(coarse)}, {"b", words_in(fine)}})), 4);
}

/// Waits in each store for three others.
class MeetingSink final : public io::Sink {
 public:
  void reserve(std::uint64_t /*size*/) override {}
  Meeting meeting;

 private:
  void store(std::uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) override {
    meeting.attend();
  }
  bool stores_in_any_order() const override { return true; }
};

TEST(Writes, OfOneFileComeFromSeveralThreads) {
  const Execution execution{.threads = 8};
  for (const SourcePtr& source : {SourcePtr(std::make_shared<Zeros>(40 << 20, nullptr)),
                                  make_source(Buffer(std::vector<char>(40 << 20)))}) {
    io::Job job(execution, source->size());
    MeetingSink sink;
    sink.write(std::array{io::Input{source}}, job);
    EXPECT_EQ(sink.meeting.most(), 4);
    EXPECT_EQ(sink.position(), 40 << 20);
  }
}

TEST_F(Scheduler, ShardsAreWrittenSideBySide) {
  // Each tensor is one chunk and one shard, so four reads at once are of four files.
  Archive archive;
  for (int i = 0; i < 8; ++i)
    archive.add(std::to_string(i), words_in(std::make_shared<Zeros>(1 << 20, &meeting_)));
  save(archive, folder_ / "m.safetensors",
       {.max_shard_size = 1 << 20, .execution = {.threads = 8}});
  EXPECT_EQ(meeting_.most(), 4);
}

TEST(Shards, OfOneCompressedStreamAreWrittenInTurn) {
  class Forward final : public ByteSource {
    std::uint64_t size() const override { return 16 << 20; }
    Access access() const override { return {.sequential = true}; }
    void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
      EXPECT_EQ(reached_.exchange(offset + out.size()), offset);
      std::memset(out.data(), 0, out.size());
    }
    mutable std::atomic<std::uint64_t> reached_ = 0;
  };
  const SourcePtr whole = std::make_shared<Forward>();
  Archive archive;
  for (std::uint64_t i = 0; i < 8; ++i)
    archive.add(std::to_string(i), words_in(io::subrange(whole, i << 21, 2 << 20)));
  const Folder folder;
  save(archive, folder / "m.safetensors", {.max_shard_size = 2 << 20, .execution = {.threads = 8}});
}

TEST(Shards, ReportProgressOnTheCallingThreadUpToTheTotal) {
  Archive archive;
  for (int i = 0; i < 5; ++i)
    archive.add(std::to_string(i), words_in(std::make_shared<Zeros>(4 << 20, nullptr)));
  const auto caller = std::this_thread::get_id();
  std::uint64_t last = 0;
  const auto progress = [&](std::uint64_t done, std::uint64_t /*total*/) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    last = done;
  };
  const Folder folder;
  save(archive, folder / "m.safetensors",
       {.max_shard_size = 4 << 20, .execution = {.threads = 16, .progress = progress}});
  EXPECT_EQ(last, 20 << 20);
}

TEST(Concatenations, ReadAcrossTheirInputsAndAreSequentialOnlyIfOneIs) {
  const auto text = [](std::string_view bytes) { return make_source(buffer_of(bytes)); };
  const SourcePtr joined = transforms::concatenate({text("ab"), text(""), text("cde"), text("f")});
  EXPECT_EQ(read_range(*joined, 1, 5), "bcdef");
  EXPECT_FALSE(joined->access().sequential);
  const auto stream = std::make_shared<Zeros>(1, nullptr, ByteSource::Access{.sequential = true});
  EXPECT_TRUE(transforms::concatenate({joined, stream})->access().sequential);
}

TEST(Concatenations, AreTiedIfAllTheirInputsAre) {
  const SourcePtr a = make_source(buffer_of("1234"));
  const SourcePtr b = make_source(buffer_of("1234"));
  const auto joined = [](const SourcePtr& first, const SourcePtr& second) {
    return words_in(transforms::concatenate({first, second}));
  };
  EXPECT_TRUE(joined(a, b).is_tied_to(joined(a, b)));
  EXPECT_FALSE(joined(a, b).is_tied_to(joined(a, a)));
}

}  // namespace
}  // namespace tenfold::test
