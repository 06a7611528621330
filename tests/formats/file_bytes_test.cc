#include "formats/file_bytes.h"

#include <nlohmann/json.hpp>

#include "formats/loading.h"
#include "io/compression.h"
#include "io/local_storage.h"

namespace floeline::formats {
namespace {

using ::testing::ElementsAre;

/// For ASCII.
std::string as_utf16(std::string_view text) {
  std::string wide;
  std::ranges::for_each(text, [&](char next) { wide += {next, '\0'}; });
  return wide;
}

class GrowingFilesTest : public FilesTest {
 protected:
  FoundFile grown(const std::string& before, const std::string& more, const std::string& name = "f") {
    FoundFile file = local_file(write(name, before + more));
    file.begin = std::ssize(before);
    return file;
  }
};

TEST_F(GrowingFilesTest, AFileIsKnownByTheHashOfItsPieces) {
  io::LocalStorage storage;
  const auto hash_of = [&](const std::string& content) {
    return content_fingerprint(world_.context, storage, grown(content, "more"), std::ssize(content));
  };
  const std::string piece(8 << 20, 'x');
  EXPECT_EQ(hash_of(""), fingerprint(""));
  EXPECT_EQ(hash_of("same"), fingerprint("same"));
  EXPECT_EQ(hash_of(piece), fingerprint(piece));
  EXPECT_EQ(hash_of(piece + "y"), fingerprint(fingerprint(piece).hex() + fingerprint("y").hex()));
}

TEST_F(GrowingFilesTest, AFileIsReadAsItWasListed) {
  const FoundFile file = local_file(write("f.csv", "a\n1\n"));
  const auto source = open_files(world_.context, std::vector{file}, {});
  write("f.csv", "a\n1\n2");
  EXPECT_EQ(source->open_all(0)()->num_rows(), 1);
  EXPECT_THAT(load_found({file}).rows, ElementsAre("1"));
  std::filesystem::rename(write("other.csv", "a\n3\n4\n"), file.location);
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "changed", [&] { source->open_all(0)(); }));
  write("f.csv", "a\n");
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "changed", [&] { load_found({file}); }));
  std::filesystem::remove(file.location);
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "removed", [&] { load_found({file}); }));
}

TEST_F(GrowingFilesTest, WholeRecordsEndBeforeOneThatIsBeingWritten) {
  struct Case {
    std::string before, whole, rest;
  };
  const std::string mark = "\xFF\xFE";
  for (const Case& c : std::vector<Case>{{"", "a,b\n1,2\n", ""},
                                         {"", "a,b\n1,2\n", "3,4"},
                                         {"", "a,b\n1,2\n", ","},
                                         {"", "", "a,b"},
                                         {"", "a,b\r1,2\r", "3"},
                                         {"", "a,b\n1,2\n", "3,\"x\ny\""},
                                         {"", "a,b\n1,2\n", "3,\xC3"},
                                         {"a,b\n", "1,2\n", "3,\"x\ny\n"},
                                         {"a,b\n1,2", "", "3"},
                                         {"a,b\r\n", "1,2\r", ""},
                                         {"", "{\"a\": 1}\n", "{\"a\": 2"},
                                         {"{\n\"a\": 1\n}\n", "{\n\"a\": 2\n}\n", "{\n\"a\": 3\n"},
                                         {"", "[{\"a\": 1},\n{\"a\"", ""},
                                         {"", "PAR1\x15 and so on", ""},
                                         {"", io::compress(io::Codec::Gzip, "a,b\n1,2"), ""},
                                         {"", mark + as_utf16("a,b\n1,2\n"), as_utf16("3,4") + "5"}}) {
    EXPECT_EQ(whole_records_length(world_.context, grown(c.before, c.whole + c.rest), {}),
              c.before.size() + c.whole.size())
        << c.before << c.whole << c.rest;
  }
}

