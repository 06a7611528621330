#pragma once

// What CSV and JSON Lines share: splits, batches and bad rows.

#include "formats/source_file.h"
#include "formats/text/text_window.h"

namespace floeline::formats {

constexpr const char* kEncodingHint =
    "If the file has another encoding, name it with --encoding (encoding: in a pipeline).";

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
  void expect_end(std::int64_t offset) { window_.expect_end(offset); }
  /// Whether a quote or a bracket of this record was still open at the end of the text.
  [[nodiscard]] bool is_open() const { return is_open_; }
  /// Without its line end.
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  /// Empty unless next() found the record malformed.
  [[nodiscard]] const std::string& flaw() const { return flaw_; }

 protected:
  /// Takes the window's first line as the record.
  void take_line(char newline);
  /// For a record that is not UTF-8. The reason names the option too, since quarantine keeps no hint.
  [[nodiscard]] Problem encoding_problem(std::string_view reason) const;

  TextWindow window_;
  std::size_t max_record_bytes_;
  TextPosition start_;
  std::string_view bytes_;
  std::string flaw_;
  bool is_open_ = false;

 private:
  std::string start_of_long_line_;
};

struct TextFormat {
  /// CSV's column names.
  std::optional<std::vector<std::string>> header;
  /// Without a header, they stand in for the fields that a record lacks.
  std::vector<FolderColumn> folders;
  TextPosition first_record;
  char newline = '\n';
  /// Whether records end with their lines, so that a reader that starts on any line soon falls into step.
  bool has_lines = true;
  /// A JSON array, no first part of which can be read alone.
  bool is_one_value = false;
  std::function<std::unique_ptr<RecordReader>(const TextLocation&, TextPosition)> open_reader;
};

/// A large file has several splits, unless it is compressed or not UTF-8.
std::unique_ptr<SourceFile> open_text_file(const Context& context, const TextLocation& location, TextFormat format);

}  // namespace floeline::formats
