#include "lifecycle/schema_commit.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "base/error.h"
#include "base/text.h"
#include "data/columns/row_text.h"
#include "data/scan/table_scan.h"
#include "exec/reshape.h"
#include "iceberg/types/schema_difference.h"
#include "maintenance/file_rewrite.h"
#include "maintenance/metadata_commit.h"
#include "sql/session.h"

namespace floeline::lifecycle {
namespace {

std::vector<iceberg::Update> updates_for(const iceberg::TableMetadata& metadata, const ColumnChanges& changes) {
  std::vector<iceberg::Update> updates;
  if (!std::ranges::contains(metadata.schemas, changes.schema.id, &iceberg::Schema::id)) {
    updates.emplace_back(iceberg::AddSchema{changes.schema});
  }
  updates.emplace_back(iceberg::SetCurrentSchema{changes.schema.id});
  updates.append_range(iceberg::layout_updates_for(metadata, changes.schema));
  updates.append_range(maintenance::property_updates(metadata.properties, changes.properties));
  return updates;
}

/// The new schema, with the fields from which its columns take their values.
iceberg::Schema stored_schema(const ColumnChanges& changes) {
  iceberg::Schema schema = changes.schema;
  for (iceberg::Field& field : schema.fields) {
    if (const auto old = changes.replaced.find(field.id); old != changes.replaced.end()) {
      field = old->second;
    }
    field.required = false;
  }
  return schema;
}

void check_identifier(const Context& context, const iceberg::Table& table, const ColumnChanges& changes) {
  const iceberg::Schema stored = stored_schema(changes);
  iceberg::Schema read;
  std::vector<iceberg::Field> key;
  for (std::size_t i = 0; i < stored.fields.size(); ++i) {
    if (const iceberg::Field& field = changes.schema.fields[i];
        std::ranges::contains(changes.schema.identifier_ids, field.id)) {
      read.fields.push_back(stored.fields[i]);
      key.push_back({.name = field.name, .type = field.type});
    }
  }
  const auto is_replaced = [&](iceberg::FieldId id) { return changes.replaced.contains(id); };
  if (key.empty() || !(changes.changes_identifier || std::ranges::any_of(changes.schema.identifier_ids, is_replaced))) {
    return;
  }
  sql::Session session(context);
  session.bind({.name = "keys"}, maintenance::retyped_columns(
                                     data::scan_table(context, table, table.metadata->head(), read), key, table.name));
  std::vector<std::string> names;
  std::ranges::transform(key, std::back_inserter(names),
                         [](const auto& field) { return sql::quote_identifier(field.name); });
  if (const exec::Batch failing = session.query(
          fmt::format("SELECT {0}, count(*) AS rows FROM keys GROUP BY {0} HAVING count(*) > 1 OR {1} IS NULL LIMIT 5",
                      join(names), join(names, " IS NULL OR ")))()) {
    throw Error(ErrorKind::Input, "That identifier is NULL or repeats in rows of {}, such as:\n{}", table.name,
                data::format_table(*failing, "  "))
        .with_hint("Nothing was changed. Name columns that tell all its rows apart.");
  }
}

/// The pipelines' states stay as they are, since their rows do.
commit::TableState state_with(const iceberg::TableMetadata& metadata, const ColumnChanges& changes) {
  commit::TableState state = commit::read_state(metadata, metadata.head());
  const auto is_replaced = [&](iceberg::FieldId id) { return changes.schema.find(id) == nullptr; };
  if (changes.changes_identifier || std::ranges::any_of(state.unique_by, is_replaced)) {
    state.unique_by = changes.schema.identifier_ids;
    std::ranges::sort(state.unique_by);
  }
  return state;
}

void commit_with_rows(const Context& context, maintenance::Subject& subject, const ColumnChanges& changes) {
  const iceberg::Table start = subject.table;
  const auto propose = [&](const iceberg::Table& table) {
    const iceberg::TableMetadata& metadata = *table.metadata;
    commit::Proposal proposal{.state = state_with(metadata, changes)};
    check_identifier(context, table, changes);
    if (changes.replaced.empty()) {
      proposal.rewrite.emplace();
      return proposal;
    }
    const std::vector<iceberg::LiveFile> files = iceberg::plan_scan(context, table, metadata.head(), metadata.schema());
    iceberg::Table altered = table;
    altered.metadata = std::make_shared<iceberg::TableMetadata>(with_columns(metadata, changes));
    proposal.files = maintenance::rewrite_files(context, altered, files, {.stored = stored_schema(changes)});
    std::set<std::string> deletes;
    for (const iceberg::LiveFile& live : files) {
      for (const auto& file : live.deletes) {
        if (deletes.insert(file->identity()).second) {
          proposal.files.removed.push_back(*file);
        }
      }
    }
    return proposal;
  };
  const auto properties = [&](const iceberg::Table& /*table*/, const iceberg::Snapshot& /*snapshot*/) {
    return maintenance::property_updates(start.metadata->properties, changes.properties);
  };
  maintenance::commit_snapshot(context, subject,
                               {.schema = changes.schema, .propose = propose, .accompany = properties});
}

}  // namespace

iceberg::TableMetadata with_columns(const iceberg::TableMetadata& metadata, const ColumnChanges& changes) {
  return changes.phrases.empty()
             ? metadata
             : iceberg::apply(metadata, {}, updates_for(metadata, changes), metadata.last_updated_ms).value();
}

void check_rows(const Context& context, const iceberg::Table& table, const ColumnChanges& changes) {
  for (const auto& [id, old] : changes.replaced) {
    const exec::RowSourcePtr values = data::scan_table(context, table, table.metadata->head(), {.fields = {old}});
    exec::for_each_batch(*maintenance::retyped_columns(values, {*changes.schema.find(id)}, table.name),
                         [](const exec::Batch& /*batch*/) {});
  }
  check_identifier(context, table, changes);
}

void commit_columns(const Context& context, maintenance::Subject& subject, const ColumnEdits& edits,
                    const iceberg::Properties& properties) {
  const auto changes_to = [&](const iceberg::TableMetadata& metadata) {
    ColumnChanges changes = change_columns(metadata, edits);
    changes.properties.insert_range(properties);
    return changes;
  };
  if (const ColumnChanges changes = changes_to(*subject.table.metadata);
      (changes.changes_identifier || !changes.replaced.empty()) && subject.table.metadata->head() != nullptr) {
    return commit_with_rows(context, subject, changes);
  }
  maintenance::commit_metadata(context, subject, [&](const iceberg::TableMetadata& metadata) {
    const ColumnChanges changes = changes_to(metadata);
    if (changes.phrases.empty()) {
      return catalog::TableCommit{};
    }
    catalog::TableCommit commit{.requirements = {iceberg::AssertCurrentSchema{metadata.current_schema_id},
                                                 iceberg::AssertLastColumnId{metadata.last_column_id}},
                                .updates = updates_for(metadata, changes)};
    if (changes.changes_identifier || !changes.replaced.empty()) {
      if (metadata.head() != nullptr) {
        throw Error(ErrorKind::Transient, "{} got its first rows meanwhile", subject.table.name)
            .with_hint("Run it again.");
      }
      commit.requirements.emplace_back(iceberg::AssertRef{.name = iceberg::kMainBranch});
    }
    return commit;
  });
}

}  // namespace floeline::lifecycle
