#include "lifecycle/erasure/remembering.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "engine/bad_rows.h"
#include "exec/reshape.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/audits/json_rows.h"
#include "pipeline/plan/time_dependence.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/table/history_columns.h"
#include "sources/erased_rows.h"

namespace floeline::lifecycle {
namespace {

using iceberg::Field;
using sources::ErasedGroup;
using Place = ErasedGroup::Place;

class Rememberer {
 public:
  Rememberer(const Context& context, sql::Session& session, const iceberg::TableMetadata& metadata)
      : context_(context),
        session_(session),
        metadata_(metadata),
        state_(commit::read_state(metadata, metadata.head())) {
    const std::optional<pipeline::WriteRules> rules = pipeline::read_write_rules(metadata, state_);
    sequence_ = rules ? rules->sequence_by : std::nullopt;
  }

  /// Adds the keys that are erased, each with the greatest sequence value that it has in any of the `rows`.
  void add_keys(Place place, const iceberg::Schema& schema, const Match& keys,
                std::span<const exec::RowSourcePtr> rows) {
    ErasedGroup group{.place = place, .salt = metadata_.uuid, .columns = fields_of(place, schema, keys.columns)};
    if (sequence_ && schema.find_ignoring_case(*sequence_) != nullptr &&
        !std::ranges::contains(keys.columns, *sequence_)) {
      group.sequence = fields_of(place, schema, {&*sequence_, 1}).front();
    }
    for (const exec::RowSourcePtr& some : rows) {
      add(group, *among(some, keys, "SEMI"));
    }
    groups.push_back(std::move(group));
  }

  /// Adds the rows as they are, less the columns that differ each time that a row comes.
  void add_rows(Place place, const iceberg::Schema& schema, const exec::RowSource& rows,
                std::span<const std::string> fallback = {}) {
    std::vector<std::string> names;
    for (const Field& field : schema.fields) {
      const auto is_stamp = [&](const auto& entry) {
        return place == Place::Target && pipeline::has_stamp(entry.second.logic, field.id);
      };
      if (!field.name.starts_with('_') && !field.name.contains("_floeline_") &&
          std::ranges::none_of(state_.pipelines, is_stamp) &&
          !sources::is_made_by({.keeps_versions = metadata_.properties.contains(pipeline::kHistoryProperty)},
                               field.name)) {
        names.push_back(field.name);
      }
    }
    ErasedGroup whole{.place = place,
                      .salt = metadata_.uuid,
                      .columns = fields_of(place, schema, names.empty() ? schema.names() : names)};
    add(whole, rows);
    if (!fallback.empty()) {
      add(groups.emplace_back(ErasedGroup{.place = place,
                                          .salt = metadata_.uuid,
                                          .columns = fields_of(place, schema, fallback),
                                          .in_place_of = whole.columns}),
          rows);
    }
    groups.push_back(std::move(whole));
  }

  /// A "SEMI" or "ANTI" join of the rows with the keys.
  exec::RowSourcePtr among(const exec::RowSourcePtr& rows, const Match& keys, std::string_view kind) {
    session_.bind({.name = "floeline_rows"}, rows);
    session_.bind({.name = "floeline_keys"}, keys.values);
    std::vector<std::string> tests;
    for (int i = 0; const std::string& column : keys.columns) {
      tests.push_back(fmt::format("floeline_rows.{} = floeline_keys.{}", sql::quote_identifier(column),
                                  sql::quote_identifier(keys.values->schema()->field(i++)->name())));
    }
    return keep_result(context_, session_,
                       fmt::format("FROM floeline_rows {} JOIN floeline_keys ON {}", kind, join(tests, " AND ")));
  }

  std::vector<ErasedGroup> groups;

 private:
  static std::vector<Field> fields_of(Place place, const iceberg::Schema& schema, std::span<const std::string> names) {
    std::vector<Field> fields;
    for (const std::string& name : names) {
      const Field& field = *schema.find_ignoring_case(name);
      fields.push_back({.id = place == Place::Target ? field.id : 0, .name = field.name, .type = field.type});
    }
    return fields;
  }

  static void add(ErasedGroup& group, const exec::RowSource& rows) {
    std::vector<Field> fields = group.columns;
    if (group.sequence) {
      fields.push_back(*group.sequence);
    }
    group.add(*data::conformed_rows({exec::RowSourcePtr(), &rows}, fields, "The erased rows"));
  }

