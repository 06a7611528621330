#pragma once

#include "base/hash.h"
#include "base/text.h"
#include "data/file_fixture.h"

namespace floeline::data {

constexpr std::int32_t kScatteredFileRows = 6000;

/// One file of three row groups, in pages of 50 rows.
struct LargeFile : test::FileFixture {
  LargeFile() : FileFixture("id: long, name: string, kind: string, place: struct<x: int>, tags: list<int>") {
    metadata->properties = {{"write.parquet.page-row-limit", "50"},
                            {"write.parquet.bloom-filter-enabled.column.name", "true"},
                            {"write.parquet.bloom-filter-ndv.column.name", "2000"}};
    world.context.tuning.row_group_rows = 2000;
    std::vector<std::string> lines;
    lines.reserve(kScatteredFileRows);
    for (std::int32_t row = 0; row < kScatteredFileRows; ++row) {
      lines.push_back(fmt::format(R"([{}, "{}", {}, {{"x": {}}}, [{}]])", row, fingerprint(std::to_string(row)).hex(),
                                  row % 7 == 0 ? "null" : fmt::format(R"("kind {}")", row % 3), row, row));
    }
    all = rows("[" + join(lines) + "]");
    files = write(all);
  }

  /// With the bytes that it took.
  std::pair<exec::Batch, std::int64_t> measure(const std::vector<iceberg::Field>& columns,
                                               const RowSelection& selection) {
    const std::int64_t before = world.events.data_bytes_read;
    const exec::Batch batch = read(files, columns, selection);
    return {batch, world.events.data_bytes_read - before};
  }

  exec::Batch all;
  std::vector<iceberg::DataFile> files;
};

}  // namespace floeline::data
