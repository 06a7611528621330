#include "pipeline/backfill.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "base/text.h"
#include "iceberg/types/calendar.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/plan/planner.h"
#include "pipeline/run_context.h"

namespace floeline::pipeline {
namespace {

constexpr int kBackfillRecordVersion = 1;

using Period = iceberg::Transform::Kind;

std::string date_text(std::int64_t day) {
  const iceberg::CivilDate date = iceberg::civil_from_days(static_cast<std::int32_t>(day));
  return fmt::format("{:04}-{:02}-{:02}", date.year, date.month, date.day);
}

std::int64_t start_of_next(Period period, std::int64_t day) {
  const iceberg::CivilDate date = iceberg::civil_from_days(static_cast<std::int32_t>(day));
  if (period == Period::Year || (period == Period::Month && date.month == 12)) {
    return iceberg::days_from_civil({.year = date.year + 1});
  }
  return period == Period::Month ? iceberg::days_from_civil({.year = date.year, .month = date.month + 1}) : day + 1;
}

/// One target's part in a backfill.
struct TargetBackfill {
  config::Pipeline alone;
  iceberg::Field column;
  /// The first day of each step that is left, and then the day after the last.
  std::vector<std::int64_t> days;
  /// All of the table's record of it but how far it has got.
  Json record;

  [[nodiscard]] std::string predicate(std::size_t step) const {
    const auto literal = [&](std::int64_t day) {
      const iceberg::TypeId type = column.type.id;
      return iceberg::has_time_zone(type)
                 ? fmt::format("TIMESTAMPTZ '{} 00:00:00+00'", date_text(day))
                 : fmt::format("{} '{}'", type == iceberg::TypeId::Date ? "DATE" : "TIMESTAMP", date_text(day));
    };
    return fmt::format("{0} >= {1} AND {0} < {2}", sql::quote_identifier(column.name), literal(days[step]),
                       literal(days[step + 1]));
  }
};

std::string backfill_property(const config::Pipeline& pipeline) { return "floeline.backfill." + pipeline.name; }

std::optional<TargetBackfill> plan_backfill(const config::Pipeline& pipeline, const TargetPlan& plan, DayRange range) {
  const TargetTable& target = plan.target;
  if (!plan.mode->traits.owns_table || !plan.result_schema) {
    return std::nullopt;
  }
  const iceberg::TableMetadata& metadata = *target.table().metadata;
  const iceberg::PartitionSpec spec = plan.config().partition_by.empty()
                                          ? metadata.spec()
                                          : iceberg::parse_partition_spec(target.schema(), plan.config().partition_by);
  for (const iceberg::PartitionField& field : spec.fields) {
    const auto column = std::ranges::find(target.schema().fields, field.source_id, &iceberg::Field::id);
    const Period period = field.transform.kind;
    if (column == target.schema().fields.end() || period == Period::Bucket || period == Period::Void ||
        !(column->type.id == iceberg::TypeId::Date || iceberg::is_timestamp(column->type.id))) {
      continue;
    }
    TargetBackfill result{
        .alone = pipeline,
        .column = *column,
        .record = {
            {"version", kBackfillRecordVersion}, {"from", range.first}, {"to", range.last}, {"logic", plan.logic}}};
    result.alone.targets = {plan.config()};
    Json stored = Json::parse(metadata.property(backfill_property(pipeline), ""), nullptr, /*allow_exceptions=*/false);
    const Json next = stored.is_object() ? stored["next"] : Json();
    const bool carries_on = next.is_number_integer() && stored.erase("next") > 0 && stored == result.record;
    for (std::int64_t day = carries_on ? next.get<std::int64_t>() : range.first; day <= range.last;
         day = start_of_next(period, day)) {
      result.days.push_back(day);
    }
    result.days.push_back(range.last + 1);
    return result;
  }
  return std::nullopt;
}

class Backfill {
 public:
  Backfill(const Environment& environment, const config::Pipeline& pipeline, RunOptions options)
      : environment_(environment),
        options_(std::move(options)),
        range_(*std::exchange(options_.backfill, {})),
        rest_(pipeline) {}

