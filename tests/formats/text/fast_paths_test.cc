#include "base/bytes.h"
#include "formats/json/flat_object.h"
#include "formats/loading.h"
#include "formats/text/plain_values.h"
#include "formats/text/text_values.h"

namespace floeline::formats {
namespace {

TEST_F(FilesTest, PlainNumbersAreThoseThatTheFullParserReads) {
  int accepted = 0;
  for (int round = 0; round < 50'000; ++round) {
    std::string text(1 + world_.random.below(16), '0');
    for (char& next : text) {
      next = std::string_view("0123456789001234567.-e").at(world_.random.below(22));
    }
    if (PlainNumber number; number.parse(text)) {
      ++accepted;
      std::string bytes;
      ASSERT_TRUE(append_value({.id = iceberg::TypeId::Double}, text, bytes)) << text;
      ASSERT_EQ(floeline::load<double>(bytes.data()), number.to_double()) << text;
      ASSERT_EQ(narrow(kAnyType, text), number.scale == 0 ? kNumbers : kDouble) << text;
    }
  }
  EXPECT_GT(accepted, 10'000);
}

/// Within an array, the same text goes to simdjson.
TEST_F(FilesTest, FlatObjectsAreThoseThatTheFullParserReads) {
  constexpr std::string_view kMarks = "{}[]\":, \t\\01-+.eEtn\xC3";
  JsonParser direct;
  JsonParser nested;
  int flat = 0;
  for (int round = 0; round < 50'000; ++round) {
    std::string text = R"({"a": 10,"b":"é and more than sixteen bytes","c":-0.5e3, "ab":true,"":null,"e":false})";
    for (std::size_t edits = world_.random.below(3); edits > 0; --edits) {
      text.replace(world_.random.below(text.size()), world_.random.below(3), world_.random.below(2),
                   kMarks[world_.random.below(kMarks.size())]);
    }
    std::vector<JsonValue> ignored;
    flat += parse_flat_object(std::string_view(text + std::string(kFlatObjectPadding, ' ')).substr(0, text.size()),
                              ignored);
    std::string problem;
    const JsonValue* object = direct.parse(text, problem);
    const JsonValue* array = nested.parse("[" + text + "]", problem);
    ASSERT_EQ(object != nullptr, array != nullptr && array->extent == array->first()->extent + 1) << text;
    for (std::size_t i = 0; object != nullptr && i < object->extent; ++i) {
      const JsonValue& expected = array->first()[i];
      ASSERT_EQ(std::tie(object[i].kind, object[i].key, object[i].text, object[i].extent),
                std::tie(expected.kind, expected.key, expected.text, expected.extent))
          << text;
    }
  }
  EXPECT_GT(flat, 20'000);
}

/// One odd value comes after the splits whose types the drafts take.
TEST_F(FilesTest, ALateValueCountsAsMuchAsAnEarlyOne) {
  const std::vector<std::string> values = {"1",
                                           "1.5",
                                           "-0",
                                           "007",
                                           "9007199254740993",
                                           "true",
                                           "null",
                                           "\"1\"",
                                           "\"true\"",
                                           "\"x\"",
                                           "\"2024-01-31\"",
                                           "\"2024-01-31 10:00\"",
                                           "\"2024-01-31 10:00Z\"",
                                           "{}",
                                           "[]",
                                           "[1]",
                                           R"({"a":1})",
                                           R"({"b":"x"})"};
  const std::vector<FileOptions> choices = {
      {},
      {.earlier = fields_of("v: long"), .is_used = [](auto& name) { return name != "v"; }, .keeps_unused = true},
      {.target = fields_of("v: int"), .inferred = {"v"}}};
  for (const bool is_json : {false, true}) {
    for (const std::string& usual : values) {
      for (const std::string& odd : values) {
        std::string text = is_json ? "" : "n;v\n";
        for (int row = 0; row < 40; ++row) {
          const std::string& value = row == 33 ? odd : usual;
          text += is_json ? fmt::format("{{\"n\":{},\"v\":{}}}\n", row, value)
                          : fmt::format("{};{}\n", row, value == "null" ? "" : value);
        }
        const FileOptions& options = choices.at(world_.random.below(choices.size()));
        world_.context.tuning.split_bytes = 1 << 20;
        const Loaded whole = load_text("f", text, options);
        world_.context.tuning.split_bytes = std::ssize(text);
        const Loaded drafted = load_text("f", text, options);
        ASSERT_GT(drafted.splits, 6);
        ASSERT_EQ(std::tie(drafted.schema, drafted.rows, drafted.bad), std::tie(whole.schema, whole.rows, whole.bad))
            << usual << " then " << odd;
      }
    }
  }
}

TEST_F(FilesTest, ADraftedSplitIsNotParsedAgainUnlessItIsReadTwice) {
  std::string text = "n\n";
  for (int row = 0; row < 1000; ++row) {
    text += fmt::format("{}\n", row);
  }
  world_.context.tuning.split_bytes = 4000;
  const auto source = open_files(world_.context, {write("f.csv", text)}, {});
  const std::size_t last = source->split_count() - 1;
  EXPECT_TRUE(source->open_all(last)()->Equals(*source->open_all(last)()));
  std::filesystem::remove(folder_ / "f.csv");
  EXPECT_GT(source->open_all(last - 1)()->num_rows(), 0);
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "removed", [&] { source->open_all(last - 1)(); }));
}

}  // namespace
}  // namespace floeline::formats
