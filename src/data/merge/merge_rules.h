#pragma once

#include <optional>

#include "exec/encoded_rows.h"
#include "exec/exchange/hash_exchange.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

/// How the rows of a change set meet each other and the stored ones. Columns are places in the table's schema.
struct MergeRules {
  /// A row replaces the stored row with its identifier.
  std::vector<int> identifier;
  /// A row that equals a stored one in these columns leaves it be. Without an identifier, rows then match as multisets.
  /// With neither, every row is appended.
  std::vector<int> compared;
  /// Among rows with one identifier the greatest value wins. Without it, two such rows are an error.
  std::optional<int> sequence;
  /// Whether a stored row with a greater sequence value wins too.
  bool sequence_binds_stored = false;
  /// A tie goes to the later arrival. Rows that have no order of arrival go by content instead, to the same end each
  /// time.
  bool ties_by_content = false;
  /// Without a sequence, the later of two rows with one identifier wins, as in a topic.
  bool later_wins = false;
  /// The rows are patches, which may lack required values. They are folded into whole rows before any merge.
  bool rows_are_partial = false;
  /// In net changes, a delete and an insert with one identifier are an update.
  bool deletes_yield = false;
  /// A delete removes its row whatever their sequence values, and the rows that arrive after it start afresh. It is
  /// folded with them before any merge.
  bool deletes_lack_sequence = false;
  /// Without an identifier: each delete removes one equal stored row, and every other row is added.
  bool is_difference = false;
  /// Unless it is empty, for each part of the input the columns that it lacks, which keep their stored values. Parts
  /// apply in order, as if each were merged by itself. Such rows too are folded into whole ones.
  std::vector<std::vector<int>> lacked_by_part;

  [[nodiscard]] bool appends() const { return identifier.empty() && compared.empty(); }
  /// For the whole rows that folding gives, of which each identifier has one.
  [[nodiscard]] MergeRules after_folding() const { return {.identifier = identifier, .compared = compared}; }
};

/// The columns of a change set: the table's and, where the input has several parts, the number of each row's.
iceberg::Schema with_part_column(iceberg::Schema schema, std::size_t part_count);
/// The table's again.
iceberg::Schema without_part_column(iceberg::Schema schema, const MergeRules& rules);

std::vector<iceberg::Field> identifier_fields(const iceberg::Schema& schema, const MergeRules& rules);

void to_json(Json& json, const MergeRules& rules);
void from_json(const Json& json, MergeRules& rules);

/// What fingerprints are seeded with, given a random number. Where they break ties, every run must order them alike.
inline std::uint64_t fingerprint_seed_for(const MergeRules& rules, std::uint64_t random) {
  return rules.sequence && rules.ties_by_content ? 0 : random;
}

/// What Resolve needs of a row, changed or stored, in place of the row. It is the value of an exchange's record, whose
/// key is the identifier, or without one the content's fingerprint.
template <typename Head>
struct RowStub {
  RowStub(const exec::Record& record, const MergeRules& rules)
      : head(load<Head>(record.value.data())),
        content(record.value.data() + sizeof head, rules.compared.empty() ? 0 : sizeof(Fingerprint)),
        sequence(content.end(), record.value.end()) {}

  Head head;
  /// Empty unless the rules compare rows.
  std::string_view content;
  /// As exec::append_sortable() gives it.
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
  /// `column_at` gives the batch's array for a place in the table's schema, or null for a sequence that is not wanted.
  StubWriter(const MergeRules& rules, std::uint64_t seed, const std::function<exec::Array(int)>& column_at);

  [[nodiscard]] std::span<const std::uint64_t> hashes() const { return hashes_; }

  /// Valid until the next call.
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
