#include "env/borrowing.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "catalog/adapted_catalog.h"
#include "catalog/env_catalog.h"
#include "commit/state.h"
#include "commit/state_recovery.h"
#include "iceberg/metadata/json_object.h"
#include "lifecycle/side_tables.h"
#include "maintenance/auto_mode.h"
#include "pipeline/table/target_table.h"
#include "sources/source.h"

namespace floeline::env {
namespace {

using iceberg::TableMetadata;

/// What catalog::kBorrowedProperty says.
struct Loan {
  static constexpr int kVersion = 1;

  static std::optional<Loan> of(const TableMetadata& metadata) {
    if (!metadata.properties.contains(catalog::kBorrowedProperty)) {
      return std::nullopt;
    }
    iceberg::JsonObject json(parse_json(metadata.property(catalog::kBorrowedProperty, "")), catalog::kBorrowedProperty);
    if (json.integer("version") != kVersion) {
      throw Error(ErrorKind::Unsupported, "The table property {} is of a later version", catalog::kBorrowedProperty)
          .with_hint("Use the release that wrote it, or a later one.");
    }
    return Loan{.table_uuid = json.text("table-uuid"),
                .snapshot_ids = json.texts("snapshot-ids"),
                .sides = json.texts("sides")};
  }

  [[nodiscard]] std::string serialize() const {
    return dump_json(
        {{"version", kVersion}, {"table-uuid", table_uuid}, {"snapshot-ids", snapshot_ids}, {"sides", sides}});
  }

  std::string table_uuid;
  std::vector<std::string> snapshot_ids;
  /// The suffixes of the tables beside it that were borrowed with it.
  std::vector<std::string> sides;
};

/// Main, and the snapshots that production's readers stand at, since the environment's copies of those go on from
/// there.
std::vector<iceberg::Snapshot> snapshots_to_borrow(const TableMetadata& metadata) {
  std::map<std::int64_t, iceberg::Snapshot> by_sequence = {{metadata.head()->sequence_number, *metadata.head()}};
  for (const auto& [name, ref] : metadata.refs) {
    if (const iceberg::Snapshot* pinned = metadata.snapshot(ref.snapshot_id);
        name.starts_with(catalog::kPinPrefix) && pinned != nullptr && pinned->sequence_number > 0 &&
        pinned->sequence_number < metadata.head()->sequence_number) {
      by_sequence.emplace(pinned->sequence_number, *pinned);
    }
  }
  return {std::from_range, std::views::values(by_sequence)};
}

iceberg::Properties properties_to_borrow(const TableMetadata& metadata, const Loan& loan) {
  constexpr std::array<std::string_view, 7> kProductionsOwn = {
      "floeline.index.segment.", "floeline.sink.",      "floeline.staged.", "floeline.ref.",
      "floeline.backfill.",      "floeline.maintained", commit::kStateKey};
  iceberg::Properties properties = metadata.properties;
  std::erase_if(properties, [&](const auto& property) {
    const std::string& name = property.first;
    return (name.starts_with("write.") && name.ends_with(".path")) ||
           std::ranges::any_of(kProductionsOwn, [&](std::string_view start) { return name.starts_with(start); });
  });
  // Otherwise another engine's expiry would delete production's files, and our compaction would copy them.
  properties["gc.enabled"] = "false";
  properties[maintenance::kAutoModeProperty] = "off";
  properties[catalog::kBorrowedProperty] = loan.serialize();
  return properties;
}

/// A REST catalog numbers a new table's fields itself. So the table is made as production's first was, and then changed
/// in the same steps, which gives the same ids.
std::vector<iceberg::Update> updates_to_repeat(const TableMetadata& wanted, const TableMetadata& first) {
  std::vector<iceberg::Update> updates;
  for (const iceberg::Schema& schema : wanted.schemas) {
    if (!std::ranges::contains(first.schemas, schema)) {
      updates.emplace_back(iceberg::AddSchema{schema});
    }
  }
  if (wanted.current_schema_id != first.current_schema_id) {
    updates.emplace_back(iceberg::SetCurrentSchema{wanted.current_schema_id});
  }
  for (const iceberg::PartitionSpec& spec : wanted.specs) {
    if (!std::ranges::contains(first.specs, spec)) {
      updates.emplace_back(iceberg::AddSpec{spec});
    }
  }
  if (wanted.default_spec_id != first.default_spec_id) {
    updates.emplace_back(iceberg::SetDefaultSpec{wanted.default_spec_id});
  }
  for (const iceberg::SortOrder& order : wanted.sort_orders) {
    if (!order.fields.empty()) {
      updates.emplace_back(iceberg::AddSortOrder{order});
    }
  }
  if (!wanted.sort_order().fields.empty()) {
    updates.emplace_back(iceberg::SetDefaultSortOrder{wanted.default_sort_order_id});
  }
  return updates;
}

bool reads_files_alike(const TableMetadata& copy, const TableMetadata& original) {
  const iceberg::Snapshot& head = *original.head();
  return copy.schema() == original.schema() && copy.spec() == original.spec() &&
         copy.last_column_id >= original.last_column_id &&
         copy.next_row_id >= head.first_row_id.value_or(0) + head.added_rows.value_or(0) &&
         std::ranges::all_of(original.schemas,
                             [&](const auto& one) { return std::ranges::contains(copy.schemas, one); }) &&
         std::ranges::all_of(original.specs, [&](const auto& one) { return std::ranges::contains(copy.specs, one); });
}

class Borrower {
 public:
  Borrower(const Context& context, catalog::Catalog& catalog) : context_(context), catalog_(catalog) {}

