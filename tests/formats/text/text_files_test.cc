#include <cstdlib>

#include "formats/loading.h"
#include "io/compression.h"

namespace floeline::formats {
namespace {

using test::fails_with;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Lines = std::vector<std::string>;

struct Case {
  std::string text;
  Lines rows;
  Lines bad;
};

TEST_F(FilesTest, CsvRecords) {
  for (const Case& c : std::vector<Case>{
           {"a,b\n1,x\n2,y", {"1|x", "2|y"}},
           {"\xEF\xBB\xBF a , b\r\n\r\n1,x\r\n \r\n2,\"y\"\r\n", {"1|x", "2|y"}},
           {"a,b\r1,\"x\ry\"\r2\r", {"1|x\ry"}, {"4: 2"}},
           {"a;b\n1;x,y\n", {"1|x,y"}},
           {"a\tb\n1\tx\n\t\n", {"1|x"}},
           {"\n\na|b\n1|x\n", {"1|x"}},
           {"a,b\n", {}},
           {"a,b\n,\n\"\",\"\"\n\"1\",5\" disk\n", {"1|5\" disk"}},
           {"a,b\n1,\n2,\"\"\n", {"1|null", "2|"}},
           {"a,b\n1,\"x,\"\"\r\ny\"\nragged\n3,x,y\r\n", {"1|x,\"\r\ny"}, {"4: ragged", "5: 3,x,y"}},
           {"a,b\n1,\"open\n2,x\n3,y", {"2|x", "3|y"}, {"2: 1,\"open"}},
           {"a,b\n1,\"open\n2,x\n3,\"y\"\n", {"2|x", "3|y"}, {"2: 1,\"open"}},
           {"a,b\n1,\"x\"y\n2,\xFF\n3,z\n4,\"", {"3|z"}, {"2: 1,\"x\"y", "3: 2,\xFF", "5: 4,\""}},
       }) {
    const Loaded loaded = load_text("f.csv", c.text);
    EXPECT_EQ(loaded.schema, c.rows.empty() ? "a: string, b: string" : "a: long, b: string") << c.text;
    EXPECT_EQ(loaded.rows, c.rows) << c.text;
    EXPECT_EQ(loaded.bad, c.bad) << c.text;
  }
}

TEST_F(FilesTest, NamesWhyAFileCannotBeRead) {
  const std::string gzip = io::compress(io::Codec::Gzip, "a\n1\n2\n3\n");
  for (const auto& [name, text, message] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {"f.csv", "", "is empty"},
           {"f.csv", "\xEF\xBB\xBF\n", "is empty"},
           {"f.csv", "a,b,a\n", "two columns named 'a'"},
           {"f.csv", "a,A\n", "two columns named 'A'"},
           {"f.csv", "a,,b\n1,2,3\n", "column 2 of the header has no name"},
           {"f.csv", "\"a,b\n1,2\n", "never closed"},
           {"f.csv", std::string("\xFF\xFEx\0y", 5), "not valid UTF-16LE: it ends within a character"},
           {"f.csv", "Report\na,b\nx,y\n", "looks like a title"},
           {"f.csv", "Sales report\na;b\nx;y\n", "--header-line"},
           {"f.csv", "PK\x03\x04", "spreadsheet"},
           {"f.csv.gz", gzip.substr(0, gzip.size() - 10), "damaged"},
           {"f.json", "[{\"a\": 1},", "the array is never closed"},
           {"f.json", "[\n{\"a\": 1}\n] x", "line 3: text follows"},
           {"f.json", "{\n\"a\": [1\n}", "never closed"},
           {"f.json", "a,b\n", "no columns: line 1"},
           {"f.parquet", "PAR1 and no more", "not a whole Parquet file"},
           {"f.parquet", "PAR1 damaged PAR1", "f.parquet"},
       }) {
    EXPECT_TRUE(fails_with(ErrorKind::Input, message, [&] { load_text(name, text); })) << printable(text);
  }
  EXPECT_TRUE(fails_with(ErrorKind::NotFound, "gone.csv", [&] { load({folder_ / "gone.csv"}); }));
  EXPECT_TRUE(fails_with(ErrorKind::Input, "Did you mean 'price'?",
                         [&] { load_text("f.csv", "price\n1\n", {.declared = fields_of("prise: int")}); }));
}

TEST_F(FilesTest, InferenceLosesNothing) {
  for (const auto& [values, type] : std::vector<std::pair<std::string, std::string>>{
           {"0\n-9223372036854775808", "long"},
           {"1\n2.50\n1e-3\n0.30000000000000004", "double"},
           {"true\nFALSE", "boolean"},
           {"2024-02-29", "date"},
           {"2024-02-29 10:00\n2024-02-29T10:00:00.123456000", "timestamp"},
           {"2024-02-29T10:00:00Z\n2024-02-29 10:00:00+05:30", "timestamptz"},
           {"1\n007", "string"},
           {"13.09\n01.10", "string"},
           {"+1", "long"},
           {"+15551234567", "string"},
           {".25", "double"},
           {"-.5", "double"},
           {"5.", "double"},
           {".", "string"},
           {" 1", "string"},
           {"9223372036854775808", "string"},
           {"9007199254740993\n0.5", "string"},
           {"0.12345678901234567890", "string"},
           {"1e999", "string"},
           {"NaN", "string"},
           {"1\ntrue", "string"},
           {"01/02/24", "string"},
           {"192.168.100.200", "string"},
           {"555 123 456", "string"},
           {"2024.1.2", "string"},
           {"13/01/2024\n01/13/2024", "string"},
           {"2023-02-29", "string"},
           {"2024-02-29T10:00:00.123456789", "string"},
           {"2024-02-29T10:00:00Z\n2024-02-29T10:00:00", "string"},
           {"\"\"", "string"},
       }) {
    const Loaded loaded = load_text("f.csv", "a\n" + values);
    EXPECT_EQ(loaded.schema, "a: " + type) << values;
    EXPECT_EQ(loaded.bad, Lines()) << values;
  }
}

TEST_F(FilesTest, DeclaredTypesTakeOnlyWhatFitsExactly) {
  struct Typed {
    std::string type;
    std::string good;
    std::string shown;
    Lines misfits;
  };
  for (const Typed& c : std::vector<Typed>{
           {"boolean", "T", "true", {"2", "yes"}},
           {"int", " +2.0e3 ", "2000", {"2147483648", "1.5", "0x10", "1e", "-"}},
           {"long", "-9223372036854775808", "-9223372036854775808", {"9223372036854775808", "1e99"}},
           {"float", "0.5", "0.5", {"16777217", "1e39", "1e-50"}},
           {"double", "-2.5", "-2.5", {"9007199254740993", "1e309", "1.2.3"}},
           {"decimal(9, 2)", "-1.230", "-1.23", {"1.234", "10000000", "NaN"}},
           {"date", "1969-12-31", "1969-12-31", {"2024-02-30", "2024-1", "2024-01-02T03:04"}},
           {"time", "23:59:59", "23:59:59", {"24:00:00", "10:00:00.1234567"}},
           {"timestamp",
            "1969-12-31 23:59:59.5",
            "1969-12-31T23:59:59.5",
            {"2024-01-02T03:04:05.0000001", "2024-01-02T03:04Z"}},
           {"timestamptz", "2024-01-02T03:04:05-0130", "2024-01-02T04:34:05", {"2024-01-02T03:04:05+1"}},
           {"timestamp_ns", "2024-01-02T03:04:05.000000001", "2024-01-02T03:04:05.000000001", {"2300-01-01"}},
           {"uuid", "F79C3E09-677C-4BBD-A479-3F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7", {"f79c3e09-677c"}},
           {"fixed[2]", "0x0102", "0102", {"01", "01zz"}},
           {"binary", "0102", "0102", {"012"}},
           {"list<int>", "[7]", "list<element:int32>[7]", {"7", "[1.5]"}},
       }) {
    const Loaded loaded = load_text("f.csv", "a\n" + join(c.misfits, "\n") + "\n" + c.good,
                                    {.declared = fields_of("a: " + c.type), .format_version = 3});
    EXPECT_EQ(loaded.schema, "a: " + c.type);
    EXPECT_THAT(loaded.rows, ElementsAre(::testing::StartsWith(c.shown))) << c.type;
    EXPECT_EQ(loaded.bad.size(), c.misfits.size()) << c.type;
  }
}

TEST_F(FilesTest, TheTargetGivesTypesAndSpellingAndMayBePromoted) {
  const std::string text = "ID,price,ratio,new\n3000000000,1234.5,0.123456789,1\n1,1,0.5,2\n,1,1,3\n";
  FileOptions options{.target = fields_of("id: int, price: decimal(4, 2), ratio: float, other: int"),
                      .not_null = {"id"}};
  const Loaded promoted = load_text("f.csv", text, options);
  EXPECT_EQ(promoted.schema, "id: long, price: decimal(6, 2), ratio: double, new: long");
  EXPECT_EQ(promoted.reasons, "column id: NULL is not allowed\n");
  options.may_promote = false;
  EXPECT_THAT(load_text("f.csv", text, options).rows, ElementsAre("1|1.00|0.5|2"));
  for (const std::string_view part :
       {"f.csv, line 2: column id: '3000000000' does not fit int", "alter --retype", "--on-error quarantine"}) {
    EXPECT_TRUE(fails_with(ErrorKind::Input, part, [&] { load_strictly({folder_ / "f.csv"}, options); }));
  }
}

TEST_F(FilesTest, WarnsOnceWhenANumberLosesLeadingZeros) {
  world_.context.tuning.split_bytes = 1;
  EXPECT_THAT(load_text("f.csv", "zip\n0\n007\n010\n", {.target = fields_of("zip: long")}).rows,
              ElementsAre("0", "7", "10"));
  EXPECT_THAT(world_.warnings,
              ElementsAre(::testing::AllOf(HasSubstr("line 3"), HasSubstr("'007'"), HasSubstr("table's column"))));
}

TEST_F(FilesTest, JsonLinesInferNestedTypesAndKeepOddValuesAsText) {
  const Loaded loaded = load_text("f", R"({"n": 1, "s": "1", "odd": 1.10, "d": "2024-01-02", "o": {"x": [1, 2.5]}}
{"odd": {"k": [1, {}] } , "o": {"y": true}, "n": null, "e": {}, "z": null}

{"odd": "\u00e9", "big": 123456789012345678901234567890})");
  EXPECT_EQ(loaded.schema,
            "n: long, s: string, odd: string, d: date, o: struct<x: list<double>, y: boolean>, e: string, z: string, "
            "big: string");
  EXPECT_THAT(loaded.rows, ElementsAre(HasSubstr("1|1|1.10|2024-01-02|"), HasSubstr(R"(null|{"k": [1, {}] }|null)"),
                                       "null|null|é|null|null|null|null|123456789012345678901234567890"));
}

TEST_F(FilesTest, BadJsonLinesLeaveNothingBehind) {
  const Lines bad = {R"({"a":1,"a":2})",
                     R"({"a":1,"A":2})",
                     "[1]",
                     "7",
                     R"({"a":01})",
                     R"({"a":tru})",
                     R"({"a":1,})",
                     R"({"a":1} {"a":2})",
                     R"({"a":1}})",
                     R"({"a":{"b":1})",
                     R"({"a":})",
                     R"({"":1})",
                     R"({"a":"\ud800"})",
                     "{\"a\":\"\xFF\"}",
                     R"({"a":1,"m":{"k":[1,2,"x"]}})",
                     "{\"a\":" + std::string(100'000, '[') + std::string(100'000, ']') + "}"};
  const std::string good = R"({"a":5,"m":{"k":[9]}})";
  const FileOptions options{.declared = fields_of("m: map<string, list<int>>")};
  const Loaded alone = load_text("f.jsonl", good, options);
  for (const std::string& line : bad) {
    const Loaded loaded = load_text("f.jsonl", good + "\n" + line + "\r\n" + good, options);
    EXPECT_EQ(loaded.schema, "a: long, m: map<string, list<int>>") << printable(line);
    EXPECT_THAT(loaded.rows, ElementsAre(alone.rows.at(0), alone.rows.at(0))) << printable(line);
    EXPECT_TRUE(loaded.bad == Lines{"2: " + line}) << printable(line);
  }
}

TEST_F(FilesTest, ARecordPastTheLimitIsOneBadRow) {
  const std::string filler(300'000, 'x');
  for (const auto& [name, text] :
       std::vector<std::pair<std::string, std::string>>{{"f.csv", "a\n" + filler + "\nz\n"},
                                                        {"f.csv", "a\n\"" + filler + "\"\nz\n"},
                                                        {"f.jsonl", "\n{\"a\":\"" + filler + "\"}\n{\"a\":\"z\"}\n"}}) {
    const Loaded limited = load_text(name, text, {.max_record_bytes = 1024});
    EXPECT_THAT(limited.rows, ElementsAre("z"));
    EXPECT_THAT(limited.reasons, HasSubstr("limit of 1.0 KB"));
    EXPECT_TRUE(load_text(name, text).rows == Lines({filler, "z"}));
  }
}

TEST_F(FilesTest, EndlessQuotesAreNotFollowedFromEveryLine) {
  std::string text = "a,b\n";
  for (int i = 0; i < 50'000; ++i) {
    text += "x\",\"y\n";
  }
  // Each line closes one quote and opens the next, so the file is one record, reported whole.
  EXPECT_TRUE(load_text("f.csv", text).bad == Lines{"2: " + std::string(trim(text.substr(4)))});
  // With this limit, every line starts a record that is followed to the limit and given up.
  EXPECT_TRUE(
      fails_with(ErrorKind::Input, "too many quotes", [&] { load_text("f.csv", text, {.max_record_bytes = 6002}); }));
}

TEST_F(FilesTest, SplitsBatchesAndCompressionChangeNothing) {
  const Lines pieces = {"a", "1", ",", ",", "\"", "\"\"", "\n", "\r\n", "é", " "};
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SeededRandom random(seed);
    // Some files are longer than one read.
    const bool is_long = seed % 10 == 0;
    std::string text = "a,b\n1,2\n";
    for (int i = 0; i < (is_long ? 120'000 : 200); ++i) {
      text += pieces[random.below(pieces.size())];
    }
    world_.context.tuning = {};
    const Loaded whole = load_text("f.csv.z", io::compress(seed % 3 == 0 ? io::Codec::Gzip : io::Codec::Zstd, text));
    world_.context.tuning = {.batch_rows = is_long ? 1000 : 3, .split_bytes = is_long ? 300'000 : 80};
    const Loaded cut = load_text("f.csv", text);
    EXPECT_GT(cut.splits, whole.splits);
    EXPECT_TRUE(cut.schema == whole.schema && cut.rows == whole.rows && cut.bad == whole.bad) << seed;
  }
}

TEST_F(FilesTest, QuotedTextReadsBack) {
  SeededRandom random(7);
  std::string text = "a,b\n";
  Lines expected;
  for (int row = 0; row < 20'000; ++row) {
    expected.push_back(fmt::format("{}|x", row));
    text += fmt::format("{},\"x", row);
    for (std::uint64_t length = random.below(20); length > 0; --length) {
      const char c = std::string_view("ab,\"\r\n").at(random.below(6));
      expected.back() += c;
      text.append(c == '"' ? 2 : 1, c);
    }
    text += row % 2 == 0 ? "\"\n" : "\"\r\n";
  }
  world_.context.tuning.split_bytes = 1'500'000;
  EXPECT_TRUE(load_text("f.csv", text).rows == expected);
}

TEST_F(FilesTest, TrendingVideosHaveSixDamagedRecords) {
  const char* shared = std::getenv("FLOELINE_SHARED");
  if (shared == nullptr) {
    GTEST_SKIP() << "Set FLOELINE_SHARED to the folder that holds data/youtube-trending-us.csv";
  }
  const Loaded loaded = load({std::string(shared) + "/data/youtube-trending-us.csv"});
  EXPECT_EQ(loaded.rows.size(), 5792);
  EXPECT_EQ(loaded.bad.size(), 6);
  EXPECT_THAT(loaded.schema, HasSubstr("views: long"));
  EXPECT_THAT(loaded.schema, HasSubstr("date: string"));
}

}  // namespace
}  // namespace floeline::formats
