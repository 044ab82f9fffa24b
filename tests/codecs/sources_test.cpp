#include "codecs/deflate.h"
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
  EXPECT_EQ(digest(codecs::Algorithm::crc32, "123456789"), "cbf43926");
  EXPECT_EQ(digest(codecs::Algorithm::xxh3, ""), "2d06800538d394c2");
  EXPECT_EQ(digest(codecs::Algorithm::sha256, "abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Checksums, ReadingInOrderIsNotRepeatedByTheCheck) {
  const auto bytes = std::make_shared<CountingSource>("123456789");
  const auto source = codecs::with_checksum(bytes, codecs::Algorithm::crc32, "cbf43926");
  read_range(*source, 0, 4);
  read_range(*source, 2, 7);
  source->check();
  EXPECT_EQ(bytes->bytes_read(), 11);
}

TEST(Checksums, DamageIsFoundInWhatWasNeverReadAndEveryTime) {
  const auto source = codecs::with_checksum(make_source(buffer_of("12345678X")),
                                            codecs::Algorithm::crc32, "cbf43926");
  read_range(*source, 3, 2);
  EXPECT_FAILS(invalid_file, "damaged", source->check());
  EXPECT_FAILS(invalid_file, "damaged", source->check());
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
