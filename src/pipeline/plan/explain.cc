#include "pipeline/plan/explain.h"

#include <algorithm>
#include <filesystem>

#include <arrow/type.h>

#include "base/text.h"
#include "iceberg/planning/change_plan.h"
#include "iceberg/planning/scan_size.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {
namespace {

void count_reads(const RunScope& scope, const TargetPlan& plan, const TableUse& use, SourceExplanation& source) {
  const Context& context = scope.environment.context;
  const TableReader& reader = *use.reader;
  const bool is_incremental = plan.strategy != Strategy::Recompute && plan.reason.empty();
  const bool others_changed = plan.reads_batches() || std::ranges::any_of(plan.tables, &TableUse::has_changes);
  if (is_incremental && use.has_changes()) {
    source.read = "changes";
    source.from_snapshot = use.since.snapshot_id;
    for (const iceberg::ChangedFile& changed : iceberg::plan_changes(
             context, reader.table(), reader.table().metadata->snapshot(use.since.snapshot_id), reader.snapshot())) {
      ++source.files;
      source.bytes += changed.file.size_bytes;
    }
  } else if (plan.strategy != Strategy::Skip && use.reads_rows && (!is_incremental || others_changed)) {
    source.read = "whole";
    const iceberg::ScanSize size = iceberg::measure_scan(context, reader.table(), reader.snapshot(), reader.schema(),
                                                         plan.query.filter_on(use.relation(), reader.schema()));
    source.files = size.files;
    source.bytes = size.bytes;
  }
}

SourceExplanation explain_table(RunScope& scope, const TargetPlan& plan, TableUse use) {
  SourceExplanation source{.name = use.reader->name(),
                           .origin = use.reader->config().table.to_string(),
                           .read = "nothing",
                           .to_snapshot = commit::id_of(use.reader->snapshot())};
  count_reads(scope, plan, use, source);
  if (plan.reads_batches() || !plan.result_schema) {
    return source;
  }
  plan.bind_sources(scope, plan.query);
  const std::optional<std::string> volatility = plan.query.volatility();
  if (const auto obstacle = volatility ? std::optional(Obstacle{*volatility}) : find_scope(scope, plan, use)) {
    source.obstacle = obstacle->reason;
    source.remedy = obstacle->remedy;
    return source;
  }
  for (const sql::ScopeColumn& column : use.scope.columns) {
    source.scope.push_back(plan.result_schema->field(column.result_column)->name());
  }
  return source;
}

SourceExplanation explain_files(const TargetPlan& plan, const FileUse& use) {
  SourceExplanation source{
      .name = use.source->name, .origin = std::get<config::FileSource>(use.source->kind).pattern, .read = "nothing"};
  if (plan.strategy != Strategy::Skip) {
    for (const std::string& path : use.paths) {
      std::error_code vanished;
      const auto size = std::filesystem::file_size(path, vanished);
      source.read = "files";
      ++source.files;
      source.bytes += vanished ? 0 : static_cast<std::int64_t>(size);
    }
  }
  return source;
}

/// Why the pipeline cannot run before one of its siblings has, if it cannot. Tables in `planned` are taken to exist.
std::optional<std::string> find_awaited_table(config::Catalogs& catalogs, const config::Pipeline& pipeline,
                                              std::span<const config::Pipeline> siblings,
                                              const PlannedTables& planned) {
  for (const config::Source& source : pipeline.sources) {
    for (const config::Pipeline& sibling : siblings) {
      if (!is_published_by(catalogs, source, sibling)) {
        continue;
      }
      if (const config::TableRef& table = std::get<config::TableSource>(source.kind).table;
          planned.find(catalogs, table) == nullptr && !catalogs.of(table).find(table.name)) {
        return fmt::format("{} does not exist until the pipeline {} has run", table.to_string(), sibling.name);
      }
    }
  }
  return std::nullopt;
}

/// A query over a topic, or over files of which none is new, cannot be bound. Its names must tell instead.
void refuse_dropped_names(const RunScope& scope, const TargetPlan& plan) {
  const sql::OutputNames names(plan.query);
  std::vector<iceberg::Field> at_hand;
  std::ranges::for_each(plan.tables, [&](const TableUse& use) { at_hand.append_range(use.reader->schema().fields); });
  for (const FileUse& use : plan.files) {
    at_hand.append_range(use.ledger.columns());
    at_hand.append_range(std::get<config::FileSource>(use.source->kind).columns);
  }
  for (const TopicUse& use : plan.topics) {
    at_hand.append_range(use.feed->config().columns);
  }
  for (const TableUse& use : plan.tables) {
    const config::TableRef& name = use.reader->config().table;
    const std::optional<iceberg::Table> now = scope.environment.catalogs.of(name).find(name.name);
    for (const iceberg::Field& field : now ? now->metadata->schema().fields : std::vector<iceberg::Field>{}) {
      const auto is_namesake = [&](const iceberg::Field& other) {
        return equals_ignoring_case(other.name, field.name);
      };
      const auto is_in_records = [&](const TopicUse& topic) {
        return std::ranges::any_of(topic.since.columns, is_namesake);
      };
      if (names.mentions(field.name) && !names.computes(field.name) && std::ranges::none_of(at_hand, is_namesake) &&
          std::ranges::none_of(plan.topics, is_in_records)) {
        throw Error(ErrorKind::Config, "The query names {}, which {} would no longer have", printable(field.name),
                    name.to_string())
            .at(plan.config.sql_place);
      }
    }
  }
}

/// Checks what can be checked of a plan, and notes the schema that it would give its table.
void settle_plan(RunScope& scope, const TargetPlan& plan, PlannedTables& planned) {
  if (plan.config.processor) {
    return;
  }
  if (!plan.result_schema) {
    refuse_dropped_names(scope, plan);
    return;
  }
  // Making them checks them.
  std::ignore = plan.audits(scope);
  planned.add(scope.environment.catalogs, plan.target);
}

Environment planning_against(Environment environment, const PlannedTables& planned) {
  environment.planned = &planned;
  return environment;
}

RunIdentity preview_of(const Environment& environment, const config::Pipeline& pipeline) {
  return {.pipeline = pipeline.name, .time_ms = environment.context.clock.now_ms()};
}

/// What keeps the pipeline from being planned against those tables, if anything does. They gain its own.
std::optional<Error> why_unplannable(const Environment& given, const config::Pipeline& pipeline,
                                     const RunOptions& options, PlannedTables& planned) {
  // The run that asks is still using its own session, and nothing here is a part of it.
  const Environment environment{
      .context = given.context, .catalogs = given.catalogs, .catalog_flags = given.catalog_flags, .planned = &planned};
  try {
    RunScope scope(environment, pipeline, preview_of(environment, pipeline), options);
    for (const config::Target& config : pipeline.targets) {
      settle_plan(scope, TargetPlan(scope, config), planned);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
      throw;
    }
    return error;
  }
  return std::nullopt;
}

}  // namespace

