#include "codecs/compression/deflate.h"
#include "codecs/digest.h"
#include "core/text.h"
#include "fixtures.h"

namespace tenfold::test {
namespace {

SourcePtr deflated(const std::string& bytes, std::uint64_t claimed_size, std::size_t cut = 0) {
  std::string stream =
      codecs::deflate_piece(tenfold::bytes_of(bytes)) + std::string(codecs::deflate_end);
  stream.resize(stream.size() - cut);
  return codecs::inflated(make_source(buffer_of(stream)), claimed_size);
}

TEST(Digests, MatchTheirPublishedCheckValues) {
  const auto digest = [](codecs::Algorithm algorithm, std::string_view text) {
    const auto hasher = codecs::Hasher::start(algorithm);
    hasher->update(tenfold::bytes_of(text));
    return hasher->finish();
  };
  EXPECT_EQ(codecs::crc32(0, tenfold::bytes_of("123456789")), 0xcbf43926);
  EXPECT_EQ(digest(codecs::Algorithm::xxh3, ""), "2d06800538d394c2");
  EXPECT_EQ(digest(codecs::Algorithm::sha256, "abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

/// Each kind of checksum of `bytes`, over `source`.
std::vector<SourcePtr> checked(const SourcePtr& source, std::string_view bytes) {
  const std::string digest =
      codecs::digest_of(*make_source(buffer_of(bytes)), codecs::Algorithm::xxh3);
  return {codecs::with_crc(source, codecs::crc32(0, tenfold::bytes_of(bytes))),
          codecs::with_checksum(source, codecs::Algorithm::xxh3, digest)};
}

TEST(Checksums, ReadingInOrderIsNotRepeatedByTheCheck) {
  const auto bytes = std::make_shared<CountingSource>("123456789");
  for (const SourcePtr& source : checked(bytes, "123456789")) {
    read_range(*source, 0, 4);
    read_range(*source, 2, 7);
    source->check();
  }
  EXPECT_EQ(bytes->bytes_read(), 22);
}

TEST(Checksums, ACrcIsOfReadsInAnyOrder) {
  const std::string content = random_bytes(40'000);
  const auto bytes = std::make_shared<CountingSource>(content);
  const SourcePtr source = checked(bytes, content)[0];
  for (const std::size_t offset : {30'000U, 10'000U, 0U, 20'000U})
    read_range(*source, offset, 10'000);
  source->check();
  EXPECT_EQ(bytes->bytes_read(), content.size());
}

TEST(Checksums, DamageIsFoundInWhatWasNeverReadAndEveryTime) {
  for (const SourcePtr& source : checked(make_source(buffer_of("12345678X")), "123456789")) {
    read_range(*source, 3, 2);
    EXPECT_FAILS(invalid_file, "damaged", source->check());
    EXPECT_FAILS(invalid_file, "damaged", source->check());
  }
}

TEST(Checksums, ALargeTensorIsCheckedWhileManyThreadsReadIt) {
  const std::string content = random_bytes(40 << 20);
  std::string damaged = content;
  damaged[33 << 20] ^= 1;
  const auto tensor_of = [&](const SourcePtr& source) {
    return Tensor({content.size()}, Part{.source = source});
  };
  for (const SourcePtr& source : checked(std::make_shared<CountingSource>(content), content))
    EXPECT_TRUE(bytes_of(tensor_of(source), {.threads = 6}) == content);
  for (const SourcePtr& source : checked(std::make_shared<CountingSource>(damaged), content))
    EXPECT_FAILS(invalid_file, "damaged", bytes_of(tensor_of(source), {.threads = 6}));
  for (const SourcePtr& source : checked(std::make_shared<CountingSource>(damaged), content)) {
    EXPECT_FAILS(invalid_file, "damaged",
                 save_to_buffer(archive_of({{"w", tensor_of(source)}}),
                                {.format = "npy", .execution = {.threads = 6}}));
  }
}

TEST(Deflate, AnyRangeReadsInAnyOrder) {
  const std::string bytes = random_bytes(200'000) + std::string(300'000, 'z');
  const auto source = deflated(bytes, bytes.size());
  for (const std::size_t offset : {400'000U, 0U, 150'000U, 250'000U, 100'000U}) {
    EXPECT_TRUE(read_range(*source, offset, 100'000) == bytes.substr(offset, 100'000)) << offset;
  }
}

TEST(Deflate, TheStreamMustHaveItsStatedSize) {
  EXPECT_FAILS(invalid_file, "ends before", read_range(*deflated("abcdef", 7), 0, 7));
  EXPECT_FAILS(invalid_file, "goes on", read_range(*deflated("abcdef", 5), 0, 5));
  EXPECT_FAILS(invalid_file, "cut short", read_range(*deflated("abcdef", 6, 2), 0, 6));
  EXPECT_FAILS(invalid_file, "cannot hold", deflated("abcdef", 1ULL << 40));
}

}  // namespace
}  // namespace tenfold::test
