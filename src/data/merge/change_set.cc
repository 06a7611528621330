#include "data/merge/change_set.h"

#include <algorithm>

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/change_type.h"
#include "data/columns/row_text.h"
#include "data/write/partitioner.h"
#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using exec::Batch;
using exec::Ordinal;

constexpr std::size_t kExamples = 3;

/// Removes `_change_type` and the UPDATE_BEFORE rows from the batch, and returns which remaining rows are deletes.
std::vector<bool> take_change_types(Batch& batch) {
  const int last = batch->num_columns() - 1;
  const auto types = std::static_pointer_cast<arrow::StringArray>(batch->column(last));
  std::vector<std::int32_t> kept;
  std::vector<bool> is_delete;
  for (std::int32_t row = 0; row < types->length(); ++row) {
    const std::string_view type = types->IsNull(row) ? "NULL" : types->GetView(row);
    if (!std::ranges::contains(kChangeTypeNames, type)) {
      throw Error(ErrorKind::Input, "A row has {} = '{}'", kChangeTypeColumn, printable(type))
          .with_hint("Every row needs one: INSERT, DELETE, UPDATE_BEFORE or UPDATE_AFTER.");
    }
    if (type != to_string(ChangeType::UpdateBefore)) {
      kept.push_back(row);
      is_delete.push_back(type == to_string(ChangeType::Delete));
    }
  }
  batch = exec::keep(exec::unwrap(batch->RemoveColumn(last)), kept);
  return is_delete;
}

std::vector<ValueRanges> empty_ranges(const iceberg::Schema& schema, const MergeRules& rules) {
  std::vector<ValueRanges> ranges;
  for (const int column : rules.identifier) {
    ranges.emplace_back(schema.fields[column].type.id);
  }
  return ranges;
}

}  // namespace

exec::SchemaPtr with_ordinal(const iceberg::Schema& schema) {
  std::vector<iceberg::Field> fields = schema.fields;
  fields.push_back({.name = "_ordinal", .type = {.id = iceberg::TypeId::Long}});
  return to_arrow(fields);
}

/// Sends one task's keys to the hash exchange, and records the ranges of their values.
class ChangeSet::KeyWriter {
 public:
  explicit KeyWriter(ChangeSet& changes)
      : changes_(changes), writer_(changes.keys_), ranges_(empty_ranges(changes.schema_, changes.rules_)) {}

  void add(const Batch& numbered, const std::vector<bool>& is_delete) {
    const MergeRules& rules = changes_.rules_;
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      ranges_[i].add(*numbered->column(rules.identifier[i]));
    }
    if (rules.appends()) {
      return;
    }
    StubWriter stubs(rules, changes_.seed_, [&](int column) { return numbered->column(column); });
    const std::span ordinals = exec::int64_values(numbered->columns().back());
    for (std::int64_t row = 0; row < std::ssize(ordinals); ++row) {
      const ChangeHead head{.ordinal = ordinals[row], .is_delete = is_delete[row] ? 1U : 0U};
      writer_.add(stubs.record(row, bytes_of(head)));
    }
  }

  void finish() {
    const std::scoped_lock lock(changes_.mutex_);
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      changes_.identifier_ranges_[i].add(ranges_[i]);
    }
  }

 private:
  ChangeSet& changes_;
  exec::HashExchange::Writer writer_;
  std::vector<ValueRanges> ranges_;
};

ChangeSet::ChangeSet(const Context& context, iceberg::Schema schema, iceberg::PartitionSpec spec, MergeRules rules,
                     std::int64_t expected_rows, std::optional<std::uint64_t> seed)
    : context_(context),
      schema_(std::move(schema)),
      spec_(std::move(spec)),
      rules_(std::move(rules)),
      seed_(fingerprint_seed_for(rules_, seed ? *seed : context.random.next())),
      keys_(context, exec::HashExchange::bucket_count_for(context, expected_rows)),
      store_(context, with_ordinal(schema_)),
      identifier_ranges_(empty_ranges(schema_, rules_)) {}

void ChangeSet::add(const exec::RowSource& rows) {
  std::vector<std::int64_t> row_counts(rows.split_count());
  exec::run_stage(context_, "Reading rows", row_counts.size(),
                  [&](std::size_t split) { row_counts[split] = add_split(rows, split); });
  for (const std::int64_t count : row_counts) {
    numbering_.add_split(count);
  }
}

