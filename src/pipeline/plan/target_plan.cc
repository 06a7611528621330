#include "pipeline/plan/target_plan.h"

#include <algorithm>

#include <arrow/type.h>

#include "audit/auditor.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "iceberg/metadata/metadata_json.h"
#include "pipeline/plan/adoption.h"
#include "sources/files/file_columns.h"
#include "sources/files/files_source.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/plan/query_columns.h"
#include "pipeline/strategies/strategy.h"
#include "sources/topic/topic_keys.h"
#include "sources/topic/topic_input.h"
#include "pipeline/audits/waiting_rows.h"
#include "pipeline/modes/write_mode.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

template <typename Action>
auto at_place(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::Config ? error.at(place) : error;
  }
}

/// As at_place(), with the line that DuckDB's message points at, which it counts from the query's first.
template <typename Action>
auto at_query(const config::Target& config, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    const std::size_t colon = config.sql_place.rfind(':');
    const std::optional<std::int64_t> first = parse_integer(config.sql_place.substr(colon + 1));
    const std::optional<std::int64_t> line = sql::line_of(error);
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    throw error.at(first && line ? fmt::format("{}:{}", config.sql_place.substr(0, colon), *first + *line - 1)
                                 : config.sql_place);
  }
}

sql::Query parse_query(RunScope& scope, const config::Target& config) {
  ensure(!config.python || config.processor, "a target's processor is loaded before it is planned");
  const std::string copy =
      "SELECT * FROM " +
      (config.processor ? kProcessedRows.to_sql() : sql::quote_identifier(scope.pipeline.sources.front().name));
  return at_query(config, [&] { return sql::Query(scope.session, config.sql.value_or(copy)); });
}

const config::Source& source_named(const config::Pipeline& pipeline, const config::Target& target,
                                   const sql::RelationName& relation) {
  std::vector<std::string> known;
  for (const config::Source& source : pipeline.sources) {
    const bool offers_changes = std::holds_alternative<config::TableSource>(source.kind);
    if (equals_ignoring_case(source.name, relation.name) &&
        (relation.qualifier.empty() || (offers_changes && equals_ignoring_case(relation.qualifier, "changes")))) {
      return source;
    }
    known.push_back(source.name);
  }
  const std::string_view reader = target.processor ? "processor" : "query";
  throw Error(ErrorKind::Config, "The {} reads {}, which is not one of the pipeline's sources", reader,
              printable(relation.to_string()))
      .with_hint("{} A {} names a table by its key under sources.", suggest(relation.name, known), reader);
}

void find_uses(RunScope& scope, TargetPlan& plan) {
  for (const sql::RelationName& relation :
       plan.config.processor ? inputs_of(*plan.config.processor) : plan.query.relations()) {
    const config::Source& source =
        at_place(plan.config.sql_place, [&] { return std::cref(source_named(scope.pipeline, plan.config, relation)); });
    if (std::holds_alternative<config::FileSource>(source.kind)) {
      plan.files.push_back({.source = &source, .ledger = FileLedger(plan.target.table(), nullptr)});
      continue;
    }
    if (std::holds_alternative<config::KafkaSource>(source.kind)) {
      plan.topics.push_back({.source = &source, .feed = &scope.streams.feed(scope.pipeline, source)});
      continue;
    }
    TableReader* reader = &scope.reader(source);
    auto use = std::ranges::find(plan.tables, reader, &TableUse::reader);
    if (use == plan.tables.end()) {
      use = plan.tables.insert(use, {.reader = reader, .since = reader->offset_at(nullptr)});
    }
    (relation.qualifier.empty() ? use->reads_rows : use->reads_changes) = true;
  }
}

/// A copy of a table keeps its identifier.
std::vector<std::string> identifier_of(const TargetPlan& plan) {
  std::vector<std::string> names = plan.target.identifier_names();
  const bool is_new_copy = plan.config.is_copy() && !plan.tables.empty() && !plan.target.exists();
  return names.empty() && is_new_copy ? plan.tables.front().reader->identifier_names() : names;
}

void check_mode_suits_topics(const TargetPlan& plan) {
  for (const TopicUse& use : plan.topics) {
    if (plan.mode == WriteMode::Sync) {
      throw Error(ErrorKind::Config,
                  "A sync target equals its query over whole sources, and a topic gives only batches")
          .with_hint("Use write: upsert or append.");
    }
    if (plan.mode == WriteMode::Upsert && plan.query.aggregates({.name = use.source->name})) {
      throw Error(ErrorKind::Config,
                  "The query aggregates {}, whose batch holds only a part of each group, so an upsert would replace a "
                  "group's row with that part",
                  use.source->name)
          .with_hint(
              "Publish the records to a table, and aggregate that in a second pipeline, which recomputes just the "
              "groups that changed. To keep each identifier's newest record, use sequence_by.");
    }
  }
}

