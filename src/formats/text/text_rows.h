#pragma once

// A text file's records as batches.

#include <deque>
#include <limits>

#include "formats/text/text_file.h"

namespace floeline::formats {

struct TextSplit {
  TextPosition start;
  /// Its last record is the first to end here or later.
  std::int64_t end_offset = std::numeric_limits<std::int64_t>::max();

  /// Moves the reader to the split's next record. False if it has no more.
  bool next(RecordReader& reader) const { return reader.end().offset < end_offset && reader.next(); }
};

constexpr std::int64_t kRecordsBetweenStopChecks = 65'536;

/// Builds records into a struct of the file's own columns. Every one is parsed, since any can make a row bad.
class RecordRows {
 public:
  /// Both outlive it.
  RecordRows(const TextFormat& format, const Layout& layout);

  /// False, with the problem in notes(), if the reader's record is a bad row.
  bool add(RecordReader& reader);
  [[nodiscard]] RowNotes& notes() { return notes_; }
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return row_.type.fields; }
  [[nodiscard]] bool is_empty() const { return rows_.length() == 0; }
  [[nodiscard]] bool is_full() const { return rows_.length() >= tuning_.batch_rows || bytes_ >= tuning_.batch_bytes; }
  /// The rows so far, after which it starts again.
  exec::Array finish();

 private:
  const Tuning& tuning_;
  iceberg::Field row_;
  RowNotes notes_;
  ColumnBuilder rows_;
  /// What each row takes in memory even if all its values are NULL.
  std::int64_t row_overhead_bytes_;
  std::int64_t bytes_ = 0;
};

/// The rows of a split, built during its survey in the types that earlier splits had shown. If those turn out to be the
/// final ones, the split need not be parsed again.
struct DraftRows {
  explicit DraftRows(MemoryBudget& budget) : memory(budget) {}

  /// False if there is no room.
  bool add(exec::Array rows);

  Reservation memory;
  std::deque<exec::Array> batches;
};

/// `columns` are positions in the layout. `draft` may be null. The references outlive the stream.
exec::BatchStream read_text_split(const TextLocation& location, const TextFormat& format, const TextSplit& split,
                                  const Layout& layout, std::vector<int> columns, std::unique_ptr<DraftRows> draft);

}  // namespace floeline::formats
