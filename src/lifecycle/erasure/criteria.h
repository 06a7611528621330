#pragma once

#include <deque>
#include <optional>
#include <set>
#include <unordered_map>

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::lifecycle {

/// Rows that have one of these values in these columns came from what is erased.
struct Match {
  std::vector<std::string> columns;
  /// Distinct, and never empty.
  exec::RowSourcePtr values;
  /// Otherwise the row with those values lives on, and only its earlier versions go.
  bool takes_live_rows = true;
  /// Between them, the matches on these columns find every row of the table that the erasure touches.
  bool covers = false;
  /// The columns identify a row.
  bool is_key = false;
};

/// Tells whether a text, such as a record that could not be read, is about what is erased.
class Mentions {
 public:
  /// `schema` is the table's, whose order of columns a CSV record is likely to have.
  Mentions(std::span<const Match> matches, const iceberg::Schema& schema);

  [[nodiscard]] bool are_in(std::string_view text) const;

 private:
  struct Values {
    std::vector<std::string> columns;
    std::set<std::vector<std::string>> rows;
    /// Empty if they are too common to be looked for outside their fields.
    std::unordered_multimap<std::string, const std::vector<std::string>*> by_first_word;
    /// The first column's place in the table.
    std::size_t place = 0;
  };

  [[nodiscard]] static std::optional<bool> are_in_fields(const Values& values, const Json& json);
  [[nodiscard]] static bool are_in_words(const Values& values, std::string_view text);

  std::deque<Values> values_;
};

/// What to look for in one table.
struct Criteria {
  /// SQL, which counts only if the table has its columns.
  std::optional<std::string> predicate;
  /// Likewise.
  std::vector<Match> matches;
  /// The table equals its query, so only what it no longer holds can go.
  bool keeps_live_rows = false;
  /// There is no telling which of the rows that it no longer holds came from what is erased.
  bool takes_all_former_rows = false;
  /// In place of all those: the rows whose `text_column` has these.
  std::shared_ptr<const Mentions> mentions;
  std::string text_column;
};

}  // namespace floeline::lifecycle
