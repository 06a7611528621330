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

}  // namespace
}  // namespace floeline::formats