TEST_F(GrowingFilesTest, NewBytesMayContinueTheLastRecord) {
  struct Case {
    std::string before, more;
    bool continues;
  };
  const auto gzip = [](std::string_view text) { return io::compress(io::Codec::Gzip, text); };
  for (const Case& c : std::vector<Case>{{"n\n3\n", "4\n", false},
                                         {"n\n3", "4\n", true},
                                         {"n\n3", "\n4\n", false},
                                         {"n\r\n3", "\r\n4", false},
                                         {"n\r\n3\r", "\n4", false},
                                         {"n", "ame\nx\n", true},
                                         {"a,b\n1,\"x\n", "y\"\n", true},
                                         {"a,b\n1,\"x", "\ny\"\n", true},
                                         {"a,b\n1,\"stray\n2,y\n", "3,z\n", false},
                                         {"{\n\"a\": 1\n", "}\n", true},
                                         {"[{\"a\": 1}\n", ",{\"a\": 2}]\n", true},
                                         {gzip("n\n3\n"), gzip("4\n"), false},
                                         {gzip("n\n3"), gzip("4\n"), true},
                                         {gzip("n\n3\n").substr(0, 12), gzip("n\n3\n").substr(12), true},
                                         {"\xFF\xFE" + as_utf16("n\n3"), as_utf16("\n4"), false},
                                         {"\xFF\xFE" + as_utf16("n\n3"), as_utf16("4"), true}}) {
    EXPECT_EQ(continues_last_record(world_.context, grown(c.before, c.more), {}), c.continues) << c.before << c.more;
  }
}

TEST_F(GrowingFilesTest, OnlyNewRecordsAreReadAndTheirLinesAreTrue) {
  const std::string before = "Report\n\nid;price\n1;\"2,5\"\n2;3,5";
  const std::string more = "\n3;1.234\n4;5;6\n";
  const auto check = [&](const FoundFile& file) {
    const Loaded loaded = load_found({file});
    EXPECT_THAT(loaded.rows, ElementsAre("3|1234"));
    EXPECT_THAT(loaded.bad, ElementsAre("7: 4;5;6"));
  };
  check(grown(before, more));
  check(grown("\xFF\xFE" + as_utf16(before), as_utf16(more)));
  for (const io::Codec codec : {io::Codec::Gzip, io::Codec::Zstd}) {
    check(grown(io::compress(codec, before), io::compress(codec, more)));
  }
  EXPECT_THAT(load_found({grown("n\n1", "\n2\n")}).rows, ElementsAre("2"));
  EXPECT_THAT(load_found({grown("n\n1\n\n", "2\n")}).rows, ElementsAre("null", "2"));
  EXPECT_TRUE(load_found({grown("n\n1\n", "")}).evidence.is_empty);
}

TEST_F(GrowingFilesTest, RangesOfOneFileAddUpToItWhateverTheSplits) {
  std::string text = "id,note\n";
  std::vector<FoundFile> ranges;
  for (int row = 0; row < 300; ++row) {
    text += row % 50 == 7 ? "ragged\n" : fmt::format("{},\"{}\"\n", row, row % 3 == 0 ? "a\n1,\"\"\n\n2,b" : "c");
    if (row % 100 == 99) {
      ranges.push_back(
          {.location = folder_ / "f.csv", .size = std::ssize(text), .begin = ranges.empty() ? 0 : ranges.back().size});
    }
  }
  const Loaded whole = load_text("f.csv", text);
  ASSERT_EQ(whole.rows.size(), 294);
  for (const std::int64_t split_bytes : {8, 100, 333, 4000}) {
    world_.context.tuning.split_bytes = split_bytes;
    const Loaded parts = load_found(ranges);
    EXPECT_EQ(parts.rows, whole.rows);
    EXPECT_EQ(parts.bad, whole.bad);
    EXPECT_EQ(parts.schema, whole.schema);
  }
}

TEST_F(GrowingFilesTest, ATaskReadsJustItsSplit) {
  world_.context.tuning.split_bytes = 80;
  FoundFile file = grown("n,x\n1,a\n", "2,b\n3,c\n4,d\n5,e\n6,f\n", "k=7/f.csv");
  file.take = 9;
  const auto source = open_files(world_.context, std::vector{file},
                                 {.added_columns = {kFileColumn, kModifiedColumn, kTakeColumn},
                                  .is_used = [](auto& name) { return name != "x"; }});
  ASSERT_EQ(source->split_count(), 2);
  const exec::Batch batch = open_file_spec(world_.context, source->task_spec(1, 1), nullptr, nullptr)->open_all(0)();
  EXPECT_TRUE(batch->Equals(*source->open_all(1)()));
  EXPECT_THAT(batch->schema()->field_names(), ElementsAre("n", "x", "k", kFileColumn, kModifiedColumn, kTakeColumn));
  std::vector<iceberg::Value> first;
  std::ranges::for_each(batch->columns(), [&](const auto& column) { first.push_back(data::value_at(*column, 0)); });
  EXPECT_EQ(first, (std::vector<iceberg::Value>{5L, {}, 7L, file.location, file.modified_ns / 1000, 9L}));
}

}  // namespace
}  // namespace floeline::formats
