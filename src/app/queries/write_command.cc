#include "app/queries/write_command.h"

#include <algorithm>

#include "base/text.h"
#include "config/columns.h"
#include "data/changes/row_diff.h"
#include "data/columns/conformed_rows.h"
#include "exec/reshape.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/modes/write_mode.h"
#include "pipeline/observer.h"
#include "pipeline/plan/places.h"
#include "pipeline/publish/publication.h"
#include "pipeline/retry.h"
#include "sources/source.h"

namespace floeline::app {
namespace {

using pipeline::Intent;

class WriteAttempt {
 public:
  WriteAttempt(const pipeline::Environment& environment, sql::Session& session, const WriteCommand& command,
               const pipeline::RunIdentity& run)
      : environment_(pipeline::for_one_run(environment)),
        engine_(*environment_.engine),
        session_(session),
        command_(command),
        run_(run),
        target_(environment_, command.target),
        binder_(environment_, session, command.scope) {
    session.set_time(run.time_ms);
    target_.write_as({.name = pipeline::kLoadPipeline,
                      .mode = pipeline::write_mode_named(command.overwrites ? "sync" : "append").traits});
    if (target_.exists()) {
      binder_.fix(command.target.table, target_.table());
    } else if (!command.key.empty() || command.remove) {
      std::ignore = environment.catalogs.of(command.target.table).load(command.target.table.name);
    }
  }

  WriteAttempt(const WriteAttempt&) = delete;
  WriteAttempt& operator=(const WriteAttempt&) = delete;
  ~WriteAttempt() { session_.release_sources(); }

  pipeline::Attempted execute() {
    engine_.work_for({.home = [this] { return target_.home(); }});
    Intent intent = !command_.key.empty() ? by_key() : command_.remove ? by_removal() : by_query();
    const commit::PipelineState* loads = target_.state().find(pipeline::kLoadPipeline);
    if (loads != nullptr && !command_.overwrites) {
      intent.state = {.offsets = loads->offsets, .is_doubtful = loads->is_doubtful};
    }
    intent.moves_state = loads != nullptr && loads->offsets != intent.state.offsets;
    // The query may have read the table.
    intent.needs_same_rows = true;
    pipeline::Publication publication(environment_, run_, target_, std::move(intent), audits_.get(), nullptr, 0);
    std::vector<commit::Participant> participants;
    publication.add_participants(participants);
    if (!commit::publish(environment_.context, {.pipeline = run_.pipeline, .id = run_.id}, participants)) {
      return std::nullopt;
    }
    return std::vector{publication.result(participants)};
  }

 private:
  [[nodiscard]] const config::Target& config() const { return command_.target; }

  exec::RowSourcePtr rows_of(const std::string& select) {
    return engine_.query(session_, binder_.bind(select), std::nullopt);
  }

  exec::RowSourcePtr kept(const exec::RowSourcePtr& rows) { return engine_.keep("Querying", rows); }

  /// Settles the table's columns and its audits for the rows of `select`.
  void shape_for(const exec::SchemaPtr& columns) {
    std::vector<pipeline::AuditInput> inputs;
    for (config::Audit& audit : target_.config().audits) {
      if (auto* rule = std::get_if<config::SqlAudit>(&audit.rule)) {
        rule->sql = binder_.resolve(rule->sql, audit.place, &config().table);
        for (const sql::RelationName& relation : sql::Query(session_, rule->sql).relations()) {
          if (relation.name.contains('.')) {
            const iceberg::Table& table = binder_.table(relation.name);
            inputs.push_back(
                {.name = relation,
                 .rows = engine_.scan(table, table.metadata->head(), table.metadata->schema(), {}, std::nullopt),
                 .address = relation.name});
          }
        }
      }
    }
    target_.shape_for(*columns, command_.overwrites ? target_.identifier_names() : config().identifier, false);
    if (!config().audits.empty()) {
      audits_ = std::make_unique<pipeline::TargetAudits>(environment_, session_, target_, std::move(inputs));
    }
  }

  exec::SchemaPtr describe_query() {
    try {
      return session_.describe(binder_.bind(*config().sql, config().sql_place));
    } catch (const Error& error) {
      const bool has_place = error.message().starts_with(config().sql_place.substr(0, config().sql_place.rfind(':')));
      throw error.kind() == ErrorKind::Config && !has_place ? pipeline::at_line_of_query(config(), error) : error;
    }
  }

  Intent intent_with(data::MergeRules rules, std::int64_t expected_rows) {
    return {.changes = pipeline::new_changes(environment_, target_, std::move(rules), expected_rows)};
  }

  Intent by_query() {
    shape_for(describe_query());
    const exec::RowSourcePtr rows = kept(target_.fit(rows_of(*config().sql)));
    const data::MergeRules replacing{.identifier = target_.identifier(),
                                     .compared = config::all_columns(target_.schema()),
                                     .sequence = target_.sequence(),
                                     .ties_by_content = true};
    Intent intent = intent_with(command_.overwrites ? replacing : data::MergeRules{}, rows->estimated_rows());
    intent.ownership.whole_table = command_.overwrites;
    intent.changes->add(rows);
    return intent;
  }