  RunResult run() {
    const std::int64_t started_ms = environment_.context.clock.now_ms();
    const Traffic traffic_before = environment_.context.events.traffic_since();
    RunResult whole{.pipeline = rest_.name};
    try {
      plan();
      for (const TargetBackfill& target : targets_) {
        run_steps(target, whole);
      }
      if (!rest_.targets.empty()) {
        add(pipeline::run(environment_, rest_, options_), whole);
      }
    } catch (...) {
      whole.error = current_error();
    }
    show_progress(total_);
    whole.duration_ms = environment_.context.clock.now_ms() - started_ms;
    whole.traffic = environment_.context.events.traffic_since(traffic_before);
    return whole;
  }

 private:
  void plan() {
    const config::Pipeline pipeline = rest_;
    RunContext preview(environment_, pipeline, options_);
    rest_.targets.clear();
    for (const config::Target& config : pipeline.targets) {
      if (std::optional<TargetBackfill> target = plan_backfill(pipeline, *make_plan(preview, config), range_)) {
        total_ += std::ssize(target->days) - 1;
        targets_.push_back(std::move(*target));
        targets_.back().alone.targets = {config};
      } else {
        environment_.context.events.info("{} is not a sync target that is partitioned by time, so it is not backfilled",
                                         config.table.to_string());
        rest_.targets.push_back(config);
      }
    }
    if (targets_.empty() && !options_.is_one_of_several) {
      throw Error(ErrorKind::Usage,
                  "--from and --to recompute a sync target that is partitioned by time, and {} has none", pipeline.name)
          .with_hint("Give it partition_by: [day(COLUMN)], or choose the rows with --where.");
    }
  }

  void run_steps(const TargetBackfill& target, RunResult& whole) {
    const config::TableRef& name = target.alone.targets.front().table;
    if (target.days.front() > range_.first) {
      environment_.context.events.info("{}: the backfill carries on from {}", name.to_string(),
                                       date_text(target.days.front()));
    }
    for (std::size_t step = 0; step + 1 < target.days.size(); ++step) {
      show_progress(done_++);
      RunOptions options = options_;
      options.where = target.predicate(step);
      RunResult result = pipeline::run(environment_, target.alone, options);
      options_.adopt.clear();
      iceberg::Table& table = add(std::move(result), whole).stored;
      maintenance::Subject subject{&environment_.catalogs.of(name), name.name, table};
      maintenance::edit_properties(environment_.context, subject, [&](iceberg::TableMetadata& metadata) {
        Json record = target.record;
        record["next"] = target.days[step + 1];
        metadata.properties[backfill_property(target.alone)] = dump_json(record);
        if (step + 2 == target.days.size()) {
          metadata.properties.erase(backfill_property(target.alone));
        }
      });
      table = std::move(subject.table);
    }
  }

  /// Gives the entry of the run's last target. Throws the run's error.
  static TargetResult& add(RunResult result, RunResult& whole) {
    if (result.error) {
      whole.run_id = result.run_id;
      throw Error(*result.error);
    }
    if (whole.run_id.empty() || std::ranges::any_of(result.targets, &TargetResult::is_published)) {
      whole.run_id = result.run_id;
    }
    whole.data_bytes_read += result.data_bytes_read;
    for (TargetResult& target : result.targets) {
      if (target.recompute_reason == "--where was given") {
        target.recompute_reason = "--from and --to were given";
      }
      if (whole.targets.empty() || whole.targets.back().table != target.table) {
        whole.targets.push_back(std::move(target));
      } else {
        whole.targets.back() = sum_of({whole.targets.back()}, {std::move(target)}).front();
      }
    }
    return whole.targets.back();
  }

  void show_progress(std::int64_t done) const {
    if (total_ > 0) {
      environment_.context.events.emit(
          {.kind = Event::Kind::Progress, .text = "Backfilling", .done = done, .total = total_, .counts_runs = true});
    }
  }

  const Environment& environment_;
  RunOptions options_;
  DayRange range_;
  /// With the targets that are not backfilled.
  config::Pipeline rest_;
  std::vector<TargetBackfill> targets_;
  std::int64_t done_ = 0;
  std::int64_t total_ = 0;
};

}  // namespace

RunResult backfill(const Environment& environment, const config::Pipeline& pipeline, const RunOptions& options) {
  return Backfill(environment, pipeline, options).run();
}

}  // namespace floeline::pipeline
