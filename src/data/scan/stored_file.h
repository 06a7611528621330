#pragma once

// A Parquet or Avro data or delete file as it was written, before it is projected to the table's schema.

#include "data/columns/array_parts.h"
#include "data/parquet/footer_cache.h"
#include "data/scan/file_reader.h"

namespace floeline::data {

struct StoredField {
  enum class Shape : std::uint8_t { Primitive, Struct, List, Map };

  std::optional<iceberg::FieldId> id;
  std::string name;
  Shape shape = Shape::Primitive;
  /// A primitive's type as it is decoded, or null if it cannot be.
  ArrowType type;
  /// A Parquet primitive's column number.
  int column = -1;
  /// A struct's members, a list's element, or a map's key and value.
  std::vector<StoredField> children;

  /// Whether to decode the field. If so, its parent is selected too, and at least one child, or both of a map's.
  bool selected = false;
  /// Whether a selected primitive is wanted in nanoseconds.
  bool wants_nanoseconds = false;
};

/// Consecutive rows, with an array for each selected field. Structs have only their selected members.
struct StoredRows {
  std::int64_t first_position = 0;
  std::int64_t length = 0;
  std::vector<exec::Array> columns;
  /// If set, the arrays hold only the rows at these positions, which are just those that are selected.
  std::optional<std::vector<std::int64_t>> positions;
};

/// The positions in [begin, end) that the selection takes, or nothing if it takes them all.
std::optional<std::vector<std::int64_t>> selected_positions(const RowSelection& selection, std::int64_t begin,
                                                            std::int64_t end);

class StoredFile {
 public:
  virtual ~StoredFile() = default;

  /// The next rows, or nothing at the end. Rows outside the selection are skipped only where that saves work.
  virtual std::optional<StoredRows> next() = 0;

  /// The top-level columns. The caller marks those it selects before the first next().
  std::vector<StoredField> fields;
};

/// The arguments must outlive the result. These may throw the Parquet library's exceptions; see rethrow_for_file().
std::unique_ptr<StoredFile> open_parquet(const Context& context, std::shared_ptr<io::InputFile> input,
                                         FooterCache::Slot& footer, const iceberg::Schema& schema,
                                         const RowSelection& selection);
std::unique_ptr<StoredFile> open_avro(const Context& context, std::shared_ptr<io::InputFile> input,
                                      std::int64_t record_count, const RowSelection& selection);

}  // namespace floeline::data
