#pragma once

#include "exec/rows.h"
#include "formats/json/json_parser.h"
#include "formats/json/name_index.h"
#include "iceberg/types/schema.h"

namespace floeline::formats {

/// Why a record is a bad row.
struct Problem {
  std::string reason;
  /// The top-level column whose type a value does not fit, if that is why.
  std::string column;
  /// An option that would settle it, as a sentence.
  std::string hint;
};

/// The problems and warnings that the builders of one row report.
struct RowNotes {
  struct PaddedNumber {
    /// The top-level column, and the path to the number.
    std::string column;
    std::string path;
    std::string text;
  };

  /// Set by the caller: the columns in which a number with leading zeros does not fit.
  std::vector<std::string> unpadded_columns;
  /// Set by the caller: the strings, such as "tags.element", in which no value has shown a type. `{}` is NULL there,
  /// since Parquet has no struct without members, and as text it would keep the place from ever becoming one. Sorted.
  std::vector<std::string> untyped_places;
  /// Set by the caller: the top-level columns in which every value is NULL. Sorted.
  std::vector<std::string> ignored_columns;
  Problem problem;
  /// Set for a value that inference may learn from. The usual spellings of its builder's type teach it nothing.
  bool may_show_more = false;
  /// Each builder's first number with leading zeros.
  std::vector<PaddedNumber> padded_numbers;
};

/// Builds a column of any type from text and JSON. A batch of rows is a struct with no name.
///
/// Appending gives false, with the problem in `notes`, if the value does not fit. truncate() must then follow.
class ColumnBuilder {
 public:
  /// `field` and `notes` outlive it.
  ColumnBuilder(const iceberg::Field& field, RowNotes& notes, const ColumnBuilder* parent = nullptr);

  bool append_null();
  bool append_text(std::string_view text) { return append_plain(text) || append_any(text); }
  /// False, having added nothing and noted no problem, unless the text is spelt as plain_values.h has it.
  bool append_plain(std::string_view text);
  bool append(const JsonValue& value);
  /// For the text of a `key=value` folder, or NULL.
  bool append_folder_value(std::optional<std::string_view> text);
  /// Gives a member the folder's value that it has when an object lacks it. The text outlives it.
  void stand_in(std::optional<std::string_view> text) { stand_in_ = text; }

  /// For a struct that is filled member by member, then closed.
  ColumnBuilder& member(std::size_t position) { return children_[position]; }
  void close_value();

  [[nodiscard]] const iceberg::Type& type() const { return field_.type; }
  [[nodiscard]] bool is_ignored() const { return is_ignored_; }
  [[nodiscard]] std::int64_t length() const { return length_; }
  /// Drops the values from `length` on, and whatever a failed one left.
  void truncate(std::int64_t length);
  /// The values so far, after which it starts again.
  exec::Array finish();

 private:
  bool append_any(std::string_view text);
  /// Adds that many bytes, for the caller to fill.
  char* claim(std::size_t count);
  void grow(std::size_t count);
  bool misfit(std::string_view text);
  void fill_with_null();
  bool append_other(const JsonValue& value);
  bool append_members(const JsonValue& object);
  bool append_items(const JsonValue& container);
  [[nodiscard]] std::shared_ptr<arrow::Buffer> validity() const;
  exec::Array finish_primitive(std::shared_ptr<arrow::Buffer> validity);

  const iceberg::Field& field_;
  RowNotes& notes_;
  /// Such as "address.city", and its first part.
  std::string path_;
  std::string column_;
  /// The bytes of one value, or 0 if it varies or has none.
  std::size_t width_;
  bool has_offsets_;
  bool watches_for_padding_;
  bool is_untyped_;
  bool is_ignored_;
  std::optional<std::string_view> stand_in_;

  std::int64_t length_ = 0;
  /// The places of the NULLs.
  std::vector<std::int64_t> nulls_;
  /// From Arrow's pool, which reuses pages where malloc would fault them in again for each split.
  std::shared_ptr<arrow::Buffer> storage_;
  std::span<char> bytes_;
  /// How many of those hold values.
  std::size_t used_ = 0;
  std::vector<std::int32_t> offsets_ = {0};
  std::vector<ColumnBuilder> children_;
  NameIndex names_;
};

}  // namespace floeline::formats
