#include "data/versions/versions.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "base/text.h"
#include "data/changes/row_diff.h"
#include "data/columns/arrow_types.h"
#include "data/versions/timelines.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using exec::Batch;
using iceberg::Value;

/// Changes to the versions or to the kept events, by the rows of a bucket's Timelines.
struct Edits {
  void add(std::int32_t row, Value from, Value to, ChangeType type) {
    rows.push_back(row);
    starts.push_back(std::move(from));
    ends.push_back(std::move(to));
    types.push_back(type == ChangeType::Delete ? 1 : 0);
  }

  std::vector<std::int32_t> rows;
  std::vector<Value> starts;
  /// For events, whether each is a delete.
  std::vector<Value> ends;
  std::vector<std::int32_t> types;
};

/// The event that holds at one place in a row's sequence.
struct Step {
  const RowEvent* event = nullptr;
  /// The kept event at that place, if any.
  const RowEvent* kept = nullptr;
  bool starts_stored_version = false;
  /// The stored versions do not show it yet.
  bool is_new = false;
};

class VersionFolder {
 public:
  VersionFolder(const VersionInputs& inputs, const Timelines& timelines)
      : rules_(inputs.changes.rules()),
        history_(rules_.history.value()),
        type_(inputs.changes.schema().fields[history_.valid_from].type),
        timelines_(timelines),
        tracks_sequence_(history_.sequence && std::ranges::contains(history_.tracked, *history_.sequence)) {
    for (const RowEvent& event : timelines.undone) {
      events_.add(event.row, event.sequence, true, ChangeType::Delete);
    }
    for (std::size_t i = 0; i < timelines.size(); ++i) {
      if (find_steps(timelines[i].events)) {
        fold(timelines[i].stored);
      }
    }
  }

  [[nodiscard]] Batch versions(const exec::SchemaPtr& schema) const {
    std::vector<exec::Array> columns = columns_for(versions_);
    columns[history_.valid_to] = array_of(type_, versions_.ends);
    return with_types(schema, std::move(columns), versions_);
  }

  [[nodiscard]] Batch events(const exec::SchemaPtr& schema) const {
    std::vector<exec::Array> columns = columns_for(events_);
    columns[history_.valid_to] = repeat(type_, {}, std::ssize(events_.rows));
    columns.push_back(array_of({.id = iceberg::TypeId::Boolean}, events_.ends));
    return with_types(schema, std::move(columns), events_);
  }

 private:
  using Origin = RowEvent::Origin;

