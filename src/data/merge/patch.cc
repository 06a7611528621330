#include "data/merge/patch.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

#include "data/changes/row_diff.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "data/columns/change_type.h"
#include "data/columns/unavailable.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/exchange/key_index.h"
#include "exec/reshape.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using exec::Batch;
using Places = std::vector<std::int32_t>;

exec::Array change_types_of(const std::vector<bool>& is_delete) {
  static const std::vector<iceberg::Value> names = {std::string(to_string(ChangeType::Insert)),
                                                    std::string(to_string(ChangeType::Delete))};
  return exec::take(array_of({.id = iceberg::TypeId::String}, names), Places(is_delete.begin(), is_delete.end()));
}

/// Folds the identifiers of one bucket. Each column's stored and incoming values lie in one array and are referred to
/// by index, so that the result is assembled with a single gather for each column.
class BucketFolder {
 public:
  /// `events` are the incoming rows. Their last column is the arrival: twice the ordinal, plus one for a delete.
  BucketFolder(const PatchInputs& inputs, const Batch& events, const Batch& stored, const Batch& entries)
      : inputs_(inputs),
        rules_(inputs.changes.rules()),
        fields_(without_part_column(inputs.changes.schema(), rules_).fields),
        arrivals_(exec::int64_values(events->columns().back())),
        entries_(entries),
        first_event_(static_cast<std::int32_t>(stored->num_rows())),
        null_(first_event_ + static_cast<std::int32_t>(events->num_rows())),
        picks_(fields_.size()),
        incomplete_picks_(fields_.size()) {
    for (int column = 0; column < std::ssize(fields_); ++column) {
      values_.push_back(exec::unwrap(arrow::Concatenate(
          {stored->column(column), events->column(column), repeat_default(fields_[column].type, std::nullopt, 1)})));
    }
    if (rules_.sequence) {
      sequences_ = entries ? exec::unwrap(arrow::Concatenate({values_[*rules_.sequence], entry_maps().items()}))
                           : values_[*rules_.sequence];
    }
    order_.resize(sequences_ ? sequences_->length() : null_ + 1);
    for (std::int64_t place = 0; sequences_ && place < sequences_->length(); ++place) {
      exec::append_sortable(order_[place], *sequences_, place);
    }
    if (rules_.lacked_by_part.size() > 1) {
      parts_ = exec::int64_values(events->column(static_cast<int>(fields_.size())));
    }
    for (const std::vector<int>& columns : rules_.lacked_by_part) {
      std::vector<bool>& is_lacked = is_lacked_.emplace_back(fields_.size());
      std::ranges::for_each(columns, [&](int column) { is_lacked[column] = true; });
    }
    if (rules_.sequence && rules_.ties_by_content) {
      contents_ = exec::row_fingerprints(exec::columns_of(events, exec::leading_columns(fields_.size())),
                                         inputs.changes.fingerprint_seed());
    }
  }

  void fold() {
    for (Group& group : group_by_identifier()) {
      std::ranges::sort(group.events, {}, [&](std::int32_t event) {
        const std::string_view content = contents_.empty() ? "" : bytes_of(contents_[event - first_event_]);
        return std::tuple(part_of(event), std::string_view(order_[event]), content, arrivals_[event - first_event_]);
      });
      drop_yielding_deletes(group.events);
      start_from_last_delete(group.events);
      if (!pass_on_duplicates(group.events)) {
        fold_group(group);
      }
    }
  }

  [[nodiscard]] Batch rows(const exec::SchemaPtr& schema) const {
    std::vector<exec::Array> columns;
    for (std::size_t column = 0; column < values_.size(); ++column) {
      columns.push_back(exec::take(values_[column], picks_[column]));
    }
    columns.push_back(change_types_of(row_is_delete_));
    return arrow::RecordBatch::Make(schema, std::ssize(row_is_delete_), std::move(columns));
  }

