#pragma once

// What CSV and JSON Lines share: splits, batches and bad rows.

#include "formats/source_file.h"
#include "formats/text/text_window.h"

namespace floeline::formats {

/// Reads a format's records in turn. Where a record ends depends only on where it starts, so any start begins a split.
class RecordReader {
 public:
  RecordReader(const TextLocation& location, TextPosition start, std::int64_t max_record_bytes)
      : window_(location, start), max_record_bytes_(max_record_bytes) {}
  virtual ~RecordReader() = default;

  /// Moves to the next record that is not blank. False at the end of the file.
  virtual bool next() = 0;
  /// Shows the record to `shape`, unless it is malformed. False if no later record could change the shape.
  virtual bool survey(RowShape& shape) = 0;
  /// Adds the record to `rows`. If it is malformed or does not fit, gives false with the problem in `notes`.
  virtual bool append(ColumnBuilder& rows, RowNotes& notes) = 0;

  [[nodiscard]] TextPosition start() const { return start_; }
  [[nodiscard]] TextPosition end() const { return window_.position(); }
  /// Without its line end.
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  /// Empty unless next() found the record malformed.
  [[nodiscard]] const std::string& flaw() const { return flaw_; }

 protected:
  /// Takes the window's first line as the record.
  void take_line(char newline);

  TextWindow window_;
  std::size_t max_record_bytes_;
  TextPosition start_;
  std::string_view bytes_;
  std::string flaw_;

 private:
  std::string start_of_long_line_;
};

struct TextFormat {
  /// CSV's column names.
  std::optional<std::vector<std::string>> header;
  TextPosition first_record;
  std::function<std::unique_ptr<RecordReader>(TextPosition)> open_reader;
};

/// A large file is cut into splits by one quick pass over it, unless it is compressed or not UTF-8.
std::unique_ptr<SourceFile> open_text_file(const Context& context, const TextLocation& location, TextFormat format);

}  // namespace floeline::formats