  [[nodiscard]] std::vector<exec::Array> columns_for(const Edits& edits) const {
    std::vector<exec::Array> columns(timelines_.columns.size());
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (i != history_.valid_from && i != history_.valid_to) {
        columns[i] = exec::take(timelines_.columns[i], edits.rows);
      }
    }
    columns[history_.valid_from] = array_of(type_, edits.starts);
    return columns;
  }

  static Batch with_types(const exec::SchemaPtr& schema, std::vector<exec::Array> columns, const Edits& edits) {
    const std::vector<Value> names = {std::string(to_string(ChangeType::Insert)),
                                      std::string(to_string(ChangeType::Delete))};
    columns.push_back(exec::take(array_of({.id = iceberg::TypeId::String}, names), edits.types));
    return arrow::RecordBatch::Make(schema, std::ssize(edits.rows), std::move(columns));
  }

  /// Worked out on first use, since events that differ in a tracked sequence need none. The seed is fixed, so that
  /// every run breaks a tie alike.
  const Fingerprint& fingerprint_in(const std::vector<int>& places, std::int32_t row) {
    std::vector<Fingerprint>& all = places == rules_.compared ? contents_ : tracked_;
    if (all.empty()) {
      std::vector<exec::Array> columns;
      std::ranges::transform(places, std::back_inserter(columns), [&](int place) { return timelines_.columns[place]; });
      all = exec::row_fingerprints(columns, 0);
    }
    return all[row];
  }

  bool agree(const std::vector<int>& places, std::int32_t left, std::int32_t right) {
    return left == right || fingerprint_in(places, left) == fingerprint_in(places, right);
  }

  [[nodiscard]] bool are_duplicates(const RowEvent& earlier, const RowEvent& later) const {
    return !history_.sequence && !rules_.later_wins && !later.is_delete && earlier.origin == Origin::New &&
           timelines_.part_of(earlier.row) == timelines_.part_of(later.row);
  }

  /// False if two new rows cannot be put in order. Both are then passed on, so that the merge refuses them.
  bool find_steps(std::span<const RowEvent> events) {
    steps_.clear();
    for (const RowEvent& event : events) {
      if (steps_.empty() || !steps_.back().event->is_at(event)) {
        steps_.push_back({.event = &event, .is_new = event.origin == Origin::New});
      } else if (Step& step = steps_.back(); event.origin != Origin::New) {
        // A kept event that equals a version's stands for it.
        step.event = event.origin == Origin::Kept && step.event->origin == Origin::Version &&
                             (event.is_delete || agree(rules_.compared, step.event->row, event.row))
                         ? step.event
                         : &event;
      } else if (are_duplicates(*step.event, event)) {
        versions_.add(event.row, event.sequence, {}, ChangeType::Delete);
        versions_.add(event.row, event.sequence, {}, ChangeType::Delete);
        return false;
      } else if (replaces(event, *step.event)) {
        step = {&event, step.kept, step.starts_stored_version, true};
      } else {
        // A run that published only the kept events may have left it.
        step.is_new |= step.event->origin == Origin::Kept;
      }
      steps_.back().starts_stored_version |= event.origin == Origin::VersionStart;
      steps_.back().kept = event.origin == Origin::Kept ? &event : steps_.back().kept;
    }
    return true;
  }

  bool replaces(const RowEvent& later, const RowEvent& earlier) {
    if (later.is_delete || agree(rules_.compared, earlier.row, later.row)) {
      return false;
    }
    return !rules_.ties_by_content || earlier.origin != Origin::New ||
           fingerprint_in(rules_.compared, earlier.row) < fingerprint_in(rules_.compared, later.row);
  }

  /// Stored versions are never joined unless an event comes between them, whatever is tracked now.
  bool continues(const Step& before, const Step& step) {
    return !step.event->is_delete && !tracks_sequence_ &&
           (!step.starts_stored_version || before.is_new || step.is_new) &&
           agree(history_.tracked, before.event->row, step.event->row);
  }

  /// An event that the versions show needs no keeping, but one that is kept already must not be left out of date.
  void keep(const Step& step, bool is_shown) {
    const RowEvent& event = *step.event;
    const bool is_missing = step.kept == nullptr ? !is_shown : event.origin == Origin::New && !event.is_delete;
    if (history_.sequence && is_missing) {
      events_.add(event.row, event.sequence, event.is_delete, ChangeType::Insert);
    }
  }

  void fold(std::span<const std::int32_t> stored) {
    old_.clear();
    for (const std::int32_t row : stored) {
      old_.emplace_back(value_at(*timelines_.columns[history_.valid_from], row), row);
    }
    std::ranges::sort(old_);
    next_old_ = 0;
    for (std::size_t first = 0; first < steps_.size();) {
      if (steps_[first].event->is_delete) {
        keep(steps_[first], first > 0 && !steps_[first - 1].event->is_delete);
        ++first;
        continue;
      }
      std::size_t last = first;
      for (; last + 1 < steps_.size() && continues(steps_[last], steps_[last + 1]); ++last) {
        keep(steps_[last], false);
      }
      keep(steps_[last], true);
      put_version(*steps_[last].event, steps_[first].event->sequence,
                  last + 1 < steps_.size() ? steps_[last + 1].event->sequence : Value());
      first = last + 1;
    }
    remove_old_before(nullptr);
  }

  void remove_old_before(const Value* start) {
    for (; next_old_ < old_.size() && (start == nullptr || old_[next_old_].first < *start); ++next_old_) {
      versions_.add(old_[next_old_].second, old_[next_old_].first, {}, ChangeType::Delete);
    }
  }

  void put_version(const RowEvent& last, const Value& start, Value end) {
    remove_old_before(&start);
    std::int32_t row = last.row;
    if (next_old_ < old_.size() && old_[next_old_].first == start) {
      const std::int32_t old = old_[next_old_++].second;
      row = agree(rules_.compared, old, row) ? old : row;
      if (row == old && value_at(*timelines_.columns[history_.valid_to], old) == end) {
        return;
      }
    }
    versions_.add(row, start, std::move(end), ChangeType::Insert);
  }

  const MergeRules& rules_;
  const HistoryRules& history_;
  iceberg::Type type_;
  const Timelines& timelines_;
  bool tracks_sequence_;
  std::vector<Fingerprint> contents_;
  std::vector<Fingerprint> tracked_;
  Edits versions_;
  Edits events_;

  // Of the identifier at hand.
  std::vector<Step> steps_;
  /// The stored versions by their starts, and the first that no new one has been set against.
  std::vector<std::pair<Value, std::int32_t>> old_;
  std::size_t next_old_ = 0;
};

