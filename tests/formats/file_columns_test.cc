#include "formats/loading.h"

namespace floeline::formats {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST_F(FilesTest, FoldersAreColumns) {
  const Loaded loaded =
      load({write("day=2026-01-02/month=01/code=007/shop=a%2Fb+c%/f.csv", "n\n1\n"),
            write("day=__HIVE_DEFAULT_PARTITION__/month=10/f.csv", "n,shop,late\n2,own,x\n"),
            write("shop=folder/f.json", "{\"n\": 3}\n{\"n\": 4, \"shop\": \"own\"}\n"), write("n=9.csv", "n\n5\n")});
  EXPECT_EQ(loaded.schema, "n: long, shop: string, late: string, day: date, month: long, code: string");
  EXPECT_THAT(loaded.rows,
              ElementsAre("1|a/b+c%|null|2026-01-02|1|007", "2|own|x|null|10|null", "3|folder|null|null|null|null",
                          "4|own|null|null|null|null", "5|null|null|null|null|null"));
  EXPECT_THAT(*loaded.evidence.headers[0].columns, ElementsAre("n", "day", "month", "code", "shop"));
  EXPECT_THAT(load({write("month=01/f.csv", "n\n1\n")}, {.target = fields_of("month: string")}).rows,
              ElementsAre("1|01"));
}

TEST_F(FilesTest, AFoldersValueThatDoesNotFitMakesBadRows) {
  const Loaded loaded = load({write("k=x/f.csv", "n\n1\n"), write("k=x/f.json", "{\"n\": 2}"), write("k=1/f", "n\n3")},
                             {.declared = fields_of("k: int")});
  EXPECT_THAT(loaded.rows, ElementsAre("3|1"));
  EXPECT_THAT(loaded.bad, ElementsAre("2: 1", "1: {\"n\": 2}"));
  EXPECT_THAT(loaded.reasons, HasSubstr("'x' does not fit int; it comes from the name of a folder"));
}

TEST_F(FilesTest, EmptyValuesShowNoType) {
  const Loaded first = load_text("f.json", R"({"l": [], "o": {}, "s": {"a": null, "b": 1, "c": {}}})");
  EXPECT_EQ(first.schema, "l: list<string>, o: string, s: struct<a: string, b: long, c: string>");
  EXPECT_THAT(first.rows, ElementsAre("list<element:string>[]|null|{a:string=null,b:int64=1,c:string=null}"));
  EXPECT_EQ(iceberg::to_string({.id = iceberg::TypeId::Struct, .fields = first.evidence.shown}),
            "struct<l: list<unknown>, o: unknown, s: struct<a: unknown, b: long, c: unknown>>");
  const std::string later = R"({"l": [1], "o": {"x": true}, "s": {"a": 1.5}})";
  const std::string schema = "l: list<long>, o: struct<x: boolean>, s: struct<a: double, b: long, c: string>";
  EXPECT_EQ(load_text("g.json", later, {.target = first.evidence.shown}).schema, schema);
  EXPECT_EQ(load_text("g.json", later, {.earlier = first.evidence.shown}).schema, schema);
  EXPECT_THAT(load_text("h.json", "{\"o\": {}}\n{\"o\": \"x\"}").rows, ElementsAre("{}", "x"));
  EXPECT_THAT(load_text("i.csv", "o;p\n1,5;x\n", {.target = fields_of("o: unknown")}).rows, ElementsAre("1.5|x"));
}

TEST_F(FilesTest, InferredWholeNumbersTakeFractions) {
  const std::string text = R"({"a": 1.5, "l": [2.5], "i": 0.5})";
  FileOptions options{.target = fields_of("a: long, l: list<long>, i: int"), .inferred = {"a", "l", "i"}};
  EXPECT_EQ(load_text("f.json", text, options).schema, "a: double, l: list<double>, i: double");
  options.inferred = {"l", "i"};
  EXPECT_THAT(load_text("f.json", text, options).reasons, HasSubstr("'1.5' does not fit long"));
}

TEST_F(FilesTest, AnUnusedColumnNeverFails) {
  const std::vector paths = {write("f.csv", "id,day,n,kept\n1,01/02/2024,x,5\n"),
                             write("g.json", R"({"id": 2, "n": {"a": 1}, "kept": 6})")};
  FileOptions options{.earlier = fields_of("id: long, day: date, n: long, kept: int"),
                      .is_used = [](const std::string& name) { return name == "id"; }};
  Loaded loaded = load(paths, options);
  EXPECT_EQ(loaded.schema, "id: long, day: string, n: string, kept: string");
  EXPECT_THAT(loaded.rows, ElementsAre("1|null|null|null", "2|null|null|null"));
  EXPECT_THAT(load_text("twice.csv", "id,n,n\n1,2,3\n", options).rows, ElementsAre("1|null|null|null"));
  options.keeps_unused = true;
  loaded = load(paths, options);
  EXPECT_EQ(loaded.schema, "id: long, day: string, n: string, kept: int");
  EXPECT_THAT(loaded.rows, ElementsAre("1|01/02/2024|x|5", "2|null|{\"a\": 1}|6"));
  EXPECT_THAT(loaded.bad, IsEmpty());
}

}  // namespace
}  // namespace floeline::formats
