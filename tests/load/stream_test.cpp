#include <thread>

#include "fixtures.h"

namespace tenfold::test {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;

/// Every byte is the same, and the bytes that are read are counted.
class Filled final : public ByteSource {
 public:
  Filled(std::uint64_t size, int value, std::atomic<std::uint64_t>& count)
      : size_(size), value_(value), count_(count) {}
  std::uint64_t size() const override { return size_; }

 private:
  void do_read(std::uint64_t /*offset*/, std::span<std::byte> out) const override {
    if (value_ < 0) throw Error(ErrorKind::io, "it is damaged");
    std::memset(out.data(), value_, out.size());
    count_ += out.size();
  }

  std::uint64_t size_;
  int value_;
  std::atomic<std::uint64_t>& count_;
};

class ArrayStreams : public testing::Test {
 protected:
  void add(std::uint64_t size, int value) {
    archive_.add(std::to_string(archive_.size()),
                 {{size}, Part{.source = std::make_shared<Filled>(size, value, read_)}});
  }

  std::atomic<std::uint64_t> read_ = 0;
  Archive archive_;
};

TEST_F(ArrayStreams, GiveEveryArrayInOrderOnAnyThreadCount) {
  const std::vector<std::uint64_t> sizes{5, 0, 9 * mebibyte, 70, 70, mebibyte, 30 * mebibyte, 1};
  for (std::size_t i = 0; i < sizes.size(); ++i) add(sizes[i], static_cast<int>(i));
  for (const unsigned threads : {1U, 16U}) {
    ArrayStream stream(archive_, {.execution = {.threads = threads}}, 10 * mebibyte);
    std::vector<ArrayStream::Item> kept;
    while (auto item = stream.next()) kept.push_back(*std::move(item));
    ASSERT_EQ(kept.size(), sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_EQ(kept[i].name, std::to_string(i));
      EXPECT_TRUE(text_of({{kept[i].array.data.get(), kept[i].array.extent}, nullptr}) ==
                  std::string(sizes[i], static_cast<char>(i)));
    }
  }
}

TEST_F(ArrayStreams, ReadAheadUpToTheBoundAndNoFurther) {
  for (int i = 0; i < 20; ++i) add(mebibyte, i);
  {
    ArrayStream stream(archive_, {}, 3 * mebibyte);
    stream.next();
    while (read_ < 4 * mebibyte) std::this_thread::yield();
  }
  EXPECT_EQ(read_, 4 * mebibyte);
}

TEST_F(ArrayStreams, ThrowAFaultInItsTurnAndThenEnd) {
  for (const int value : {1, 2, -1, 4}) add(10, value);
  ArrayStream stream(archive_);
  EXPECT_TRUE(stream.next());
  EXPECT_TRUE(stream.next());
  EXPECT_FAILS(io, "tensor \"2\": it is damaged", stream.next());
  EXPECT_FALSE(stream.next());
}

TEST_F(ArrayStreams, CanBeCancelled) {
  add(10, 1);
  ArrayStream stream(archive_, {.execution = {.cancelled = [] { return true; }}});
  EXPECT_FAILS(cancelled, "cancelled", stream.next());
}

}  // namespace
}  // namespace tenfold::test
