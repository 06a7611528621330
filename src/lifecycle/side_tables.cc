#include "lifecycle/side_tables.h"

#include <algorithm>
#include <ranges>

#include "config/catalogs/catalogs.h"
#include "data/versions/versions.h"
#include "deltas/storage/state_table.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/publish/side_table.h"
#include "sources/erased_rows.h"
#include "sources/files/file_ledger.h"
#include "sources/kept/kept_rows.h"

namespace floeline::lifecycle {
namespace {

struct SideForm {
  Side::Kind kind;
  std::string suffix;
  /// A column or a property by which it is known for Floeline's.
  const char* sign;
};

}  // namespace

maintenance::Subject subject_of(const pipeline::Environment& environment, const config::TableRef& name) {
  catalog::Catalog& catalog = environment.catalogs.of(name);
  return {.catalog = &catalog, .name = name.name, .table = catalog.load(name.name)};
}

std::vector<Side> side_tables_of(catalog::Catalog& catalog, const catalog::TableName& name) {
  using enum Side::Kind;
  std::vector<SideForm> forms = {{Quarantine, pipeline::kQuarantineSuffix, "quarantined_at"},
                                 {Waiting, pipeline::kWaitingSuffix, "list"},
                                 {State, deltas::kStateSuffix, deltas::kStateVersionProperty},
                                 {Files, sources::kLedgerSuffix, sources::kJournalProperty},
                                 {Erased, sources::kErasedSuffix, sources::kErasedProperty},
                                 {Sequences, pipeline::kSequencesSuffix, "_sequences"},
                                 {Tombstones, pipeline::kTombstonesSuffix, "_deleted_at"},
                                 {Events, pipeline::kEventsSuffix, data::kIsDeleteColumn}};
  for (const catalog::TableName& other : catalog.list_near(name)) {
    if (other.name_space == name.name_space && other.table.starts_with(name.table + sources::kKeptRowsInfix)) {
      forms.push_back({KeptRows, other.table.substr(name.table.size()), sources::kJournalProperty});
    }
  }
  std::ranges::stable_sort(forms, {}, &SideForm::kind);
  std::vector<Side> sides;
  for (const SideForm& form : forms) {
    const catalog::TableName own{.name_space = name.name_space, .table = name.table + form.suffix};
    std::optional<iceberg::Table> table = catalog.find(own);
    if (table &&
        (table->metadata->schema().find(form.sign) != nullptr || table->metadata->properties.contains(form.sign))) {
      sides.push_back({.kind = form.kind, .suffix = form.suffix, .subject = {&catalog, own, std::move(*table)}});
    }
  }
  return sides;
}

std::vector<std::string> writers_of(const iceberg::TableMetadata& metadata) {
  std::vector names(std::from_range, std::views::keys(commit::read_state(metadata, metadata.head()).pipelines));
  std::erase(names, pipeline::kLoadPipeline);
  return names;
}

void mark_unfinished(const Context& context, maintenance::Subject& subject, const std::string& command) {
  maintenance::edit_properties(context, subject, [&](iceberg::TableMetadata& metadata) {
    metadata.properties[pipeline::kUnfinishedProperty] = command;
    if (command.empty()) {
      metadata.properties.erase(pipeline::kUnfinishedProperty);
    }
  });
}

}  // namespace floeline::lifecycle