  const Context& context_;
  sql::Session& session_;
  const iceberg::TableMetadata& metadata_;
  commit::TableState state_;
  std::optional<std::string> sequence_;
};

const Match* erased_keys(std::span<const Match> matches) {
  const auto found =
      std::ranges::find_if(matches, [](const Match& match) { return match.is_key && match.takes_live_rows; });
  return found == matches.end() ? nullptr : &*found;
}

/// The rows that audits withheld, in the target's columns. They are among `records`, which are the quarantine table's.
exec::RowSourcePtr withheld_rows(const iceberg::Schema& schema, const exec::RowSource& records) {
  std::vector<exec::Batch> rows;
  exec::for_each_batch(records, [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto text = [&](const char* column) {
        return static_cast<const arrow::BinaryArray&>(*batch->GetColumnByName(column)).GetString(row);
      };
      try {
        if (text("source") == engine::BadRows::kAuditSource) {
          rows.push_back(pipeline::rows_from_json(std::array{text("raw")}, schema.fields));
        }
      } catch (const Error& error) {
        // One from before a change of type would not fit the table if it came again.
        if (error.kind() != ErrorKind::Corrupt) {
          throw;
        }
      }
    }
  });
  return exec::rows_of(data::to_arrow(schema.fields), std::move(rows));
}

void store(const pipeline::Environment& environment, const config::TableRef& name,
           std::span<const ErasedGroup> groups) {
  const Context& context = environment.context;
  const exec::RowSourcePtr rows = sources::erased_rows_of(groups);
  config::Target config = pipeline::side_target({.table = name}, sources::kErasedSuffix);
  config.properties[sources::kErasedProperty] = sources::kErasedVersion;
  for (int attempt = 0;; ++attempt) {
    const pipeline::RunIdentity run{
        .pipeline = "erase", .id = commit::new_run_id(context.random), .time_ms = context.clock.now_ms()};
    pipeline::SideTable side(environment, config);
    if (side.table.exists() && !side.table.table().metadata->properties.contains(sources::kErasedProperty)) {
      throw Error(ErrorKind::Config, "Floeline keeps its own rows in {}, but that is another table", side.table.name())
          .with_hint("Rename that table.");
    }
    side.table.shape_for(*rows->schema(), {}, false);
    side.merge(environment, run, rows, {.compared = exec::leading_columns(sources::erased_columns().size())}, {});
    std::vector<commit::Participant> participants;
    side.publication->add_participants(participants);
    if (commit::publish(context, {.pipeline = run.pipeline, .id = run.id}, participants)) {
      return;
    }
    commit::back_off(context, attempt, side.table.name() + " keeps changing");
  }
}

void remember(const pipeline::Environment& environment, const config::TableRef& name, maintenance::Subject& target,
              std::vector<ErasedGroup> groups) {
  std::erase_if(groups, [](const ErasedGroup& group) { return group.up_to.empty(); });
  if (groups.empty()) {
    return;
  }
  store(environment, name, groups);
  maintenance::edit_properties(environment.context, target, [](iceberg::TableMetadata& metadata) {
    metadata.properties[sources::kErasedProperty] = sources::kErasedVersion;
  });
}

}  // namespace

void remember_erased(const pipeline::Environment& environment, sql::Session& session, const config::TableRef& name,
                     TargetErasure& target, const exec::RowSourcePtr& passing,
                     std::span<const std::string> predicate_columns) {
  const iceberg::Table table = target.table().subject().table;
  const iceberg::Schema& schema = table.metadata->schema();
  Rememberer rememberer(environment.context, session, *table.metadata);
  const Match* keys = erased_keys(target.matches());
  std::vector keyed = {target.table().search().found_rows()};
  for (const auto& [kind, side] : target.searched_sides()) {
    const exec::RowSourcePtr rows = side.search().found_rows();
    const iceberg::Schema own{.fields = data::from_arrow(*rows->schema(), 3)};
    if (kind == Side::Kind::Quarantine) {
      rememberer.add_rows(Place::Quarantine, {.fields = {*own.find("raw")}}, *rows);
      const exec::RowSourcePtr withheld = keyed.emplace_back(withheld_rows(schema, *rows));
      rememberer.add_rows(Place::Target, schema,
                          keys != nullptr ? *rememberer.among(withheld, *keys, "ANTI") : *withheld);
    } else if (const Match* kept_keys = erased_keys(side.search().criteria().matches); kind == Side::Kind::KeptRows) {
      if (kept_keys != nullptr) {
        rememberer.add_keys(Place::KeptRows, own, *kept_keys, {&rows, 1});
      }
      rememberer.add_rows(Place::KeptRows, own,
                          kept_keys != nullptr ? *rememberer.among(rows, *kept_keys, "ANTI") : *rows);
    } else if ((kind == Side::Kind::Tombstones || kind == Side::Kind::Events) && kept_keys != nullptr &&
               keys != nullptr && kept_keys->columns == keys->columns) {
      keyed.push_back(rows);
    }
  }
  if (keys != nullptr) {
    rememberer.add_keys(Place::Target, schema, *keys, keyed);
  }
  rememberer.add_rows(Place::Target, schema, keys != nullptr ? *rememberer.among(passing, *keys, "ANTI") : *passing,
                      predicate_columns);
  remember(environment, name, target.table().subject(), std::move(rememberer.groups));
}

void remember_kept_rows(const pipeline::Environment& environment, sql::Session& session, const config::TableRef& name,
                        const exec::RowSourcePtr& rows) {
  maintenance::Subject subject = subject_of(environment, name);
  const iceberg::Table table = subject.table;
  Rememberer rememberer(environment.context, session, *table.metadata);
  rememberer.add_rows(Place::KeptRows, {.fields = data::from_arrow(*rows->schema(), 3)}, *rows);
  remember(environment, name, subject, std::move(rememberer.groups));
}

}  // namespace floeline::lifecycle