void check_readers_bind(const Environment& environment, const config::Pipeline& writer,
                        std::span<const TargetTable* const> tables, const RunOptions& options) {
  const auto changed = std::ranges::find_if(tables, &TargetTable::replaces_fields);
  const auto reads = [&](const config::Pipeline& reader, const config::Pipeline* other) {
    return reads_from(environment.catalogs, reader, *other);
  };
  if (changed == tables.end() ||
      std::ranges::none_of(environment.later_pipelines, [&](const auto& later) { return reads(later, &writer); })) {
    return;
  }
  PlannedTables with_change(/*hides_lost_columns=*/true);
  PlannedTables without_change(/*hides_lost_columns=*/true);
  std::ranges::for_each(tables, [&](const TargetTable* table) { with_change.add(environment.catalogs, *table); });
  std::vector<const config::Pipeline*> affected = {&writer};
  for (const config::Pipeline& later : environment.later_pipelines) {
    const std::optional<Error> error = why_unplannable(environment, later, options, with_change);
    const std::optional<Error> anyway = why_unplannable(environment, later, options, without_change);
    if (std::ranges::none_of(affected, [&](const config::Pipeline* other) { return reads(later, other); })) {
      continue;
    }
    affected.push_back(&later);
    // A pipeline that fails in the same way without the change is no reason to hold it back.
    if (error && error->kind() == ErrorKind::Config && !(anyway && anyway->message() == error->message())) {
      throw Error(ErrorKind::Config, "{} would {}, and then the pipeline {} could not run. Nothing was published.\n{}",
                  (*changed)->name(), printable(join((*changed)->schema_changes(), " and "), 400), later.name,
                  error->message())
          .with_hint("Change {} to match, or keep the column as it was.", later.file);
    }
  }
}

std::vector<TargetExplanation> explain(const Environment& given, const config::Pipeline& pipeline,
                                       const RunOptions& options, std::span<const config::Pipeline> siblings,
                                       PlannedTables& planned) {
  const Environment environment = planning_against(given, planned);
  const std::optional<std::string> awaited =
      find_awaited_table(environment.catalogs, pipeline, siblings, PlannedTables());
  const bool can_bind = !find_awaited_table(environment.catalogs, pipeline, siblings, planned);
  RunScope scope(environment, pipeline, preview_of(environment, pipeline), options);
  std::vector<TargetExplanation> targets;
  for (const config::Target& config : pipeline.targets) {
    if (awaited) {
      if (can_bind) {
        settle_plan(scope, TargetPlan(scope, config), planned);
      }
      const TargetTable table(environment, config);
      targets.push_back(
          {.table = table.name(), .creates_table = !table.exists(), .strategy = "waiting", .reason = *awaited});
      continue;
    }
    const TargetPlan plan(scope, config);
    settle_plan(scope, plan, planned);
    TargetExplanation& target = targets.emplace_back(
        TargetExplanation{.table = plan.target.name(),
                          .mode = plan.mode,
                          .creates_table = !plan.target.exists() && plan.strategy != Strategy::Skip,
                          .strategy = plan.strategy == Strategy::Skip ? "up_to_date"
                                      : plan.reason.empty()           ? "incremental"
                                                                      : "recompute",
                          .reason = plan.reason,
                          .remedy = plan.remedy,
                          .schema_changes = plan.target.schema_changes()});
    for (const TableUse& use : plan.tables) {
      target.sources.push_back(explain_table(scope, plan, use));
    }
    for (const FileUse& use : plan.files) {
      target.sources.push_back(explain_files(plan, use));
    }
    for (const TopicUse& use : plan.topics) {
      target.sources.push_back({.name = use.source->name,
                                .origin = use.feed->config().topic,
                                .read = use.pending > 0 ? "records" : "nothing",
                                .records = use.pending});
    }
  }
  return targets;
}

}  // namespace floeline::pipeline
