#pragma once

// What a Parquet file's statistics rule out: row groups by the footer, and pages by the column index.

#include <map>

#include "data/parquet/parquet_pages.h"
#include "data/scan/stored_file.h"

namespace floeline::data {

/// A filter, with the stored columns whose statistics can be tested for it. Its arguments must outlive it.
class StoredFilter {
 public:
  StoredFilter(const iceberg::Expression& filter, const iceberg::Schema& schema,
               const std::vector<StoredField>& fields);

  [[nodiscard]] bool might_match(const parquet::RowGroupMetaData& group) const;

  /// The column that stores a field, if its values have the same units as the filter's.
  [[nodiscard]] std::optional<int> comparable_column(iceberg::FieldId id) const;

  /// The indexes that rows_that_might_match() will read.
  [[nodiscard]] std::vector<io::ByteRange> indexes_of(const parquet::RowGroupMetaData& group) const;
  /// The parts of a row group's `rows` that its pages' bounds do not rule out, in order.
  [[nodiscard]] std::vector<RowRange> rows_that_might_match(const OpenParquet& file,
                                                            const parquet::RowGroupMetaData& group,
                                                            RowRange rows) const;

 private:
  struct Column {
    const StoredField* stored;
    const iceberg::Type* wanted;
  };

  void add_columns_of(const iceberg::Expression& part, const iceberg::Schema& schema,
                      const std::vector<StoredField>& fields);

  const iceberg::Expression& filter_;
  std::map<iceberg::FieldId, Column> columns_;
};

}  // namespace floeline::data