void choose_write_mode(TargetPlan& plan) {
  const bool reads_changes = plan.reads_changes();
  const std::vector<std::string> identifier = identifier_of(plan);
  const WriteMode for_batches = identifier.empty() ? WriteMode::Append : WriteMode::Upsert;
  plan.mode = plan.config.write.value_or(
      reads_changes || !plan.files.empty() || !plan.topics.empty() ? for_batches : WriteMode::Sync);
  check_write_mode(plan.target, plan.mode, identifier);
  check_mode_suits_topics(plan);
  if (plan.mode == WriteMode::Sync && reads_changes) {
    throw Error(ErrorKind::Config,
                "A sync target equals its query over whole sources, so the query cannot read changes.*")
        .with_hint("Read the source by its plain name, which is incremental too, or use write: upsert or append.");
  }
  if (const auto volatility = plan.query.volatility();
      volatility && plan.mode == WriteMode::Append && !plan.reads_batches()) {
    throw Error(ErrorKind::Config, "There is no telling which of the query's rows were appended already, since {}",
                *volatility)
        .with_hint("Read changes.<source>, so that each row passes through the query once, or use write: sync.");
  }
  for (TableUse& use : plan.tables) {
    use.is_followed = use.reads_changes || !plan.reads_batches();
    if (use.reads_changes && use.reader->config().mode == config::ReadMode::Full) {
      throw Error(ErrorKind::Config, "The query reads changes.{0}, but the source {0} has mode: full",
                  use.reader->name())
          .with_hint("Use mode: net_changes.");
    }
    if (use.reads_changes && plan.mode == WriteMode::Upsert && plan.query.aggregates(use.changes_relation())) {
      throw Error(ErrorKind::Config,
                  "The query aggregates changes.{}, which holds only a part of each group, so an upsert "
                  "would replace a group's row with that part",
                  use.reader->name())
          .with_hint("Aggregate {} itself: a sync target recomputes just the groups that changed.", use.reader->name());
    }
  }
}

std::vector<iceberg::Field> columns_passed_on(const TargetPlan& plan, const sql::OutputNames& names) {
  std::vector<iceberg::Field> columns;
  const auto add = [&](std::span<const iceberg::Field> fields) {
    std::ranges::copy_if(fields, std::back_inserter(columns),
                         [&](const auto& field) { return !names.computes(field.name); });
  };
  for (const TableUse& use : plan.tables) {
    add(use.reader->schema().fields);
  }
  for (const FileUse& use : plan.files) {
    add(data::from_arrow(*use.rows->schema(), plan.target.format_version()));
  }
  for (const TopicUse& use : plan.topics) {
    add(data::from_arrow(*use.rows->schema(), plan.target.format_version()));
  }
  return columns;
}

exec::SchemaPtr describe_query(RunScope& scope, const TargetPlan& plan) {
  if (plan.copies_topic()) {
    return plan.topics.front().rows->schema();
  }
  try {
    return scope.session.describe(plan.text);
  } catch (const Error& error) {
    if ((plan.files.empty() && plan.topics.empty()) || !error.message().contains("Binder Error")) {
      throw;
    }
    throw error.with_hint(
        "If the {} lack a column, or its values suggest the wrong type, declare it under the source's columns:.",
        plan.files.empty() ? "records so far" : "files");
  }
}

void note_source_columns(const RunScope& scope, TargetPlan& plan) {
  for (const sql::RelationName& relation :
       plan.copies_topic() ? std::vector<sql::RelationName>{} : plan.query.relations()) {
    plan.query.note_columns(scope.session.source(relation)->schema()->field_names());
  }
}