  [[nodiscard]] Batch incomplete_rows(const exec::SchemaPtr& schema) const {
    std::vector<exec::Array> columns;
    for (std::size_t column = 0; column < values_.size(); ++column) {
      columns.push_back(exec::take(values_[column], incomplete_picks_[column]));
    }
    return arrow::RecordBatch::Make(schema, std::ssize(incomplete_picks_.front()), std::move(columns));
  }

  [[nodiscard]] Batch entries(const exec::SchemaPtr& schema) const {
    std::vector<exec::Array> columns;
    for (const int column : rules_.identifier) {
      columns.push_back(exec::take(values_[column], entry_keys_));
    }
    columns.push_back(make_repeated(
        entry_maps().type(), entry_offsets_, nullptr,
        {array_of({.id = iceberg::TypeId::Int}, entry_fields_), exec::take(sequences_, entry_sequences_)}));
    columns.push_back(change_types_of(entry_is_delete_));
    return arrow::RecordBatch::Make(schema, std::ssize(entry_keys_), std::move(columns));
  }

 private:
  struct Group {
    Places events;
    std::optional<std::int32_t> stored;
    std::optional<std::int32_t> entry;
  };

  struct Cell {
    std::int32_t value;
    /// The index of the value's sequence. Empty if no row has given the column.
    std::optional<std::int32_t> sequence;
    /// `sequence` as it was in the stored row, before any event.
    std::optional<std::int32_t> stored_sequence;
    /// Debezium has left the value out, and no earlier row gives it.
    bool is_unknown = false;
  };

  [[nodiscard]] const arrow::MapArray& entry_maps() const {
    return static_cast<const arrow::MapArray&>(*entries_->columns().back());
  }

  [[nodiscard]] std::vector<Group> group_by_identifier() const {
    std::vector<exec::Array> columns;
    for (const int column : rules_.identifier) {
      columns.push_back(values_[column]->Slice(0, null_));
    }
    const exec::EncodedRows keys(std::move(columns));
    const std::vector<std::uint64_t> hashes = keys.hashes();
    exec::KeyIndex index(arrivals_.size());
    std::vector<Group> groups;
    for (std::int32_t event = first_event_; event < null_; ++event) {
      const std::uint32_t group = index.insert(hashes[event], keys[event]);
      (group == groups.size() ? groups.emplace_back() : groups[group]).events.push_back(event);
    }
    for (std::int32_t row = 0; row < first_event_; ++row) {
      if (const auto group = index.find(hashes[row], keys[row])) {
        std::optional<std::int32_t>& stored = groups[*group].stored;
        stored = stored && order_[*stored] > order_[row] ? stored : row;
      }
    }
    if (entries_) {
      const exec::EncodedRows entry_keys({entries_->columns().begin(), entries_->columns().end() - 1});
      for (std::int32_t row = 0; const std::uint64_t hash : entry_keys.hashes()) {
        if (const auto group = index.find(hash, entry_keys[row])) {
          groups[*group].entry = row;
        }
        ++row;
      }
    }
    return groups;
  }

  [[nodiscard]] bool is_delete(std::int32_t event) const { return arrivals_[event - first_event_] % 2 == 1; }
  [[nodiscard]] std::int64_t part_of(std::int32_t event) const {
    return parts_.empty() ? 0 : parts_[event - first_event_];
  }

  /// In net changes, a delete with a row that is at least as new is half of an update, and so must clear nothing.
  void drop_yielding_deletes(Places& events) const {
    if (!rules_.deletes_yield || inputs_.null_is_absent) {
      return;
    }
    const auto newest = std::ranges::find_last_if(events, [&](std::int32_t event) { return !is_delete(event); });
    if (!newest.empty()) {
      std::erase_if(events, [&, row = newest.front()](std::int32_t event) {
        return is_delete(event) && order_[event] <= order_[row];
      });
    }
  }