  Intent by_removal() {
    const exec::RowSourcePtr removed = kept(rows_of(*command_.remove));
    binder_.add_rows("removed", removed);
    shape_for(describe_query());
    return by_difference(kept(target_.fit(removed)), kept(target_.fit(rows_of(*config().sql))));
  }

  Intent by_difference(const exec::RowSourcePtr& removed, const exec::RowSourcePtr& added) {
    const data::RowDiff diff = engine_.diff(removed, added);
    const std::vector<int> all = config::all_columns(target_.schema());
    Intent intent = intent_with(
        diff.counts.deleted > 0 ? data::MergeRules{.compared = all, .is_difference = true} : data::MergeRules{},
        diff.counts.total());
    intent.changes->add(diff.all());
    intent.ownership.matched_within = pipeline::covering(engine_, target_, removed, all);
    return intent;
  }

  Intent by_key() {
    std::ignore = describe_query();
    const exec::RowSourcePtr incoming = kept(rows_of(*config().sql));
    binder_.add_rows("incoming", incoming);
    const iceberg::Schema& stored_schema = target_.table().metadata->schema();
    const std::vector<int> key = config::identifier_columns(stored_schema, command_.key, target_.name());
    const exec::RowSourcePtr keys = keys_of_incoming(stored_schema, key);
    target_.take_shape(stored_schema, {});
    // The scan may give other rows too.
    binder_.add_rows("matched", engine_.scan(target_.table(), target_.head(), stored_schema,
                                             pipeline::covering(engine_, target_, keys, key),
                                             engine::KeyMatch{.keys = keys, .columns = key}));
    binder_.add_rows("keys", keys);
    const auto stored = [&] { return kept(rows_of("FROM matched NATURAL SEMI JOIN keys")); };
    exec::RowSourcePtr rows = incoming;
    if (command_.merge) {
      binder_.add_rows("stored", stored());
      rows = kept(rows_of(*command_.merge));
    }
    shape_for(rows->schema());
    Intent intent = intent_with({.compared = config::all_columns(target_.schema())}, rows->estimated_rows());
    const bool compares_by_bytes = std::ranges::all_of(key, [&](int column) {
      const iceberg::Type& type = stored_schema.fields[column].type;
      return !type.is_floating() && !type.is_nested() && target_.schema().fields[column].type == type;
    });
    std::optional<data::Region> region =
        compares_by_bytes ? pipeline::region_of(engine_, target_, keys, key, intent.changes->rules()) : std::nullopt;
    if (!region) {
      const exec::RowSourcePtr removed = kept(target_.fit(stored()));
      return by_difference(removed, kept(target_.fit(rows)));
    }
    intent.ownership.regions.push_back(std::move(*region));
    intent.changes->add(target_.fit(rows));
    return intent;
  }

  /// In the table's types, each once.
  exec::RowSourcePtr keys_of_incoming(const iceberg::Schema& schema, std::span<const int> key) {
    std::vector<iceberg::Field> fields;
    std::vector<std::string> names;
    for (const int column : key) {
      fields.push_back(schema.fields[column]);
      names.push_back(sql::quote_identifier(fields.back().name));
    }
    const std::string select = fmt::format("SELECT DISTINCT {} FROM incoming WHERE {} IS NOT NULL", join(names),
                                           join(names, " IS NOT NULL AND "));
    return kept(data::conformed_rows(rows_of(select), fields, "Writing to " + target_.name()));
  }

  const pipeline::Environment environment_;
  engine::Engine& engine_;
  sql::Session& session_;
  const WriteCommand& command_;
  const pipeline::RunIdentity& run_;
  pipeline::TargetTable target_;
  QueryBinder binder_;
  std::unique_ptr<pipeline::TargetAudits> audits_;
};

}  // namespace

pipeline::RunResult write(const pipeline::Environment& environment, const WriteCommand& command) {
  if (int{command.overwrites} + int{!command.key.empty()} + int{command.remove.has_value()} > 1 ||
      (command.merge && command.key.empty())) {
    throw Error(ErrorKind::Usage, "A write takes one of overwrite, key and remove, and merge only with key");
  }
  if (command.target.quarantines()) {
    throw Error(ErrorKind::Usage, "Only a pipeline's audits can quarantine").with_hint("Use on_fail: fail or warn.");
  }
  sql::Session own(environment.context);
  const config::Pipeline shown{.name = "write", .targets = {command.target}};
  return pipeline::watched(environment, shown, [&] {
    pipeline::RunResult result =
        pipeline::run_to_the_end(environment, pipeline::kLoadPipeline, [&](const pipeline::RunIdentity& run) {
          return WriteAttempt(environment, environment.session != nullptr ? *environment.session : own, command, run)
              .execute();
        });
    if (result.error && result.error->cause() == ErrorCause::QueryFailedOnValue && !command.target.sql_place.empty()) {
      result.error = pipeline::at_line_of_query(command.target, *result.error);
    }
    result.pipeline = shown.name;
    result.is_load = true;
    return result;
  });
}

}  // namespace floeline::app
