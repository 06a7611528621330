#include "data/versions/timelines.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "data/columns/unavailable.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/key_index.h"
#include "iceberg/types/calendar.h"

namespace floeline::data {
namespace {

using iceberg::Value;
using Origin = RowEvent::Origin;

Value time_as(iceberg::TypeId type, std::int64_t micros) {
  using enum iceberg::TypeId;
  constexpr std::int64_t kMicrosInDay = 86'400'000'000;
  if (type == Timestamp || type == TimestampTz) {
    return micros;
  }
  if (type == TimestampNs || type == TimestampTzNs) {
    return micros * 1000;
  }
  return type == Date ? Value(iceberg::floor_div(micros, kMicrosInDay)) : Value();
}

bool precedes(const RowEvent& left, const RowEvent& right) {
  return std::tie(left.sequence, left.is_delete, left.origin) < std::tie(right.sequence, right.is_delete, right.origin);
}

/// After those that are equal to it, since they came earlier.
void insert_in_order(std::vector<RowEvent>& line, RowEvent event) {
  const auto place = std::ranges::upper_bound(line, event, precedes);
  line.insert(place, std::move(event));
}

}  // namespace

Timelines::Timelines(const VersionInputs& inputs, const exec::Batch& stored, const exec::Batch& kept,
                     const exec::Batch& arrived)
    : inputs_(inputs),
      rules_(inputs.changes.rules()),
      history_(rules_.history.value()),
      first_kept_(static_cast<std::int32_t>(stored->num_rows())),
      first_new_(first_kept_ + static_cast<std::int32_t>(kept->num_rows())),
      kept_is_delete_(kept->columns().back()),
      arrivals_(exec::int64_values(arrived->columns().back())),
      now_(time_as(inputs.changes.schema().fields[history_.valid_from].type.id, inputs.now_micros)) {
  for (int column = 0; column < stored->num_columns(); ++column) {
    columns.push_back(
        exec::unwrap(arrow::Concatenate({stored->column(column), kept->column(column), arrived->column(column)})));
    const auto lacks = [&](const std::vector<int>& part) { return std::ranges::contains(part, column); };
    if (std::ranges::any_of(rules_.lacked_by_part, lacks) || std::ranges::contains(inputs.doubtful_columns, column) ||
        (inputs.unavailable_is_absent && holds_unavailable(*arrived->column(column)))) {
      sources_[column].assign_range(std::views::iota(0, static_cast<std::int32_t>(columns.back()->length())));
    }
  }
  if (rules_.lacked_by_part.size() > 1) {
    parts_ = exec::int64_values(arrived->column(stored->num_columns()));
  }
  group_rows();
  for (std::size_t i = 0; i + 1 < row_ends_.size(); ++i) {
    const std::span rows(rows_.data() + row_ends_[i], rows_.data() + row_ends_[i + 1]);
    const std::span fresh(std::ranges::lower_bound(rows, first_new_), rows.end());
    std::ranges::sort(fresh, {}, [&](std::int32_t row) { return arrival_of(row); });
    line_.clear();
    add_earlier(rows.first(rows.size() - fresh.size()));
    add_new(fresh);
    fill_in_values();
    events_.append_range(std::views::as_rvalue(line_));
    event_ends_.push_back(events_.size());
  }
  for (const auto& [column, rows] : sources_) {
    columns[column] = exec::take(columns[column], rows);
  }
}

Timeline Timelines::operator[](std::size_t index) const {
  const std::span rows(rows_.data() + row_ends_[index], rows_.data() + row_ends_[index + 1]);
  return {.events = {events_.data() + event_ends_[index], events_.data() + event_ends_[index + 1]},
          .stored = {rows.begin(), std::ranges::partition_point(rows, [&](auto row) { return row < first_kept_; })}};
}

void Timelines::group_rows() {
  std::vector<exec::Array> identifier;
  for (const int column : rules_.identifier) {
    identifier.push_back(columns[column]);
  }
  const exec::EncodedRows keys(std::move(identifier));
  exec::KeyIndex index(arrivals_.size());
  std::vector<std::uint32_t> groups;
  for (std::int64_t row = 0; const std::uint64_t hash : keys.hashes()) {
    groups.push_back(index.insert(hash, keys[row++]));
  }
  row_ends_.resize(index.size() + 1);
  std::ranges::for_each(groups, [&](std::uint32_t group) { ++row_ends_[group + 1]; });
  std::partial_sum(row_ends_.begin(), row_ends_.end(), row_ends_.begin());
  rows_.resize(groups.size());
  std::vector<std::size_t> next = row_ends_;
  for (std::int32_t row = 0; const std::uint32_t group : groups) {
    rows_[next[group]++] = row++;
  }
}

void Timelines::add_earlier(std::span<const std::int32_t> rows) {
  for (const std::int32_t row : rows) {
    Value start = value_at(*columns[history_.valid_from], row);
    if (row >= first_kept_) {
      const bool is_delete = static_cast<const arrow::BooleanArray&>(*kept_is_delete_).Value(row - first_kept_);
      line_.push_back({std::move(start), is_delete, Origin::Kept, row});
      continue;
    }
    Value last = history_.sequence ? std::max(start, value_at(*columns[*history_.sequence], row)) : start;
    line_.push_back({std::move(start), false, Origin::VersionStart, row});
    line_.push_back({std::move(last), false, Origin::Version, row});
  }
  std::ranges::sort(line_, precedes);
  // A version that ends where no other begins was deleted.
  for (const std::int32_t row : rows | std::views::take_while([&](auto one) { return one < first_kept_; })) {
    RowEvent end{value_at(*columns[history_.valid_to], row), false, Origin::VersionStart, row};
    const auto next = std::ranges::lower_bound(line_, end, precedes);
    if (!iceberg::is_null(end.sequence) &&
        (next == line_.end() || !next->is_at(end) || next->origin != Origin::VersionStart || next->row == row)) {
      insert_in_order(line_, {std::move(end.sequence), true, Origin::Version, row});
    }
  }
}

/// For an event with no sequence value of its own. NULL if there is none to give it.
Value Timelines::sequence_for_next(const RowEvent* latest) const {
  if (latest == nullptr) {
    return now_;
  }
  // Runs' times may repeat or go back, and each run's version must come after the last.
  return std::max(now_, history_.sequence ? latest->sequence : Value(std::get<std::int64_t>(latest->sequence) + 1));
}

void Timelines::undo_deletes_from(const Value& sequence, bool with_new) {
  const auto is_undone = [&](const RowEvent& event) {
    return event.is_delete && (event.origin == Origin::New ? with_new : history_.rows_return);
  };
  const std::ranges::subrange later(std::ranges::lower_bound(line_, sequence, {}, &RowEvent::sequence), line_.end());
  std::ranges::copy_if(later, std::back_inserter(undone),
                       [&](const RowEvent& event) { return is_undone(event) && event.origin == Origin::Kept; });
  line_.erase(std::ranges::remove_if(later, is_undone).begin(), line_.end());
}

void Timelines::add_new(std::span<const std::int32_t> rows) {
  const auto is_delete = [&](std::int32_t row) { return (arrival_of(row) & 1) != 0; };
  const bool deletes_yield = rules_.deletes_yield && !std::ranges::all_of(rows, is_delete);
  const Value time_of_run = history_.sequence ? Value() : sequence_for_next(line_.empty() ? nullptr : &line_.back());
  // Otherwise the sequence alone gives the order.
  const bool arrive_in_order = !rules_.sequence || (rules_.deletes_lack_sequence && !rules_.ties_by_content);
  for (const std::int32_t row : rows) {
    RowEvent event{.is_delete = is_delete(row), .row = row};
    if (history_.sequence && !(event.is_delete && rules_.deletes_lack_sequence && !rules_.ties_by_content)) {
      event.sequence = value_at(*columns[*history_.sequence], row);
    }
    const bool lacks_sequence = iceberg::is_null(event.sequence);
    const bool is_open = !line_.empty() && !line_.back().is_delete;
    if ((arrival_of(row) & 2) != 0 || (event.is_delete && lacks_sequence && (deletes_yield || !is_open))) {
      continue;
    }
    if (lacks_sequence) {
      event.sequence = history_.sequence ? sequence_for_next(line_.empty() ? nullptr : &line_.back()) : time_of_run;
    }
    if (iceberg::is_null(event.sequence)) {
      // Debezium gives the rows of an incremental snapshot no `_lsn`.
      event.sequence = std::int64_t{0};
    }
    if (!event.is_delete && (arrive_in_order || history_.rows_return)) {
      undo_deletes_from(event.sequence, arrive_in_order);
    }
    insert_in_order(line_, std::move(event));
  }
}

/// False if a value cannot be told.
bool Timelines::fill_in(const RowEvent& event, const RowEvent* before) {
  for (auto& [column, sources] : sources_) {
    const arrow::Array& values = *columns[column];
    const std::int32_t earlier = before == nullptr ? event.row : sources[before->row];
    if (!rules_.lacked_by_part.empty() && std::ranges::contains(rules_.lacked_by_part[part_of(event.row)], column)) {
      // Under a sequence, what went before may be yet to arrive.
      sources[event.row] = before != nullptr && (!history_.sequence || before->is_at(event)) ? earlier : event.row;
    } else if (inputs_.unavailable_is_absent && is_unavailable(values, event.row)) {
      if (before == nullptr || values.IsNull(earlier)) {
        return false;
      }
      sources[event.row] = earlier;
    } else if (values.IsNull(event.row) && std::ranges::contains(inputs_.doubtful_columns, column) &&
               may_be_toasted(values, earlier)) {
      return false;
    }
  }
  return true;
}

void Timelines::fill_in_values() {
  for (auto event = line_.begin(); !sources_.empty() && event != line_.end();) {
    const RowEvent* before = event == line_.begin() || std::prev(event)->is_delete ? nullptr : &*std::prev(event);
    if (event->origin != Origin::New || event->is_delete || fill_in(*event, before)) {
      ++event;
    } else {
      incomplete.push_back(event->row);
      event = line_.erase(event);
    }
  }
}

}  // namespace floeline::data