  void start_from_last_delete(Places& events) const {
    if (!rules_.deletes_lack_sequence) {
      return;
    }
    const auto arrival = [&](std::int32_t event) { return arrivals_[event - first_event_]; };
    const std::int32_t last =
        std::ranges::max(events, {}, [&](std::int32_t event) { return std::pair(is_delete(event), arrival(event)); });
    if (is_delete(last)) {
      std::erase_if(events, [&](std::int32_t event) { return arrival(event) <= arrival(last); });
      events.insert(events.begin(), last);
    }
  }

  [[nodiscard]] bool clears_all(std::int32_t event) const { return rules_.deletes_lack_sequence && is_delete(event); }

  /// If the rules cannot choose between two rows of one part, both are passed on so that the merge refuses them.
  bool pass_on_duplicates(const Places& events) {
    const auto first = std::ranges::adjacent_find(events, [&](std::int32_t left, std::int32_t right) {
      return part_of(left) == part_of(right) && !(rules_.deletes_yield && is_delete(left));
    });
    if (rules_.sequence || rules_.later_wins || first == events.end()) {
      return false;
    }
    for (const std::int32_t event : std::span(first, 2)) {
      // As deletes, they need no value in a required column.
      row_is_delete_.push_back(true);
      std::ranges::for_each(picks_, [&](Places& picks) { picks.push_back(event); });
    }
    return true;
  }

  [[nodiscard]] bool is_absent(std::size_t column, std::int32_t row) const {
    return (inputs_.null_is_absent && values_[column]->IsNull(row)) ||
           (inputs_.unavailable_is_absent && is_unavailable(*values_[column], row));
  }

  [[nodiscard]] std::vector<Cell> stored_cells(const Group& group) const {
    std::vector<Cell> cells(fields_.size(), {.value = group.stored.value_or(null_)});
    for (std::size_t column = 0; group.stored && column < cells.size(); ++column) {
      cells[column].sequence = is_absent(column, *group.stored) ? std::nullopt : group.stored;
    }
    if (group.entry) {
      const std::int32_t* ids = entry_maps().keys()->data()->GetValues<std::int32_t>(1);
      for (auto item = entry_maps().value_offset(*group.entry); item < entry_maps().value_offset(*group.entry + 1);
           ++item) {
        const auto column = std::ranges::find(fields_, ids[item], &iceberg::Field::id) - fields_.begin();
        if (column < std::ssize(cells) && cells[column].sequence) {
          cells[column].sequence = null_ + 1 + item;
        }
      }
    }
    for (Cell& cell : cells) {
      cell.stored_sequence = cell.sequence;
    }
    return cells;
  }

  [[nodiscard]] bool is_doubtful(std::size_t column, std::int32_t event, const Cell& cell) const {
    return values_[column]->IsNull(event) &&
           std::ranges::contains(inputs_.doubtful_columns, static_cast<int>(column)) &&
           (cell.is_unknown || may_be_toasted(*values_[column], cell.value));
  }

  /// For an absent value: whether it is Debezium's placeholder and there is no earlier value to keep in its place.
  /// Never so for patches with a sequence, since the patch that gives the value may still arrive.
  [[nodiscard]] bool has_nothing_to_keep(std::size_t column, std::int32_t event, const Cell& cell) const {
    return values_[column]->IsValid(event) && !(inputs_.null_is_absent && rules_.sequence) &&
           (!cell.sequence || values_[column]->IsNull(cell.value));
  }