/// `are_assumed` when they are the table's own, and stand in for those of a processor.
void shape_target(TargetPlan& plan, const exec::SchemaPtr& columns, bool are_assumed) {
  plan.result_schema = columns;
  plan.result_columns.clear();
  const sql::OutputNames names(plan.query);
  for (const TableUse& use : plan.tables) {
    at_place(plan.config.sql_place, [&] { names.refuse_case_clashes(use.reader->schema()); });
  }
  // A star must not bring `_file` and its like along: they reach the target only when a select list names them.
  std::map<std::string, bool> is_wanted;
  if (!plan.files.empty() && !plan.config.processor) {
    is_wanted[kFileColumn] = names.selects(kFileColumn);
  }
  for (const char* name : formats::kRecordColumns) {
    if (!plan.topics.empty() && names.mentions(name)) {
      is_wanted[name] = names.selects(name);
    }
  }
  if (!plan.topics.empty()) {
    is_wanted[data::kChangeTypeColumn] = true;
  }
  arrow::FieldVector kept;
  for (int i = 0; i < plan.result_schema->num_fields(); ++i) {
    const auto& field = plan.result_schema->field(i);
    if (const auto found = is_wanted.find(field->name());
        found == is_wanted.end() || std::exchange(found->second, false)) {
      plan.result_columns.push_back(i);
      kept.push_back(field);
    }
  }
  const arrow::Schema result(kept);
  at_place(plan.config.place, [&] {
    if (!are_assumed && plan.mode == WriteMode::Upsert && plan.reads_changes() &&
        result.GetFieldIndex(data::kChangeTypeColumn) < 0) {
      throw Error(ErrorKind::Config,
                  "The query reads changes.* but does not pass {} on, so deleted rows would be written back",
                  data::kChangeTypeColumn)
          .with_hint("Add {} to the select list.", data::kChangeTypeColumn);
    }
    if (!are_assumed) {
      check_topic_query(plan, result);
    }
    if (!plan.topics.empty() && plan.mode == WriteMode::Upsert) {
      plan.target.expect_scattered_updates();
    }
    if (are_assumed) {
      plan.target.assume_shape(identifier_of(plan));
    } else {
      plan.target.shape_for(result, identifier_of(plan), plan.mode == WriteMode::Upsert,
                            columns_passed_on(plan, names));
    }
  });
}

std::string logic_of(const TargetPlan& plan) {
  std::vector<std::string> parts = {
      plan.config.processor ? logic_of_processor(*plan.config.processor) : plan.query.canonical_form(),
      std::string(to_string(plan.mode)), iceberg::serialize_schema(plan.target.schema()),
      std::to_string(plan.target.sequence().value_or(-1))};
  for (const int column : plan.target.identifier()) {
    parts.push_back(std::to_string(column));
  }
  for (const config::Audit& audit : plan.config.audits) {
    if (audit.on_fail == config::OnFail::Quarantine) {
      parts.push_back(audit::Auditor::fingerprint_of(audit));
    }
  }
  for (const FileUse& use : plan.files) {
    const auto& source = std::get<config::FileSource>(use.source->kind);
    parts.push_back(iceberg::serialize_schema({.fields = source.columns}) + source.text.fingerprint());
  }
  if (plan.config.patches) {
    parts.emplace_back("patch");
  }
  return fingerprint(join(parts, "\n")).hex() + note_of_stamps(plan);
}

/// A table is made only from rows, so until there are some the offsets have nowhere to go.
void plan_without_query(RunScope& scope, TargetPlan& plan) {
  if (scope.run.is_preview()) {
    choose_strategy(scope, plan);
  } else if (plan.target.exists()) {
    plan.target.take_shape(plan.target.table().metadata->schema(), {});
    plan.logic = plan.previous ? plan.previous->logic : "";
    choose_strategy(scope, plan);
  } else if (plan.quarantine.count() > 0) {
    scope.environment.context.events.warn("{} waits for a record that it can be created from. So far: {}",
                                          plan.target.name(), plan.quarantine.example());
  }
}

}  // namespace

TargetPlan::TargetPlan(RunScope& scope, const config::Target& config, Depth depth)
    : config(config),
      target(scope.environment, this->config, scope.run.is_preview()),
      query(parse_query(scope, config)),
      text(query.text()),
      quarantine(scope.environment.context) {
  find_uses(scope, *this);
  at_place(config.place, [&] {
    choose_write_mode(*this);
    target.write_as({.name = scope.run.pipeline,
                     .mode = mode,
                     .replaces_rules = scope.options.replaces_rules,
                     .orders_by_position = is_ordered_by_position(*this)},
                    this->config);
  });
  find_starting_point(scope, *this);
  join_topics(scope, *this);
  if (depth == Depth::Whole) {
    complete(scope);
  }
}

void TargetPlan::complete(RunScope& scope) {
  plan_query(scope);
  waiting = WaitingRows::plan_for(scope, *this);
}

