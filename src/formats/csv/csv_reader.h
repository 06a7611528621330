#pragma once

#include "formats/text/text_file.h"

namespace floeline::formats {

struct CsvDialect {
  char separator = ',';
  /// LF, which a CR may precede, or CR alone.
  char newline = '\n';
  /// Spaces around a field are no part of it.
  bool is_padded = false;
};

struct CsvColumn {
  std::string name;
  /// Its place among a record's fields.
  std::size_t field = 0;
  /// At most one is set, and only if some of its values are not spelt plainly.
  std::optional<io::DecimalMark> decimal;
  std::optional<io::DateOrder> date_order;
  /// Its notation is in doubt, and nothing uses it, so it stays text.
  bool is_opaque = false;
};

/// What a file's records hold.
struct CsvTable {
  std::vector<CsvColumn> columns;
  /// The fields of a record. Those that belong to no column must be empty, unless they are among `dropped_fields`.
  std::size_t width = 0;
  std::vector<std::size_t> dropped_fields;
  std::vector<std::string> null_values;
  /// Whether records of empty fields, repeated headers, and those of units or totals, are rows like any other.
  bool as_is = false;
  /// The header's line, as it is in the file.
  std::string header;
  std::int64_t header_end = 0;
};

/// RFC 4180 records. A quote has its meaning only at the start of a field.
///
/// When a quoted field never closes, or closes in the middle of a later field, the bad record ends with the line on
/// which that field opened. So one stray quote costs one row, not all that follow it.
class CsvReader final : public RecordReader {
 public:
  /// `table` outlives it. It has no columns while the header is looked for.
  CsvReader(const TextLocation& location, TextPosition start, std::int64_t max_record_bytes, CsvDialect dialect,
            const CsvTable& table);

  bool next() override;
  bool survey(RowShape& shape) override;
  bool append(ColumnBuilder& rows, RowNotes& notes) override;

  [[nodiscard]] std::size_t field_count() const { return field_count_; }
  /// Without its quotes. Valid until the next call. Only the first kMaxColumns fields are kept.
  std::string_view field_text(std::size_t index);
  /// Whether the field is empty, or one of the table's spellings of NULL.
  [[nodiscard]] bool has_no_value(std::size_t index) const;
  /// For a record with all of the table's fields.
  [[nodiscard]] bool is_closing_total() const;
  /// For such a record: whether it stands right below the header and only gives units, as `,$,(kg)` does.
  [[nodiscard]] bool is_row_of_units() const;
  /// Whether the record is the header again, as in files that were concatenated.
  [[nodiscard]] bool repeats_header() const;

 private:
  struct Field {
    std::string_view text;
    bool is_quoted = false;
    bool has_doubled_quotes = false;
  };

  struct Scan {
    enum class Outcome : std::uint8_t { Record, NeedsMore, Unclosed, TextAfterQuote };

    Outcome outcome;
    /// Where the record ends, or where the field at fault starts.
    std::size_t position = 0;
    /// How far the parser looked ahead.
    std::size_t reach = 0;
  };

  /// Adds the fields that end before the record's first quote or line end, and gives the start of the next.
  std::size_t add_leading_fields(std::string_view text);
  Scan scan(std::string_view text, bool is_all);
  void take_record(std::size_t length);
  void take_broken_record(const Scan& scan);
  void add_field(std::string_view text, bool is_quoted, bool has_doubled_quotes);
  [[nodiscard]] bool is_blank() const;
  bool has_more_records();
  bool is_well_formed(Problem& problem);
  /// The plain spelling of a number or a date, or else the text. Nothing if it would be misread as another number.
  std::optional<std::string_view> plain_text(const CsvColumn& column);
  bool append_field(const CsvColumn& column, ColumnBuilder& values, RowNotes& notes);

  TextLocation location_;
  CsvDialect dialect_;
  const CsvTable& table_;
  std::vector<Field> fields_;
  std::size_t field_count_ = 0;
  bool has_quotes_ = false;
  std::string unescaped_;
  std::string respelt_;
  std::int64_t first_offset_;
  /// Where the latest run of blank lines is known to end.
  std::int64_t blank_until_offset_ = -1;
  std::int64_t rescanned_bytes_ = 0;
  /// The header's columns in the shape that is being surveyed.
  std::vector<std::size_t> shape_positions_;
  JsonParser json_;
};

}  // namespace floeline::formats