  /// Applies one event to a row's cells. Returns false if it changes nothing.
  bool apply(std::int32_t event, std::vector<Cell>& cells) const {
    const bool row_exists = cells[rules_.identifier.front()].sequence.has_value();
    bool changes = false;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      Cell& cell = cells[column];
      if (cell.sequence && order_[*cell.sequence] > order_[event] && !clears_all(event)) {
        continue;
      }
      if (is_delete(event)) {
        changes |= cell.sequence.has_value();
        cell = {.value = null_, .stored_sequence = cell.stored_sequence};
      } else if (!is_lacked_.empty() && is_lacked_[part_of(event)][column]) {
        // The event holds the column's default, which is used only if the row is new.
        cell = {.value = row_exists ? cell.value : event, .sequence = event, .stored_sequence = cell.stored_sequence};
      } else if (!is_absent(column, event)) {
        changes = true;
        const bool is_unknown = is_doubtful(column, event, cell);
        cell = {.value = event, .sequence = event, .stored_sequence = cell.stored_sequence, .is_unknown = is_unknown};
      } else if (has_nothing_to_keep(column, event, cell)) {
        cell.value = event;
        cell.is_unknown = true;
      }
    }
    return changes;
  }

  void fold_group(const Group& group) {
    std::vector<Cell> cells = stored_cells(group);
    bool is_changed = false;
    // A delete in an earlier part outranks older rows in later parts, as its tombstone would.
    std::string_view deleted_up_to;
    for (const std::int32_t event : group.events) {
      if (order_[event] >= deleted_up_to) {
        is_changed |= apply(event, cells);
        deleted_up_to = is_delete(event) && !clears_all(event) ? order_[event] : deleted_up_to;
      }
    }
    if (std::ranges::any_of(cells, &Cell::is_unknown)) {
      for (std::size_t column = 0; column < cells.size(); ++column) {
        incomplete_picks_[column].push_back(cells[column].value);
      }
      return;
    }
    // Every row gives the identifier, so its cell has the row's own sequence.
    const std::optional<std::int32_t> row_sequence = cells[rules_.identifier.front()].sequence;
    if (is_changed && (row_sequence || group.stored)) {
      row_is_delete_.push_back(!row_sequence);
      for (std::size_t column = 0; column < cells.size(); ++column) {
        picks_[column].push_back(row_sequence ? cells[column].value : group.events.back());
      }
    }
    if (is_changed && entries_) {
      add_entry(group, cells, row_sequence);
    }
  }

  /// Records the sequences of the columns that are older than their row. A column that was just cleared is listed one
  /// last time, so that if only the entry gets published, repeating the delete still clears the column.
  void add_entry(const Group& group, std::span<const Cell> cells, std::optional<std::int32_t> row_sequence) {
    for (std::size_t column = 0; row_sequence && column < cells.size(); ++column) {
      const std::optional<std::int32_t> sequence =
          cells[column].sequence ? cells[column].sequence : cells[column].stored_sequence;
      if (sequence && order_[*sequence] != order_[*row_sequence]) {
        entry_fields_.emplace_back(std::int64_t{fields_[column].id});
        entry_sequences_.push_back(*sequence);
      }
    }
    if (const bool is_empty = std::ssize(entry_fields_) == entry_offsets_.back(); !is_empty || group.entry) {
      entry_keys_.push_back(group.events.back());
      entry_offsets_.push_back(checked_offset(std::ssize(entry_fields_)));
      entry_is_delete_.push_back(is_empty);
    }
  }

  const PatchInputs& inputs_;
  const MergeRules& rules_;
  std::vector<iceberg::Field> fields_;
  std::span<const std::int64_t> arrivals_;
  Batch entries_;
  /// Each array of `values_` holds the stored rows, the events, and one NULL. In `sequences_`, the entries' follow.
  std::int32_t first_event_;
  std::int32_t null_;
  std::vector<exec::Array> values_;
  exec::Array sequences_;
  std::vector<std::string> order_;
  /// Each event's part number and fingerprint. Each is empty unless the rules need it.
  std::span<const std::int64_t> parts_;
  std::vector<Fingerprint> contents_;
  /// Whether a part lacks a column, indexed by part and then column.
  std::vector<std::vector<bool>> is_lacked_;

  std::vector<Places> picks_;
  std::vector<Places> incomplete_picks_;
  std::vector<bool> row_is_delete_;
  Places entry_keys_;
  Places entry_offsets_ = {0};
  std::vector<iceberg::Value> entry_fields_;
  Places entry_sequences_;
  std::vector<bool> entry_is_delete_;
};