void TargetPlan::plan_query(RunScope& scope) {
  scope.environment.engine->work_for({.home = [this] { return target.home(); }});
  const std::vector<std::string> untyped_in_topics = open_topic_sources(scope, *this, identifier_of(*this));
  auto untyped = open_file_sources(scope, *this, identifier_of(*this));
  if (!untyped) {
    return;
  }
  if (only_moves_offsets() || (!topics.empty() && scope.run.is_preview())) {
    plan_without_query(scope, *this);
    return;
  }
  untyped->insert(untyped->end(), untyped_in_topics.begin(), untyped_in_topics.end());
  if (!config.processor) {
    bind_sources(scope, query);
    const exec::SchemaPtr columns = at_query(config, [&] { return describe_query(scope, *this); });
    examine_result(scope, *this, *columns);
    shape_target(*this, columns, false);
    warn_of_untyped(scope.environment.context, target, *untyped);
    note_source_columns(scope, *this);
    at_place(config.sql_place, [&] {
      time = find_time_dependence(*this);
      removals = plan_removals(scope, *this);
    });
  } else if (target.exists()) {
    shape_target(*this, data::to_arrow(target.stored_fields()), true);
  }
  logic = logic_of(*this);
  choose_strategy(scope, *this);
}

void TargetPlan::take_columns(const exec::SchemaPtr& columns) {
  const auto has_same_schema = [](const TableUse& use) { return use.since.schema_id == use.reader->schema().id; };
  if (mode == WriteMode::Sync && previous && previous->logic == logic && files.empty() &&
      std::ranges::all_of(tables, has_same_schema)) {
    // Only the data can have left a column out, as with rows that are made from dicts, so it is NULL and not lost.
    target.expect_lacking(LackedColumns(1));
  }
  shape_target(*this, columns, false);
  logic = logic_of(*this);
}

std::unique_ptr<TargetAudits> TargetPlan::audits(RunScope& scope) const {
  if (config.audits.empty()) {
    return nullptr;
  }
  refuse_references_to_targets(scope.environment.catalogs, scope.pipeline, config);
  std::vector<AuditInput> inputs = scope.tables_for_audits();
  for (const FileUse& use : files) {
    inputs.push_back({.name = {.name = use.source->name},
                      .rows = use.rows ? exec::lazy_rows(use.rows->schema(), 0, [&use] { return use.rows; })
                                       : exec::rows_of(data::to_arrow(use.ledger.columns()), {})});
  }
  for (const TopicUse& use : topics) {
    if (use.rows) {
      inputs.push_back({.name = {.name = use.source->name}, .rows = use.rows});
    }
  }
  return std::make_unique<TargetAudits>(scope.environment, scope.session, target, std::move(inputs));
}

bool TargetPlan::reads_changes() const { return std::ranges::any_of(tables, &TableUse::reads_changes); }

bool TargetPlan::reads_batches() const {
  return mode != WriteMode::Sync && (!files.empty() || !topics.empty() || reads_changes());
}

bool TargetPlan::only_moves_offsets() const {
  return !topics.empty() && std::ranges::none_of(topics, &TopicUse::has_rows) &&
         std::ranges::none_of(files, &FileUse::has_changes) && std::ranges::none_of(tables, &TableUse::has_moved);
}

std::int64_t TargetPlan::source_rows() const {
  std::int64_t rows = 0;
  for (const TableUse& use : tables) {
    rows += use.reader->whole()->estimated_rows();
  }
  for (const FileUse& use : files) {
    rows += use.rows->estimated_rows();
  }
  for (const TopicUse& use : topics) {
    rows += use.rows->estimated_rows();
  }
  return rows;
}

void TargetPlan::bind_sources(RunScope& scope, const sql::Query& query) const {
  for (const TableUse& use : tables) {
    if (use.reads_rows) {
      scope.session.bind(use.relation(), use.reader->whole(query.filter_on(use.relation(), use.reader->schema())));
    }
    if (use.reads_changes) {
      scope.session.bind(use.changes_relation(),
                         exec::lazy_rows(data::with_change_type(data::to_arrow(use.reader->schema().fields)), 0,
                                         [&use] { return use.reader->changes(use.since).all(); }));
    }
  }
  for (const FileUse& use : files) {
    scope.session.bind({.name = use.source->name}, use.rows);
  }
  for (const TopicUse& use : topics) {
    if (!copies_topic()) {
      scope.session.bind({.name = use.source->name}, use.rows);
    }
  }
}

}  // namespace floeline::pipeline