  /// Offsets in the original are to be offsets in this table, if it was borrowed.
  void note_copy(const iceberg::Table& copy) {
    if (const std::optional<Loan> loan = Loan::of(*copy.metadata)) {
      copies_[loan->table_uuid] = copy.metadata->uuid;
    }
  }

  /// Throws Unsupported if the catalog makes something else of it.
  void copy(const iceberg::Table& original, const catalog::TableName& name, std::vector<std::string> sides) {
    const TableMetadata& wanted = *original.metadata;
    std::vector<iceberg::Snapshot> snapshots = snapshots_to_borrow(wanted);
    Loan loan{.table_uuid = wanted.uuid, .sides = std::move(sides)};
    for (const iceberg::Snapshot& snapshot : snapshots) {
      loan.snapshot_ids.push_back(std::to_string(snapshot.id));
    }
    const iceberg::Table prepared =
        catalog_.prepare(name, {.schema = std::ranges::min(wanted.schemas, {}, &iceberg::Schema::id),
                                .spec = std::ranges::min(wanted.specs, {}, &iceberg::PartitionSpec::id),
                                .properties = properties_to_borrow(wanted, loan),
                                .format_version = wanted.format_version});
    // Credentials that a catalog gives for one table may not reach another's files.
    std::ignore = prepared.storage->open(wanted.head()->manifest_list)->size();
    copies_[wanted.uuid] = prepared.metadata->uuid;
    const catalog::TableCommit commit{.name = name,
                                      .requirements = {iceberg::AssertTableUuid{prepared.metadata->uuid}},
                                      .updates = updates_for(wanted, *prepared.metadata, std::move(snapshots))};
    catalog::CommitResult result = catalog_.create(name, prepared);
    if (result.outcome == catalog::CommitResult::Outcome::Committed) {
      result = catalog_.commit({&commit, 1});
    }
    if (result.outcome != catalog::CommitResult::Outcome::Committed) {
      throw Error(ErrorKind::Unsupported, "{}", result.reason);
    }
    if (!reads_files_alike(*result.tables.at(0).metadata, wanted)) {
      throw Error(ErrorKind::Unsupported, "The catalog gave {} other ids than production's has", name.to_string());
    }
  }

 private:
  [[nodiscard]] std::string in_copies(std::string state) const {
    for (const auto& [original, copy] : copies_) {
      for (std::size_t at = state.find(original); at != std::string::npos; at = state.find(original, at + 1)) {
        state.replace(at, original.size(), copy);
      }
    }
    return state;
  }

