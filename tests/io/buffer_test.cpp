
#include "fixtures.h"

namespace tenfold::test {
namespace {

TEST(Buffers, SlicesAndViewsKeepTheOwnerAlive) {
  auto owner = std::make_shared<std::vector<float>>(std::vector<float>{1, 2, 3});
  const std::weak_ptr<void> watcher = owner;
  auto view = Buffer(std::as_bytes(std::span(*owner)), owner).slice(4, 8).view<float>();
  owner.reset();
  EXPECT_THAT(std::vector(view.begin(), view.end()), ElementsAre(2, 3));
  EXPECT_FALSE(watcher.expired());
  view = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Buffers, SlicesMustLieInside) {
  const Buffer whole = buffer_of("0123456789");
  const Buffer middle = whole.slice(2, 4);
  EXPECT_EQ(text_of(middle.slice(whole.bytes().subspan(3, 2))), "34");
  EXPECT_FAILS(invalid_argument, "not inside", middle.slice(whole.bytes().subspan(1, 2)));
  EXPECT_FAILS(invalid_argument, "not inside", middle.slice(whole.bytes().subspan(5, 2)));
  EXPECT_FAILS(invalid_argument, "not inside", whole.slice(1, ~std::size_t{0}));
}

TEST(Buffers, ViewsMustBeAlignedAndWhole) {
  const Buffer whole = buffer_of("0123456789");
  EXPECT_FAILS(invalid_argument, "aligned", whole.slice(1, 8).view<float>());
  EXPECT_FAILS(invalid_argument, "whole number", whole.view<float>());
  EXPECT_TRUE(whole.slice(1, 0).view<double>().empty());
  EXPECT_TRUE(Buffer().view<double>().empty());
}

TEST(Buffers, AMappingOutlivesItsFile) {
  const Folder folder;
  write_file(folder / "full", "bytes");
  write_file(folder / "empty", "");
  const Buffer mapping = Buffer::map(folder / "full");
  fs::remove(folder / "full");
  EXPECT_EQ(text_of(mapping), "bytes");
  EXPECT_TRUE(Buffer::map(folder / "empty").empty());
  EXPECT_FAILS(file_not_found, "full", Buffer::map(folder / "full"));
}

}  // namespace
}  // namespace tenfold::test
