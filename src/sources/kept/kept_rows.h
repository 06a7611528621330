#pragma once

#include "sources/input.h"
#include "sources/journal.h"

namespace floeline::sources {

/// Orders the rows of one take.
constexpr const char* kRowColumn = "_floeline_row";

constexpr const char* kKeptRowsInfix = "__rows_";

/// What the name of their table has after the target's. Every catalog takes such a name. Two sources that come to the
/// same one share the table.
std::string kept_suffix(const std::string& source);

/// The rows that one source has given one target, at an offset.
class KeptRows {
 public:
  /// The key that an offset gains for them.
  static constexpr const char* kKey = "kept";

  /// `offset` may be null.
  KeptRows(ReadContext& reading, const config::TableRef& target, const std::string& source,
           const commit::Offset* offset);

  /// Whether the offset names any, if only none yet.
  [[nodiscard]] bool are_named() const { return offset_.has_value(); }
  [[nodiscard]] Journal& journal() { return journal_; }
  [[nodiscard]] const Journal& journal() const { return journal_; }

  /// The source's own, with `unknown` where no value has shown a type.
  std::vector<iceberg::Field> columns;
  /// Those that the source adds, such as `_file`.
  std::vector<iceberg::Field> added;
  /// Columns that some rows had, and that could not be kept.
  std::set<std::string> left_out;
  /// Those whose names the query gives to nothing else. It is only noted, for an erasure that has no pipeline file.
  std::vector<std::string> passed_on;

  /// The rows of these takes. The ids in `filter` and the places in `match` are those of `fields`.
  [[nodiscard]] exec::RowSourcePtr read(const std::vector<iceberg::Field>& fields, const data::Intervals& takes,
                                        const iceberg::Expression& filter = {},
                                        const std::optional<engine::KeyMatch>& match = std::nullopt) const;

  /// Makes the rows, and the members above, ready for Journal::commit(). The rows have formats::kTakeColumn.
  void prepare(const exec::RowSourcePtr& rows, const data::Intervals& forgotten, int format_version);
  /// The source's own offset, with that of the kept rows as they are prepared.
  [[nodiscard]] commit::Offset joined_to(const commit::Offset& offset) const;

 private:
  ReadContext& reading_;
  std::string source_;
  std::optional<JournalOffset> offset_;
  Journal journal_;
};

/// KeptRows::passed_on, as the latest batch in their table notes it.
std::vector<std::string> columns_passed_on(const Context& context, const iceberg::Table& table);

}  // namespace floeline::sources
