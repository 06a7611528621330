#include "pipeline/plan/time_dependence.h"

#include <algorithm>

#include "config/columns.h"
#include "iceberg/types/calendar.h"
#include "pipeline/plan/target_plan.h"

namespace floeline::pipeline {
namespace {

constexpr std::int64_t kMsPerDay = 86'400'000;

/// Only a target that is made from whole sources, and may replace its rows, can be computed again for a later time.
bool can_follow_clock(const TargetPlan& plan) { return plan.mode->traits.replaces_rows && !plan.reads_batches(); }

/// Whether the column decides which row this is, or where it is stored.
bool places_rows(const TargetTable& target, int column) {
  return std::ranges::contains(target.identifier(), column) || target.sequence() == column ||
         std::ranges::contains(target.table().metadata->spec().fields, target.schema().fields[column].id,
                               &iceberg::PartitionField::source_id);
}

std::string note_of_stamp(iceberg::FieldId id) { return fmt::format("+{}.", id); }

/// Whether the stored rows hold something else in the column: it is new, or the last run's query had no stamp there.
bool is_new_stamp(const TargetPlan& plan, int column) {
  const bool is_stored =
      std::ranges::contains(plan.target.stored_fields(), plan.target.schema().fields[column].id, &iceberg::Field::id);
  return plan.target.exists() &&
         (!is_stored || (plan.previous && plan.previous->time_ms &&
                         !plan.previous->logic.contains(note_of_stamp(plan.target.schema().fields[column].id))));
}

void refuse_dependence(const TargetPlan& plan, const std::string& call) {
  const bool appends = !plan.mode->traits.replaces_rows;
  // A log of batches claims no more than what each row was when it came.
  if (appends && plan.reads_batches()) {
    return;
  }
  throw Error(ErrorKind::Config, "The query's rows depend on the time, through {}, and {}", call,
              appends ? "an append cannot change the rows that it has added"
                      : "an upsert of files, records or changes.* sees each row only once")
      .with_hint(
          "Move that part to a sync target that reads this table, and follows the clock. To record when a row came, "
          "select now() as a column of its own.");
}

}  // namespace

TimeDependence find_time_dependence(const TargetPlan& plan) {
  const iceberg::Schema& schema = plan.target.schema();
  const std::vector<sql::ClockUse> uses = plan.query().clock_uses();
  std::vector<int> columns;
  for (const sql::ClockUse& use : uses) {
    const iceberg::Field* field = use.column.empty() ? nullptr : schema.find_ignoring_case(use.column);
    columns.push_back(field == nullptr ? -1 : static_cast<int>(field - schema.fields.data()));
  }
  // Rows need some column to be compared by.
  const bool has_other_columns = std::ranges::any_of(
      config::all_columns(schema), [&](int column) { return !std::ranges::contains(columns, column); });
  TimeDependence dependence{.is_daily = true};
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (columns[i] >= 0 && has_other_columns &&
        (!can_follow_clock(plan) || (uses[i].is_whole_column && !places_rows(plan.target, columns[i])))) {
      dependence.stamps.push_back(columns[i]);
    } else if (can_follow_clock(plan)) {
      dependence.call = dependence.call.value_or(uses[i].call);
      dependence.is_daily &= uses[i].reads_date_only;
    } else if (uses[i].column.empty()) {
      refuse_dependence(plan, uses[i].call);
    }
  }
  return dependence;
}

bool has_time_moved(const RunContext& run_context, const TargetPlan& plan) {
  const std::int64_t step_ms = plan.time.is_daily ? kMsPerDay : 1;
  const std::optional<std::int64_t> last_ms = plan.previous ? plan.previous->time_ms : std::nullopt;
  return plan.time.call &&
         (!last_ms || iceberg::floor_div(*last_ms, step_ms) != iceberg::floor_div(run_context.clock_ms(), step_ms));
}

std::string note_of_stamps(const TargetPlan& plan) {
  std::string note;
  for (const int column : plan.time.stamps) {
    note += note_of_stamp(plan.target.schema().fields[column].id);
  }
  return note;
}

bool has_new_stamps(const TargetPlan& plan) {
  return std::ranges::any_of(plan.time.stamps, [&](int column) { return is_new_stamp(plan, column); });
}

std::vector<int> compared_columns(const TargetPlan& plan) {
  std::vector<int> columns = config::all_columns(plan.target.schema());
  // A stamp that takes the place of another column must reach every row.
  if (!plan.target.replaces_fields()) {
    std::erase_if(columns, [&](int column) {
      return std::ranges::contains(plan.time.stamps, column) && !(can_follow_clock(plan) && is_new_stamp(plan, column));
    });
  }
  return columns;
}

bool has_stamp(const std::string& logic, iceberg::FieldId id) { return logic.contains(note_of_stamp(id)); }

}  // namespace floeline::pipeline
