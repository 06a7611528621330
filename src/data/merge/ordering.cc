#include "data/merge/ordering.h"

#include <algorithm>
#include <mutex>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "data/changes/row_diff.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/key_index.h"

namespace floeline::data {
namespace {

using iceberg::Field;

const Field& deleted_at_column() {
  static const Field field{.name = "_deleted_at", .type = {.id = iceberg::TypeId::TimestampTz}};
  return field;
}

/// The target's columns that a tombstone has: the identifier, then the sequence unless it is in the identifier.
std::vector<int> tombstone_places(const MergeRules& rules) {
  std::vector<int> places = rules.identifier;
  if (!std::ranges::contains(places, *rules.sequence)) {
    places.push_back(*rules.sequence);
  }
  return places;
}

template <typename Test>
std::vector<std::int32_t> rows_where(std::int64_t count, const Test& test) {
  std::vector<std::int32_t> rows;
  for (std::int32_t row = 0; row < count; ++row) {
    if (test(row)) {
      rows.push_back(row);
    }
  }
  return rows;
}

std::vector<exec::Ordinal> find_outdated_rows(const ChangeSet& changes, const exec::Batch& found,
                                              std::int64_t oldest_kept_micros) {
  const MergeRules& rules = changes.rules();
  const std::vector<int> places = tombstone_places(rules);
  const exec::Array sequences =
      found->column(static_cast<int>(std::ranges::find(places, *rules.sequence) - places.begin()));
  const exec::EncodedRows keys({found->columns().begin(), found->columns().begin() + std::ssize(rules.identifier)});
  const std::span deleted_at = exec::int64_values(found->columns().back());
  exec::KeyIndex index;
  std::vector<std::string> deleted_up_to(found->num_rows());
  for (std::int64_t row = 0; const std::uint64_t hash : keys.hashes()) {
    if (deleted_at[row] >= oldest_kept_micros) {
      std::string& sequence = deleted_up_to[index.insert(hash, keys[row])];
      sequence.clear();
      exec::append_sortable(sequence, *sequences, row);
    }
    ++row;
  }
  std::mutex mutex;
  std::vector<exec::Ordinal> outdated;
  changes.for_each_slice([&](const ChangeSet::Slice& slice) {
    const exec::EncodedRows arrived(exec::columns_of(slice.rows, rules.identifier));
    for (std::int64_t row = 0; const std::uint64_t hash : arrived.hashes()) {
      if (const auto tombstone = index.find(hash, arrived[row]); tombstone && !slice.is_delete[row]) {
        std::string sequence;
        exec::append_sortable(sequence, *slice.rows->column(*rules.sequence), row);
        if (sequence < deleted_up_to[*tombstone]) {
          const std::scoped_lock lock(mutex);
          outdated.push_back(exec::int64_values(slice.rows->columns().back())[row]);
        }
      }
      ++row;
    }
  });
  return outdated;
}

exec::RowSourcePtr tombstones_of(const Context& context, const ChangeSet& changes, std::int64_t now_micros) {
  const auto rows =
      std::make_shared<exec::RowBuckets>(context, to_arrow(tombstone_columns(changes.schema(), changes.rules())), 1);
  if (changes.delete_count() > 0) {
    changes.for_each_slice([&](const ChangeSet::Slice& slice) {
      const exec::Batch deletes =
          exec::keep(exec::select_columns(slice.rows, tombstone_places(changes.rules())),
                     rows_where(slice.rows->num_rows(), [&](std::int32_t row) {
                       return slice.is_delete[row] && slice.rows->column(*changes.rules().sequence)->IsValid(row);
                     }));
      const exec::Array now = repeat(deleted_at_column().type, now_micros, deletes->num_rows());
      rows->add(0, exec::append_column(deletes, deleted_at_column().name, now));
    });
  }
  return all_as(ChangeType::Insert, rows);
}

}  // namespace

std::vector<Field> tombstone_columns(const iceberg::Schema& schema, const MergeRules& rules) {
  std::vector<Field> fields;
  for (const int place : tombstone_places(rules)) {
    fields.push_back(schema.fields[place]);
  }
  fields.push_back(deleted_at_column());
  return fields;
}

exec::RowSourcePtr tombstones_before(exec::RowSourcePtr tombstones, std::int64_t micros) {
  const auto keep_earlier = [micros](const exec::Batch& batch) {
    const std::span deleted_at = exec::int64_values(batch->columns().back());
    return exec::keep(batch, rows_where(batch->num_rows(), [&](std::int32_t row) { return deleted_at[row] < micros; }));
  };
  exec::SchemaPtr schema = tombstones->schema();
  return exec::map_rows(std::move(tombstones), std::move(schema), keep_earlier,
                        {{"op", "tombstones-before"}, {"micros", micros}});
}

OrderedChanges resolve_order(const Context& context, const ChangeSet& changes, const OrderingOptions& options,
                             EarlierRows earlier) {
  if (changes.rules().history) {
    exec::RowMarks withheld(changes.numbering());
    std::ranges::for_each(earlier.withheld, [&](exec::Ordinal row) { withheld.mark(row); });
    return {.versions = fold_versions(context, {.changes = changes,
                                                .withheld = withheld,
                                                .now_micros = options.now_micros,
                                                .unavailable_is_absent = options.unavailable_is_absent,
                                                .doubtful_columns = options.doubtful_columns,
                                                .stored = std::move(earlier.stored),
                                                .kept_events = std::move(earlier.kept_events)})};
  }
  OrderedChanges ordered;
  if (earlier.tombstones && earlier.tombstones->estimated_rows() > 0) {
    ordered.outdated =
        find_outdated_rows(changes, exec::head(*earlier.tombstones, INT64_MAX), options.oldest_kept_micros);
  }
  const bool has_sequence = changes.rules().sequence.has_value();
  if (has_sequence) {
    ordered.tombstones = tombstones_of(context, changes, options.now_micros);
  }
  if (!options.folds()) {
    return ordered;
  }

  if (options.null_is_absent && has_sequence && !earlier.sequences) {
    earlier.sequences =
        std::make_shared<exec::RowBuckets>(context, to_arrow(sequence_columns(changes.schema(), changes.rules())), 1);
  }
  exec::RowMarks outdated(changes.numbering());
  std::ranges::for_each(ordered.outdated, [&](exec::Ordinal row) { outdated.mark(row); });
  ordered.patched = fold_patches(context, {.changes = changes,
                                           .outdated = outdated,
                                           .null_is_absent = options.null_is_absent,
                                           .unavailable_is_absent = options.unavailable_is_absent,
                                           .doubtful_columns = options.doubtful_columns,
                                           .stored = std::move(earlier.stored),
                                           .sequences = std::move(earlier.sequences)});
  return ordered;
}

}  // namespace floeline::data