std::int64_t ChangeSet::add_split(const exec::RowSource& rows, std::size_t split) {
  const Ordinal first = exec::first_ordinal_of(numbering_.split_count() + split);
  Ordinal next = first;
  KeyWriter keys(*this);
  exec::BatchStream stream = rows.open_all(split);
  while (Batch batch = stream()) {
    context_.throw_if_stopped();
    const bool has_change_types = batch->num_columns() > std::ssize(schema_.fields);
    const std::vector<bool> is_delete =
        has_change_types ? take_change_types(batch) : std::vector<bool>(batch->num_rows());
    if (batch->num_rows() == 0) {
      continue;
    }
    check_nulls(batch, is_delete);
    std::vector<exec::Array> columns = batch->columns();
    columns.push_back(exec::counting_array(next, batch->num_rows()));
    const Batch numbered = arrow::RecordBatch::Make(store_.schema(), batch->num_rows(), std::move(columns));
    keys.add(numbered, is_delete);
    store_rows(numbered, next);
    if (has_change_types && std::ranges::contains(is_delete, true)) {
      const std::scoped_lock lock(mutex_);
      deletes_.emplace(next, is_delete);
    }
    next += batch->num_rows();
  }
  keys.finish();
  return next - first;
}

void ChangeSet::restore(std::span<const std::int64_t> split_rows, std::size_t task_count,
                        const std::function<PackedSlices(std::size_t)>& read) {
  exec::run_stage(context_, "Reading saved rows", task_count, [&](std::size_t task) {
    PackedSlices packed;
    context_.pool.lend_core_during([&] { packed = read(task); });
    KeyWriter keys(*this);
    std::vector<exec::StoredBatch> stored = store_.put_packed(packed.bytes, packed.messages);
    for (std::size_t i = 0; i < stored.size(); ++i) {
      Slice slice = std::move(packed.slices[i]);
      const auto [offset, length] = packed.messages[i];
      slice.rows = exec::parse_batch(store_.schema(), arrow::SliceBuffer(packed.bytes, offset, length));
      slice.is_delete.resize(slice.rows->num_rows());
      keys.add(slice.rows, slice.is_delete);
      note_deletes(slice);
      stored[i].rows = slice.rows->num_rows();
      stored[i].bytes = slice.bytes;
      keep(group_by_partition(slice.rows->Slice(0, 1), schema_, spec_).front().partition, slice.first,
           std::move(stored[i]));
    }
    keys.finish();
  });
  for (const std::int64_t count : split_rows) {
    numbering_.add_split(count);
  }
}

void ChangeSet::note_deletes(const Slice& slice) {
  const std::span ordinals = exec::int64_values(slice.rows->columns().back());
  const std::scoped_lock lock(mutex_);
  for (std::size_t row = 0; row < ordinals.size(); ++row) {
    if (slice.is_delete[row]) {
      std::vector<bool>& flags = deletes_[slice.first];
      flags.resize(std::max<std::size_t>(flags.size(), ordinals[row] - slice.first + 1));
      flags[ordinals[row] - slice.first] = true;
    }
  }
}

ChangeSet::Slice ChangeSet::slice(Ordinal first, const exec::StoredBatch& stored) const {
  Slice slice{
      .first = first, .bytes = stored.bytes, .rows = store_.get(stored), .is_delete = std::vector<bool>(stored.rows)};
  if (const auto found = deletes_.find(first); found != deletes_.end()) {
    const std::span ordinals = exec::int64_values(slice.rows->columns().back());
    for (std::size_t row = 0; row < ordinals.size(); ++row) {
      slice.is_delete[row] = ordinals[row] - first < std::ssize(found->second) && found->second[ordinals[row] - first];
    }
  }
  return slice;
}

void ChangeSet::for_each_slice(const std::function<void(const Slice&)>& visit) const {
  std::vector<const std::pair<Ordinal, exec::StoredBatch>*> batches;
  for (const auto& [key, partition] : partitions_) {
    std::ranges::transform(partition.batches, std::back_inserter(batches), [](const auto& batch) { return &batch; });
  }
  context_.pool.for_each(batches.size(), [&](std::size_t i) {
    context_.throw_if_stopped();
    visit(slice(batches[i]->first, batches[i]->second));
  });
}

