#include "formats/records/record_layout.h"

#include "formats/loading.h"

namespace floeline::formats {
namespace {

TEST(RecordLayoutTest, NotesBeforeImagesAmongGoodRowsOnly) {
  for (const std::vector<std::string>& offered : {std::vector<std::string>{"_change_type"}, {}}) {
    const auto layout = RecordLayout::of({.offered = offered}, fields_of("id: long, _change_type: string"), {});
    DecodedBatch batch;
    const auto has_before_images_after = [&](std::string_view value) {
      RecordChunk chunk;
      chunk.add({.value = value});
      batch.note(layout->decode(chunk, {}));
      return batch.has_before_images;
    };
    EXPECT_FALSE(has_before_images_after(R"({"id": 1})"));
    EXPECT_FALSE(has_before_images_after(R"({"_change_type": "UPDATE_AFTER", "id": 1})"));
    EXPECT_FALSE(has_before_images_after(R"({"_change_type": "UPDATE_BEFORE", "id": "bad"})"));
    EXPECT_TRUE(has_before_images_after(R"({"_change_type": "UPDATE_BEFORE", "id": 1})"));
    EXPECT_TRUE(has_before_images_after(R"({"id": 2})"));
  }
}

TEST(RecordLayoutTest, EmptyValuesShowNoType) {
  test::World world;
  const auto shown_after = [&](std::string_view value, const std::string& earlier) {
    RecordChunk chunk;
    chunk.add({.value = value});
    const auto layout = RecordLayout::survey(
        world.context, {.columns = {.earlier = fields_of(earlier)}, .is_needed = [](const auto&) { return false; }},
        std::span(&chunk, 1), {});
    EXPECT_EQ(layout->decode(chunk, {}).rows->num_rows(), 1);
    return layout->evidence().shown;
  };
  const std::string untyped = "l: list<unknown>, o: unknown, s: struct<a: unknown>";
  const auto as_text = [](std::vector<iceberg::Field> fields) {
    return iceberg::to_string({.id = iceberg::TypeId::Struct, .fields = std::move(fields)});
  };
  EXPECT_EQ(as_text(shown_after(R"({"l": [], "o": {}, "s": {"a": {}}})", "")), "struct<" + untyped + ">");
  EXPECT_EQ(as_text(shown_after(R"({"l": [1], "o": {"x": 1}, "s": {"a": true}})", untyped)),
            "struct<l: list<long>, o: struct<x: long>, s: struct<a: boolean>>");
}

}  // namespace
}  // namespace floeline::formats