void scatter_arrivals(const VersionInputs& inputs, exec::RowBuckets& buckets) {
  inputs.changes.for_each_slice([&](const ChangeSet::Slice& slice) {
    std::vector<exec::Array> columns = slice.rows->columns();
    std::vector<std::int64_t> arrivals(std::from_range, exec::int64_values(columns.back()));
    for (std::size_t row = 0; std::int64_t& arrival : arrivals) {
      arrival = (arrival * 4) + (inputs.withheld.is_marked(arrival) ? 2 : 0) + (slice.is_delete[row++] ? 1 : 0);
    }
    columns.back() = exec::int64_array(std::move(arrivals));
    buckets.scatter(arrow::RecordBatch::Make(buckets.schema(), slice.rows->num_rows(), std::move(columns)),
                    inputs.changes.rules().identifier);
  });
}

}  // namespace

std::vector<iceberg::Field> event_columns(const iceberg::Schema& schema) {
  std::vector<iceberg::Field> fields = schema.fields;
  fields.push_back({.name = kIsDeleteColumn, .type = {.id = iceberg::TypeId::Boolean}});
  return fields;
}

Versions fold_versions(const Context& context, const VersionInputs& inputs) {
  const ChangeSet& changes = inputs.changes;
  const iceberg::Schema schema = without_part_column(changes.schema(), changes.rules());
  std::int64_t bytes =
      (inputs.stored ? inputs.stored->bytes() : 0) + (inputs.kept_events ? inputs.kept_events->bytes() : 0);
  for (const auto& [key, partition] : changes.partitions()) {
    std::ranges::for_each(partition.batches, [&](const auto& batch) { bytes += batch.second.bytes; });
  }
  const auto bucket_count = static_cast<std::size_t>(bytes / context.tuning.batch_bytes) + 1;
  const auto buckets_of = [&](exec::SchemaPtr columns) {
    return std::make_shared<exec::RowBuckets>(context, std::move(columns), bucket_count);
  };
  const auto scattered = [&](const std::shared_ptr<exec::RowBuckets>& rows, std::span<const iceberg::Field> fields) {
    const auto buckets = buckets_of(to_arrow(fields));
    context.pool.for_each(rows ? rows->split_count() : 0, [&](std::size_t split) {
      for (exec::BatchStream stream = rows->open_all(split); const Batch batch = stream();) {
        buckets->scatter(arrow::RecordBatch::Make(buckets->schema(), batch->num_rows(), batch->columns()),
                         changes.rules().identifier);
      }
    });
    return buckets;
  };
  const auto arrived = buckets_of(changes.store().schema());
  scatter_arrivals(inputs, *arrived);
  const auto stored = scattered(inputs.stored, schema.fields);
  const auto kept = scattered(inputs.kept_events, event_columns(schema));

  const auto versions = buckets_of(with_change_type(stored->schema()));
  const auto events = buckets_of(with_change_type(kept->schema()));
  const auto incomplete = buckets_of(stored->schema());
  exec::run_stage(context, "Folding versions", bucket_count, [&](std::size_t bucket) {
    const std::int64_t held = arrived->bytes_in(bucket) + stored->bytes_in(bucket) + kept->bytes_in(bucket);
    if (held > std::max(context.memory.limit_bytes(), MemoryBudget::kSmallestEnforcedLimit) / 5) {
      throw Error(ErrorKind::Transient, "The versions of one identifier, {} of them, do not fit in memory",
                  format_bytes(held))
          .with_hint("Raise --memory-limit.");
    }
    const Batch arrivals = arrived->whole(bucket);
    const Timelines timelines(inputs, stored->whole(bucket), kept->whole(bucket), arrivals);
    const VersionFolder folder(inputs, timelines);
    versions->add(bucket, folder.versions(versions->schema()));
    events->add(bucket, folder.events(events->schema()));
    const Batch all = arrow::RecordBatch::Make(stored->schema(), timelines.columns[0]->length(), timelines.columns);
    incomplete->add(bucket, exec::take(all, timelines.incomplete));
  });
  return {.versions = versions, .events = events, .incomplete = incomplete};
}

}  // namespace floeline::data