std::int64_t ChangeSet::delete_count() const {
  std::int64_t count = 0;
  for (const auto& [first, flags] : deletes_) {
    count += std::ranges::count(flags, true);
  }
  return count;
}

void ChangeSet::check_nulls(const Batch& batch, const std::vector<bool>& is_delete) const {
  for (int column = 0; column < batch->num_columns(); ++column) {
    const iceberg::Field& field = schema_.fields[column];
    const bool is_identifier = std::ranges::contains(rules_.identifier, column);
    const bool is_sequence = rules_.sequence == column;
    const arrow::Array& values = *batch->column(column);
    const bool is_whole = !rules_.rows_are_partial && rules_.lacked_by_part.empty();
    const bool is_made_later = rules_.history && rules_.history->valid_from == column;
    if (values.null_count() == 0 || !(is_identifier || is_sequence || (field.required && is_whole && !is_made_later))) {
      continue;
    }
    std::vector<std::int32_t> examples;
    for (std::int32_t row = 0; row < values.length() && examples.size() < kExamples; ++row) {
      // A delete may carry nothing but its key.
      if (values.IsNull(row) && (is_identifier || (is_sequence && !rules_.deletes_lack_sequence) || !is_delete[row])) {
        examples.push_back(row);
      }
    }
    if (!examples.empty()) {
      throw Error(ErrorKind::Input, "The {} column {} is NULL in rows such as these:\n{}",
                  is_identifier ? "identifier"
                  : is_sequence ? "sequence"
                                : "required",
                  printable(field.name), format_table(*exec::take(batch, examples), "  "))
          .with_hint("Give every row a value there, or filter those rows out.");
    }
  }
}

void ChangeSet::store_rows(const Batch& numbered, Ordinal first) {
  // One gather for the whole batch, then a slice for each partition, is far cheaper than a gather for each.
  std::vector<PartitionRows> groups = group_by_partition(numbered, schema_, spec_);
  std::vector<std::int32_t> order;
  std::vector<std::int64_t> lengths;
  for (const PartitionRows& group : groups) {
    order.insert(order.end(), group.rows.begin(), group.rows.end());
    lengths.push_back(std::ssize(group.rows));
  }
  std::vector<exec::StoredBatch> slices =
      store_.put_slices(groups.size() > 1 ? exec::take(numbered, order) : numbered, lengths);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    keep(std::move(groups[i].partition), first, std::move(slices[i]));
  }
}

void ChangeSet::keep(iceberg::Partition partition, Ordinal first, exec::StoredBatch stored) {
  const std::string key = iceberg::partition_key(spec_.id, partition);
  const std::scoped_lock lock(mutex_);
  PartitionBatches& entry = partitions_[key];
  entry.partition = std::move(partition);
  entry.batches.emplace_back(first, std::move(stored));
}

void ChangeSet::finish() {
  keys_.finish();
  for (auto& [key, partition] : partitions_) {
    std::ranges::sort(partition.batches, {}, [](const auto& batch) { return batch.first; });
  }
}

iceberg::Expression ChangeSet::identifier_filter() const {
  std::vector<iceberg::Expression> terms;
  if (row_count() == 0) {
    terms.push_back({.op = iceberg::Expression::Op::False});
  }
  for (std::size_t i = 0; i < identifier_ranges_.size(); ++i) {
    terms.push_back(identifier_ranges_[i].covering(schema_.fields[rules_.identifier[i]].id));
  }
  return iceberg::Expression::all_of(std::move(terms));
}

std::string ChangeSet::describe(std::span<const Ordinal> rows) const {
  rows = rows.first(std::min(rows.size(), kExamples));
  std::vector<std::string> lines(rows.size());
  for (const auto& [key, partition] : partitions_) {
    for (const auto& [first, stored] : partition.batches) {
      const Batch batch = store_.get(stored);
      const std::span ordinals = exec::int64_values(batch->columns().back());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        if (const auto found = std::ranges::lower_bound(ordinals, rows[i]);
            found != ordinals.end() && *found == rows[i]) {
          lines[i] = "  " + describe_row(*exec::select_columns(batch, rules_.identifier), found - ordinals.begin());
        }
      }
    }
  }
  return join(lines, "\n");
}

}  // namespace floeline::data
