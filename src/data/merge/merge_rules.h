#pragma once

#include <algorithm>
#include <optional>

#include "exec/encoded_rows.h"
#include "exec/exchange/hash_exchange.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

/// How events become the versions of their rows; see data/versions/versions.h.
struct HistoryRules {
  int valid_from = 0;
  int valid_to = 0;
  /// Without it, an event's place is the time of its run.
  std::optional<int> sequence;
  /// A change to one of these starts a version.
  std::vector<int> tracked;
  /// The source tells how its rows are now. So a row that it gives again was not deleted for good, whatever its
  /// sequence.
  bool rows_return = false;
};

/// How a change set's rows are matched with each other and with stored rows. Columns are indices in the table's schema.
struct MergeRules {
  /// A row replaces the stored row with its identifier.
  std::vector<int> identifier;
  /// A row that equals a stored one in these columns changes nothing. Without an identifier, rows are matched as
  /// multisets on these columns. With neither, every row is appended.
  std::vector<int> compared;
  /// The column whose greatest value wins among rows with one identifier. Without it, two such rows are an error.
  std::optional<int> sequence;
  /// Whether a stored row with a greater sequence value wins too.
  bool sequence_binds_stored = false;
  /// Breaks ties in the sequence by content, so that rows with no order of arrival resolve alike in every run.
  /// Otherwise the later arrival wins.
  bool ties_by_content = false;
  /// Without a sequence, the later of two rows with one identifier wins, as in a topic.
  bool later_wins = false;
  /// The rows are patches, which may lack required values. They are folded into whole rows before any merge.
  bool rows_are_partial = false;
  /// A delete loses to a row with its identifier and sequence: in net changes, the two are halves of one update.
  bool deletes_yield = false;
  /// A delete removes its row whatever the sequence values, and rows that arrive after it start afresh. Such deletes
  /// are folded with those rows before any merge.
  bool deletes_lack_sequence = false;
  /// Without an identifier: each delete removes one equal stored row, and every other row is added.
  bool is_difference = false;
  /// For each part of the input, the columns that it lacks, which keep their stored values. Parts apply in order, as if
  /// each were merged by itself. Unless this is empty, the rows are folded into whole ones before any merge.
  std::vector<std::vector<int>> lacked_by_part;
  /// The rows are events, which are folded into versions before any merge with stored rows. A merge into nothing gives
  /// every one that is no delete.
  std::optional<HistoryRules> history;

  [[nodiscard]] bool appends() const { return (identifier.empty() && compared.empty()) || history; }
  /// Whether these are the identifier's columns, in any order.
  [[nodiscard]] bool is_identifier(std::span<const int> columns) const {
    return std::ranges::is_permutation(columns, identifier);
  }
  /// The rules for merging the whole rows that folding produces, one for each identifier.
  [[nodiscard]] MergeRules after_folding() const { return {.identifier = identifier, .compared = compared}; }
};

/// The schema of a change set: the table's columns and, if the input has several parts, each row's part number.
iceberg::Schema with_part_column(iceberg::Schema schema, std::size_t part_count);
/// Undoes with_part_column().
iceberg::Schema without_part_column(iceberg::Schema schema, const MergeRules& rules);

std::vector<iceberg::Field> identifier_fields(const iceberg::Schema& schema, const MergeRules& rules);

void to_json(Json& json, const MergeRules& rules);
void from_json(const Json& json, MergeRules& rules);

/// The seed for row fingerprints: `random`, or a constant if they break ties, since every run must then agree.
inline std::uint64_t fingerprint_seed_for(const MergeRules& rules, std::uint64_t random) {
  return rules.sequence && rules.ties_by_content ? 0 : random;
}

/// What the Resolve stage needs of a changed or stored row, sent in place of the row. It is the value of an exchange
/// record whose key is the identifier or, without one, the fingerprint of the row's content.
template <typename Head>
struct RowStub {
  RowStub(const exec::Record& record, const MergeRules& rules)
      : head(load<Head>(record.value.data())),
        content(record.value.data() + sizeof head, rules.compared.empty() ? 0 : sizeof(Fingerprint)),
        sequence(content.end(), record.value.end()) {}

  Head head;
  /// The fingerprint of the compared columns. Empty unless the rules compare rows.
  std::string_view content;
  /// The sequence value, as append_sortable() encodes it.
  std::string_view sequence;
};

struct ChangeHead {
  std::int64_t ordinal : 63;
  std::uint64_t is_delete : 1;
};

using ChangeStub = RowStub<ChangeHead>;

/// Makes the stubs of one batch.
class StubWriter {
 public:
  /// `column_at` maps an index in the table's schema to the batch's array. It may return null for the sequence.
  StubWriter(const MergeRules& rules, std::uint64_t seed, const std::function<exec::Array(int)>& column_at);

  [[nodiscard]] std::span<const std::uint64_t> hashes() const { return hashes_; }

  /// The row's exchange record. Its bytes are valid until the next call.
  exec::Record record(std::int64_t row, std::string_view head) {
    return {.hash = hashes_[row],
            .key = identifiers_ ? (*identifiers_)[row] : bytes_of(contents_[row]),
            .value = contents_.empty() && !sequence_ ? head : extend(row, head)};
  }

 private:
  std::string_view extend(std::int64_t row, std::string_view head);

  std::optional<exec::EncodedRows> identifiers_;
  std::vector<Fingerprint> contents_;
  exec::Array sequence_;
  std::vector<std::uint64_t> hashes_;
  std::string value_;
};

}  // namespace floeline::data