  [[nodiscard]] std::vector<iceberg::Update> updates_for(const TableMetadata& wanted, const TableMetadata& first,
                                                         std::vector<iceberg::Snapshot> snapshots) const {
    std::vector<iceberg::Update> updates = updates_to_repeat(wanted, first);
    commit::TableState state = commit::read_state(wanted, wanted.head());
    for (commit::PipelineState& own : std::views::values(state.pipelines)) {
      own.rolled_back_to.clear();
    }
    const iceberg::SnapshotId head = snapshots.back().id;
    snapshots.back().summary[commit::kStateKey] = in_copies(commit::serialize_state(state));
    for (iceberg::Snapshot& snapshot : snapshots) {
      // Servers refuse a snapshot that is much older than its commit.
      snapshot.timestamp_ms = context_.clock.now_ms();
      updates.emplace_back(iceberg::AddSnapshot{std::move(snapshot)});
    }
    iceberg::Properties properties = commit::shared_parts_of(state, first);
    properties[commit::kStateKey] = in_copies(commit::serialize_state(state, head));
    updates.emplace_back(iceberg::SetProperties{std::move(properties)});
    updates.emplace_back(iceberg::SetRef{.name = iceberg::kMainBranch, .ref = {.snapshot_id = head}});
    return updates;
  }

  const Context& context_;
  catalog::Catalog& catalog_;
  /// The UUID of each copy, by its original's.
  std::map<std::string, std::string> copies_;
};

/// Production's table, if the pipeline has published it and another table can have its files.
std::optional<iceberg::Table> table_to_start_from(const pipeline::Environment& environment, const std::string& pipeline,
                                                  const config::TableRef& name) {
  const pipeline::TargetTable found(environment, {.table = name});
  const catalog::Abilities abilities = environment.catalogs.of(name).abilities(name.name);
  const bool can_lend = found.head() != nullptr && found.state().find(pipeline) != nullptr && !abilities.is_managed &&
                        abilities.keeps_history &&
                        !found.table().metadata->properties.contains(pipeline::kUnfinishedProperty);
  return can_lend ? std::optional(found.table()) : std::nullopt;
}

}  // namespace

config::TableRef in_production(const config::Catalogs& catalogs, config::TableRef table) {
  table.name.name_space.erase(0, catalogs.env().size() + 1);
  return table;
}

bool has_lost_files(config::Catalogs& catalogs, const config::TableRef& name, const iceberg::Table& table) {
  const std::optional<Loan> loan = Loan::of(*table.metadata);
  if (!loan) {
    return false;
  }
  catalog::Catalog& catalog = catalogs.of(name);
  const std::optional<iceberg::Table> original = catalog.find(in_production(catalogs, name).name);
  const auto is_kept = [&](const std::string& id) {
    return original->metadata->snapshot(parse_integer(id)) != nullptr;
  };
  const auto is_lost = [&](const std::string& suffix) {
    config::TableRef side = name;
    side.name.table += suffix;
    const std::optional<iceberg::Table> found = catalog.find(side.name);
    return !found || has_lost_files(catalogs, side, *found);
  };
  // Without a snapshot, it was left by a run that was stopped while it borrowed.
  return table.metadata->head() == nullptr || !original || original->metadata->uuid != loan->table_uuid ||
         !std::ranges::all_of(loan->snapshot_ids, is_kept) || std::ranges::any_of(loan->sides, is_lost);
}

bool borrow(const pipeline::Environment& environment, const config::Pipeline& pipeline,
            const config::TableRef& target) {
  catalog::Catalog& catalog = environment.catalogs.of(target);
  const config::TableRef name = in_production(environment.catalogs, target);
  // Before the tables beside it, which a run commits first, so that they have all that it names.
  const std::optional<iceberg::Table> original = table_to_start_from(environment, pipeline.name, name);
  if (!original) {
    return false;
  }
  Borrower borrower(environment.context, catalog);
  for (const sources::SourcePtr& source : pipeline.sources) {
    if (const config::TableRef* table = source->table()) {
      const std::optional<iceberg::Table> found = environment.catalogs.of(*table).find(table->name);
      found&& catalog::belongs_to_env(environment.catalogs.env(), *found) ? borrower.note_copy(*found) : void();
    }
  }
  try {
    std::vector<std::string> suffixes;
    for (const lifecycle::Side& side : lifecycle::side_tables_of(catalog, name.name)) {
      if (side.subject.table.metadata->head() != nullptr) {
        borrower.copy(side.subject.table, {target.name.name_space, target.name.table + side.suffix}, {});
        suffixes.push_back(side.suffix);
      }
    }
    borrower.copy(*original, target.name, std::move(suffixes));
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
      throw;
    }
    environment.context.events.info("{} cannot start from production's files, so it is built from its sources: {}",
                                    target.to_string(), error.message());
    return false;
  }
}

}  // namespace floeline::env
