#include "formats/find_files.h"

#include <fcntl.h>

#include "base/file_descriptor.h"
#include "formats/loading.h"
#include "io/memory_storage.h"

namespace floeline::formats {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class FindFilesTest : public FilesTest {
 protected:
  void add(std::initializer_list<std::string> names) {
    for (const std::string& name : names) {
      write("[x]/" + name, "a\n1\n");
      storage_.write("s3://bucket/" + name, "a\n1\n");
    }
  }

  std::vector<std::string> names_in(const std::string& folder, const std::string& pattern) {
    std::vector<std::string> names;
    find_files(world_.context, storage_, folder, pattern, [&](const FoundFile& file) { names.push_back(file.name); });
    std::ranges::sort(names);
    return names;
  }

  /// What the pattern matches, which must be the same on disk and in a bucket.
  std::vector<std::string> matches(const std::string& pattern) {
    std::vector<std::string> objects = names_in("", "s3://bucket/" + pattern);
    std::ranges::for_each(objects, [](std::string& name) { name.erase(0, std::strlen("s3://bucket/")); });
    EXPECT_EQ(names_in(root_, pattern), objects) << pattern;
    return objects;
  }

  std::string root_ = folder_ / "[x]";
  io::MemoryStorage storage_;
};

TEST_F(FindFilesTest, WildcardsMeanTheSameOnDiskAndInABucket) {
  add({"b.csv", "a.csv", ".hidden.csv", "d.csv/deep/c.csv", ".git/e.csv", "a.txt", "[1].csv"});
  std::filesystem::create_directory_symlink(root_, root_ + "/loop");
  std::filesystem::create_symlink(root_ + "/gone", root_ + "/dangling.csv");
  EXPECT_THAT(matches("*.csv"), ElementsAre("[1].csv", "a.csv", "b.csv"));
  EXPECT_THAT(matches("**/[ac].cs?"), ElementsAre("a.csv", "d.csv/deep/c.csv"));
  EXPECT_THAT(matches("**/**/c.csv"), ElementsAre("d.csv/deep/c.csv"));
  EXPECT_THAT(matches("d.csv/**"), ElementsAre("d.csv/deep/c.csv"));
  EXPECT_THAT(matches("d*/deep/c.csv"), ElementsAre("d.csv/deep/c.csv"));
  EXPECT_THAT(matches(".git/*"), ElementsAre(".git/e.csv"));
  EXPECT_THAT(matches(".h*"), ElementsAre(".hidden.csv"));
  EXPECT_THAT(matches("[1].csv"), ElementsAre("[1].csv"));
  EXPECT_THAT(matches("a.csv"), ElementsAre("a.csv"));
  EXPECT_THAT(matches("a.cs"), IsEmpty());
  EXPECT_THAT(matches("gone/*.csv"), IsEmpty());
  EXPECT_THAT(names_in(root_, "l*/a.txt"), ElementsAre("loop/a.txt"));
  EXPECT_THAT(names_in("/elsewhere", root_ + "/a.txt"), ElementsAre(root_ + "/a.txt"));
  EXPECT_THAT(names_in(root_ + "/d.csv", "./../a.t*"), ElementsAre("../a.txt"));
  EXPECT_TRUE(test::fails_with(ErrorKind::Config, "one bucket", [&] { names_in("", "s3://b*/a.csv"); }));
}

TEST_F(FindFilesTest, WildcardsPassOverWhatWritersLeave) {
  add({"_SUCCESS", "_temporary/0/a.csv", "_committed_1", "_started_1", "_metadata", "_common_metadata",
       "_delta_log/0.json", "~$a.csv", "a.csv.crdownload", "a.csv.part", "a.partial", "a.tmp", "a.filepart",
       "a.csv._COPYING_", "_mine.csv", "site=a.tmp/b.csv"});
  EXPECT_THAT(matches("**"), ElementsAre("_mine.csv", "site=a.tmp/b.csv"));
  EXPECT_THAT(matches("*.tmp"), ElementsAre("a.tmp"));
  EXPECT_THAT(matches("_delta_log/*"), ElementsAre("_delta_log/0.json"));
}

TEST_F(FindFilesTest, ARenameKeepsTheInodeAndTheTime) {
  const FoundFile before = local_file(write("a.csv", "a\n1\n"));
  std::filesystem::rename(folder_ / "a.csv", folder_ / "b.csv");
  std::vector<FoundFile> found;
  find_files(world_.context, storage_, folder_ / "", "*.csv",
             [&](FoundFile file) { found.push_back(std::move(file)); });
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].location, folder_ / "b.csv");
  EXPECT_EQ(std::tuple(found[0].size, found[0].inode, found[0].modified_ns),
            std::tuple(4, before.inode, before.modified_ns));
  EXPECT_TRUE(before.inode == 0 || local_file(write("a.csv", "a\n1\n")).inode != before.inode);
}

TEST_F(FindFilesTest, TellsAFileThatHasAWriter) {
  const FoundFile file = local_file(write("a.csv", "a\n"));
  const FileDescriptor reader(file.location, O_RDONLY);
  EXPECT_FALSE(is_open_for_writing(file));
  const FileDescriptor writer(file.location, O_WRONLY | O_NONBLOCK);
  EXPECT_TRUE(is_open_for_writing(file));
}

}  // namespace
}  // namespace floeline::formats