void scatter_events(const PatchInputs& inputs, exec::RowBuckets& events) {
  inputs.changes.for_each_slice([&](const ChangeSet::Slice& slice) {
    std::vector<exec::Array> columns = slice.rows->columns();
    std::vector<std::int64_t> arrivals(std::from_range, exec::int64_values(columns.back()));
    Places kept;
    for (std::int32_t row = 0; row < std::ssize(arrivals); ++row) {
      if (!inputs.outdated.is_marked(arrivals[row])) {
        kept.push_back(row);
      }
      arrivals[row] = (arrivals[row] * 2) + (slice.is_delete[row] ? 1 : 0);
    }
    columns.back() = exec::int64_array(std::move(arrivals));
    events.scatter(exec::keep(arrow::RecordBatch::Make(events.schema(), slice.rows->num_rows(), columns), kept),
                   inputs.changes.rules().identifier);
  });
}

}  // namespace

std::vector<iceberg::Field> sequence_columns(const iceberg::Schema& schema, const MergeRules& rules) {
  std::vector<iceberg::Field> fields = identifier_fields(schema, rules);
  const iceberg::Field key{.name = "key", .type = {.id = iceberg::TypeId::Int}, .required = true};
  const iceberg::Field value{.name = "value", .type = schema.fields[rules.sequence.value()].type};
  fields.push_back({.name = "_sequences", .type = {.id = iceberg::TypeId::Map, .fields = {key, value}}});
  return fields;
}

Patched fold_patches(const Context& context, const PatchInputs& inputs) {
  const ChangeSet& changes = inputs.changes;
  const std::vector<int>& identifier = changes.rules().identifier;
  std::int64_t bytes = inputs.stored->bytes();
  for (const auto& [key, partition] : changes.partitions()) {
    for (const auto& [first, stored] : partition.batches) {
      bytes += stored.bytes;
    }
  }
  const auto bucket_count = static_cast<std::size_t>(bytes / context.tuning.batch_bytes) + 1;
  const auto scattered = [&](const exec::RowSource& rows, const std::vector<int>& key) {
    auto buckets = std::make_unique<exec::RowBuckets>(context, rows.schema(), bucket_count);
    exec::for_each_batch(rows, [&](const Batch& batch) { buckets->scatter(batch, key); });
    return buckets;
  };
  const std::vector<int> entry_key = exec::leading_columns(identifier.size());
  exec::RowBuckets events(context, changes.store().schema(), bucket_count);
  scatter_events(inputs, events);
  const auto stored = scattered(*inputs.stored, identifier);
  const auto entries = inputs.sequences ? scattered(*inputs.sequences, entry_key) : nullptr;

  const auto output_like = [&](const exec::RowSource& rows) {
    return std::make_shared<exec::RowBuckets>(context, with_change_type(rows.schema()), bucket_count);
  };
  const auto rows = output_like(*stored);
  const auto new_entries = entries ? output_like(*entries) : nullptr;
  const auto incomplete = std::make_shared<exec::RowBuckets>(context, stored->schema(), bucket_count);
  exec::run_stage(context, "Patching", bucket_count, [&](std::size_t bucket) {
    // Folding holds the rows, a copy of them, and their order.
    if (events.bytes_in(bucket) > std::max(context.memory.limit_bytes(), MemoryBudget::kSmallestEnforcedLimit) / 5) {
      throw Error(ErrorKind::Transient, "The patches for one identifier, {} of them, do not fit in memory",
                  format_bytes(events.bytes_in(bucket)))
          .with_hint("Raise --memory-limit, or give it fewer at a time.");
    }
    const Batch arrived = events.whole(bucket);
    BucketFolder folder(inputs, arrived, stored->whole(bucket), entries ? entries->whole(bucket) : nullptr);
    folder.fold();
    rows->add(bucket, folder.rows(rows->schema()));
    incomplete->add(bucket, folder.incomplete_rows(incomplete->schema()));
    if (entries) {
      new_entries->add(bucket, folder.entries(new_entries->schema()));
    }
  });
  return {.rows = rows, .sequences = new_entries, .incomplete = incomplete};
}

}  // namespace floeline::data
