#include "fixtures.h"

namespace tenfold::test {
namespace {

constexpr std::string_view tree_text = R"(["dict","loss",["float","inf"],"w",["tensor","w"]])";

Archive reopened(const Archive& archive) {
  return open(save_to_buffer(archive, {.format = "safetensors"}));
}

Archive checkpoint() {
  Archive archive = archive_of({{"w", ramp({2})}});
  set_tree(archive, Value::Array{"dict", "loss", HUGE_VAL, "w", Value::Array{"tensor", "w"}});
  return archive;
}

TEST(Trees, AreNotAmongTheMetadataAndOutliveIt) {
  Archive archive = reopened(checkpoint());
  EXPECT_TRUE(archive.metadata().empty());
  archive.metadata() = {{"note", "new"}};
  EXPECT_EQ(to_json(tree_of(reopened(archive))), tree_text);
}

TEST(Trees, GoToAnotherArchiveWithTheMetadata) {
  Archive other = archive_of({{"w", ramp({5})}});
  other.metadata() = metadata_with_tree(checkpoint());
  EXPECT_EQ(other.metadata().at("tenfold.tree/1"), tree_text);
  EXPECT_EQ(to_json(tree_of(reopened(other))), tree_text);
}

TEST(Trees, AKeyThatTheProgramSetsWins) {
  const std::string text = R"(["dict","step",7,"w",["tensor","w"]])";
  Archive archive = checkpoint();
  archive.metadata().set("tenfold.tree/1", text);
  EXPECT_EQ(to_json(tree_of(archive)), text);
  EXPECT_EQ(to_json(tree_of(reopened(archive))), text);
}

TEST(Trees, MustBeWellFormed) {
  Archive archive;
  EXPECT_FAILS(invalid_argument, "not a tree", set_tree(archive, Value::Array{"dict", "key"}));
}

}  // namespace
}  // namespace tenfold::test
