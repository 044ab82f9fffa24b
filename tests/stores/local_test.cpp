#include <sys/resource.h>
#include <sys/stat.h>

#include "fixtures.h"
#include "io/file.h"
#include "stores/local/file_sink.h"
#include "stores/local/folder.h"

namespace tenfold::test {
namespace {

void publish(const fs::path& path, std::string_view bytes, bool overwrite = true) {
  stores::FileSink sink(path);
  sink.write(bytes);
  sink.finish(false);
  sink.publish(overwrite);
}

TEST(Files, OneThatShrinksIsAnErrorNotACrash) {
  const Folder folder;
  write_file(folder / "f", random_bytes(10000));
  const io::File file(folder / "f");
  fs::resize_file(folder / "f", 10);
  EXPECT_FAILS(io, "shrank", read_range(file, 5000, 10));
  EXPECT_FAILS(io, "shrank", file.view());
}

TEST(Files, APipeIsRefusedWithoutWaiting) {
  const Folder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_FAILS(io, "not a regular file", io::File(folder / "pipe"));
  EXPECT_FAILS(io, "not a regular file", stores::FileSink(folder / "pipe"));
}

TEST(Files, MoreMayBeOpenThanThereAreDescriptors) {
  const Folder folder;
  write_file(folder / "f", "old");
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{64, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &low);
  std::vector<SourcePtr> files(200);
  for (auto& file : files) file = std::make_shared<io::File>(folder / "f");
  EXPECT_EQ(read_range(*files.back(), 0, 3), "old");
  publish(folder / "f", "new");
  EXPECT_EQ(read_range(*files.front(), 0, 3), "old");
  EXPECT_FAILS(io, "replaced", read_range(*files.back(), 0, 3));
  ::setrlimit(RLIMIT_NOFILE, &before);
}

TEST(LocalFolders, StayInsideTheFolderButFollowLinks) {
  const Folder folder;
  fs::create_directory(folder / "model");
  write_file(folder / "blob", "data");
  fs::create_symlink("../blob", folder / "model/link");
  const stores::StorePtr store = stores::local_folder(folder / "model");
  EXPECT_EQ(store->open("link")->size(), 4);
  for (const std::string& name :
       {std::string("../blob"), std::string("a/../../blob"), (folder / "blob").native(),
        std::string(), std::string("link\0x", 6)}) {
    EXPECT_FAILS(invalid_file, "inside its own folder", store->open(name));
  }
}

TEST(FileSinks, NothingAppearsUnlessPublished) {
  const Folder folder;
  {
    stores::FileSink sink(folder / "f");
    sink.write(random_bytes(1 << 20));
    sink.finish(false);
    sink.interim_name();
  }
  EXPECT_THAT(folder.list(), IsEmpty());
}

TEST(FileSinks, PadAndPatchAcrossFlushes) {
  const Folder folder;
  stores::FileSink sink(folder / "f");
  sink.write_draft("head");
  sink.pad_to(100000);
  sink.patch("HEad");
  sink.write("ta");
  sink.write_draft("il");
  sink.patch("IL");
  sink.finish(true);
  sink.publish(false);
  EXPECT_EQ(read_file(folder / "f"), "HEad" + std::string(99996, '\0') + "taIL");
}

TEST(FileSinks, NewFilesRespectTheUmaskAndReplacedOnesKeepTheirMode) {
  const Folder folder;
  const mode_t before = ::umask(027);
  publish(folder / "f", "one");
  EXPECT_EQ(fs::status(folder / "f").permissions(), fs::perms(0640));
  fs::permissions(folder / "f", fs::perms(0604));
  publish(folder / "f", "two");
  EXPECT_EQ(fs::status(folder / "f").permissions(), fs::perms(0604));
  ::umask(before);
}

TEST(FileSinks, ReplaceOnlyWhenAllowedAndNeverThroughALink) {
  const Folder folder;
  write_file(folder / "blob", "cached");
  fs::create_symlink("blob", folder / "link");
  EXPECT_FAILS(file_exists, "force=true", publish(folder / "link", "new", false));
  publish(folder / "link", "new");
  EXPECT_EQ(read_file(folder / "link"), "new");
  EXPECT_EQ(read_file(folder / "blob"), "cached");
  EXPECT_THAT(folder.list(), ElementsAre("blob", "link"));
}

}  // namespace
}  // namespace tenfold::test
