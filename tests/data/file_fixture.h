#pragma once

#include "data/json_rows.h"
#include "data/scan/file_reader.h"
#include "data/write/file_writer.h"
#include "exec/batch_ops.h"
#include "support/world.h"

namespace floeline::test {

/// A table in memory whose files are written and read one by one.
struct FileFixture {
  explicit FileFixture(const std::string& columns, std::uint64_t seed = 1) : world(seed) {
    metadata->location = "/t";
    metadata->schemas = {{.fields = fields_from_text(columns)}};
    metadata->specs = {{}};
    metadata->sort_orders = {{}};
  }

  [[nodiscard]] std::vector<iceberg::Field>& fields() const { return metadata->schemas[0].fields; }
  [[nodiscard]] exec::Batch rows(const std::string& json) const {
    return batch_from_text(data::to_arrow(fields()), json);
  }

  /// In batches of seven rows.
  std::vector<iceberg::DataFile> write(const exec::Batch& batch) {
    data::DataFileWriter writer(world.context, table, {.schema = metadata->schema()});
    for (std::int64_t row = 0; row < batch->num_rows(); row += 7) {
      writer.write(batch->Slice(row, 7));
    }
    return writer.finish();
  }

  exec::Batch read(const std::vector<iceberg::DataFile>& files, const std::vector<iceberg::Field>& columns,
                   const data::RowSelection& selection = {}) {
    const data::FileReader reader(world.context, table, metadata->schema());
    std::vector<exec::Batch> batches;
    for (const iceberg::DataFile& file : files) {
      exec::BatchStream stream = reader.read(file, columns, selection);
      while (const exec::Batch batch = stream()) {
        EXPECT_TRUE(batch->ValidateFull().ok());
        largest_batch_rows = std::max(largest_batch_rows, batch->num_rows());
        batches.push_back(batch);
      }
    }
    return batches.empty() ? exec::unwrap(arrow::RecordBatch::MakeEmpty(data::to_arrow(columns)))
                           : exec::concatenate(batches);
  }

  /// Whether the files, read as the table's present columns, hold these rows.
  ::testing::AssertionResult holds(const std::vector<iceberg::DataFile>& files, const std::string& json) {
    return same_batch(read(files, fields()), rows(json));
  }

  World world;
  std::shared_ptr<iceberg::TableMetadata> metadata = std::make_shared<iceberg::TableMetadata>();
  iceberg::Table table{"db.t", metadata, world.storage};
  std::int64_t largest_batch_rows = 0;
};

}  // namespace floeline::test
