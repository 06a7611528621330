#include "lifecycle/alter.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "config/catalogs/catalogs.h"
#include "config/columns.h"
#include "data/index/table_indexes.h"
#include "iceberg/types/schema_difference.h"
#include "lifecycle/drop.h"
#include "lifecycle/schema_commit.h"
#include "lifecycle/side_tables.h"
#include "maintenance/automatic.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/table/layout.h"
#include "pipeline/table/target_table.h"

namespace floeline::lifecycle {
namespace {

using iceberg::TableMetadata;

/// What makes a side table's columns those of the target that they stand for.
ColumnEdits edits_to_follow(const TableMetadata& target, const TableMetadata& side) {
  ColumnEdits edits;
  for (const iceberg::Field& column : side.schema().fields) {
    const iceberg::Field* field = target.schema().find(column.name);
    bool was_the_targets = false;
    for (const iceberg::Schema& earlier : std::views::reverse(target.schemas)) {
      if (const iceberg::Field* then = field == nullptr && !was_the_targets ? earlier.find(column.name) : nullptr) {
        was_the_targets = true;
        const auto heir = std::ranges::find(target.schema().fields, then->id, [&](const iceberg::Field& now) {
          return iceberg::predecessor_of(target, now.id, earlier.id);
        });
        field = heir == target.schema().fields.end() ? nullptr : &*heir;
      }
    }
    if (field == nullptr && was_the_targets && !std::ranges::contains(side.schema().identifier_ids, column.id)) {
      edits.dropped.push_back(column.name);
    } else if (field != nullptr) {
      edits.renamed.emplace_back(column.name, field->name);
      edits.retyped.push_back({.name = field->name, .type = field->type});
    }
  }
  return edits;
}

class Alteration {
 public:
  Alteration(const pipeline::Environment& environment, const AlterCommand& command)
      : environment_(environment),
        context_(environment.context),
        command_(command),
        subject_(find_subject()),
        sides_(side_tables_of(*subject_.catalog, subject_.name)) {}

  Report run() {
    Report report{.table = command_.table.to_string(), .verb = "altered"};
    const ColumnChanges columns = rehearse(report);
    const bool needs_consent = columns.changes_identifier && std::ranges::any_of(sides_, holds_order);
    const bool only_shows =
        command_.consent == Consent::DryRun || (needs_consent && command_.consent != Consent::Given);
    if (only_shows || renames() || renames_first(columns)) {
      check_rows(context_, subject_.table, columns);
    }
    if (only_shows) {
      return report;
    }
    // First, since only trying tells whether the catalog can.
    rename();
    upgrade(subject_);
    alter_columns(columns);
    maintenance::commit_metadata(context_, subject_,
                                 [&](const TableMetadata& metadata) { return layout_change(metadata).commit; });
    if (!columns.phrases.empty() && (columns.changes_identifier || !data::list_segments(metadata()).empty())) {
      maintenance::update_indexes(context_, subject_, {});
    }
    mark_unfinished(context_, subject_, "");
    report.is_done = true;
    return report;
  }

 private:
  [[nodiscard]] const TableMetadata& metadata() const { return *subject_.table.metadata; }

  static bool holds_order(const Side& side) {
    return side.shares_columns() && commit::may_hold_rows(side.subject.table.metadata->head());
  }

  /// Under its new name, if a rename got that far.
  [[nodiscard]] maintenance::Subject find_subject() const {
    catalog::Catalog& catalog = environment_.catalogs.of(command_.table);
    if (const std::optional<config::TableRef>& to = command_.rename_to) {
      if (!to->catalog.empty() && &environment_.catalogs.of(*to) != &catalog) {
        throw Error(ErrorKind::Usage, "A table cannot be renamed into another catalog")
            .with_hint("Copy it there with a pipeline.");
      }
      if (std::optional<iceberg::Table> moved =
              catalog.find(command_.table.name) ? std::nullopt : catalog.find(to->name)) {
        return {&catalog, to->name, std::move(*moved)};
      }
    }
    return subject_of(environment_, command_.table);
  }

  [[nodiscard]] bool renames() const { return command_.rename_to && command_.rename_to->name != subject_.name; }

  /// A replaced column is known by having its predecessor's name, so a schema must show the two names of that.
  [[nodiscard]] bool renames_first(const ColumnChanges& columns) const {
    return !columns.replaced.empty() && !command_.columns.renamed.empty();
  }

  /// Works everything out on a copy of the metadata.
  ColumnChanges rehearse(Report& report) const {
    TableMetadata draft = metadata();
    if (draft.property(pipeline::kUnfinishedProperty, "alter") != "alter") {
      throw Error(ErrorKind::Config, "{} is being dropped", report.table).with_hint("Run floeline drop again.");
    }
    if (command_.format_version && *command_.format_version < draft.format_version) {
      throw Error(ErrorKind::Config, "{} has format version {}, and Iceberg has no way back", report.table,
                  draft.format_version);
    }
    if (command_.format_version > draft.format_version) {
      draft.format_version = *command_.format_version;
      report.changes.push_back(fmt::format("upgrade to format version {}", draft.format_version));
    }
    try {
      iceberg::check_writable(draft);
      ColumnChanges columns = change_columns(draft, command_.columns);
      report.changes.append_range(columns.phrases);
      check_sides(columns, report);
      report.changes.append_range(layout_change(with_columns(draft, columns)).phrases);
      if (renames()) {
        check_new_names();
        report.changes.push_back("rename it to " + command_.rename_to->to_string());
      }
      tell_of_pipelines(columns, report);
      return columns;
    } catch (const Error& error) {
      throw error.at(report.table);
    }
  }

  void check_sides(const ColumnChanges& columns, Report& report) const {
    for (const Side& side : sides_) {
      if (columns.changes_identifier && holds_order(side)) {
        report.changes.push_back(
            fmt::format("drop {}, so that a late event may bring back a row that was deleted, or undo a patch",
                        side.subject.table.name));
      } else if (side.kind == Side::Kind::Sequences && holds_order(side) && !columns.replaced.empty()) {
        throw Error(ErrorKind::Config, "{} knows its columns by their ids, so none can be replaced",
                    side.subject.table.name)
            .with_hint("Publish its rows to a new table, in the new type.");
      }
    }
    const auto erased = sources::ErasedRows::read(context_, *subject_.catalog, subject_.name, metadata());
    for (const auto& [id, old] : erased ? columns.replaced : decltype(columns.replaced){}) {
      const auto hashes_it = [&](const sources::ErasedGroup& group) {
        return std::ranges::contains(group.columns, old.id, &iceberg::Field::id) ||
               (group.sequence && group.sequence->id == old.id);
      };
      if (std::ranges::any_of(erased->groups, hashes_it)) {
        throw Error(ErrorKind::Config,
                    "Rows that were erased are known by hashes of {}, which another type would not give",
                    printable(old.name))
            .with_hint("Once no source has them any more, drop {}{} first.", subject_.table.name,
                       sources::kErasedSuffix);
      }
    }
  }

  void check_new_names() const {
    std::vector<std::string> suffixes = {""};
    std::ranges::transform(sides_, std::back_inserter(suffixes), &Side::suffix);
    for (const std::string& suffix : suffixes) {
      if (const catalog::TableName name = new_name(suffix); subject_.catalog->find(name)) {
        throw Error(ErrorKind::Usage, "There is a table {} already", name.to_string())
            .with_hint("Choose another name.");
      }
    }
  }

  void tell_of_pipelines(const ColumnChanges& columns, Report& report) const {
    const std::vector<std::string> writers = writers_of(metadata());
    const ColumnEdits& edits = command_.columns;
    if (!writers.empty() &&
        (renames() || (!columns.phrases.empty() && (edits.identifier || !edits.renamed.empty() ||
                                                    !edits.dropped.empty() || !edits.retyped.empty())))) {
      report.notes.push_back(fmt::format(
          "Make the same change in the pipeline {}, which writes it, before its next run.", join(writers, " and ")));
    }
  }

  [[nodiscard]] pipeline::LayoutChange layout_change(const TableMetadata& metadata) const {
    pipeline::LayoutChange change;
    if (command_.partition_by) {
      pipeline::partition_by(metadata, *command_.partition_by, change);
    }
    if (command_.sort_by) {
      pipeline::sort_by(metadata, *command_.sort_by, change);
    }
    TableMetadata draft = metadata;
    for (const auto& [name, value] : command_.properties) {
      if (!metadata.properties.contains(name) || metadata.properties.at(name) != value) {
        draft.properties[name] = value;
        change.phrases.push_back("set the property " + name);
      }
    }
    for (const std::string& name : command_.removed_properties) {
      if (draft.properties.erase(name) > 0) {
        change.phrases.push_back("remove the property " + name);
      }
    }
    pipeline::check_properties(context_, draft, metadata.properties);
    change.commit.updates.append_range(maintenance::property_updates(metadata.properties, draft.properties));
    change.commit.requirements.emplace_back(iceberg::AssertCurrentSchema{metadata.current_schema_id});
    return change;
  }

  void upgrade(maintenance::Subject& subject) const {
    maintenance::commit_metadata(context_, subject, [&](const TableMetadata& metadata) {
      return command_.format_version > metadata.format_version
                 ? catalog::TableCommit{.updates = {iceberg::UpgradeFormatVersion{*command_.format_version}}}
                 : catalog::TableCommit{};
    });
  }

  void alter_columns(const ColumnChanges& columns) {
    const bool has_followers = !columns.phrases.empty() && std::ranges::any_of(sides_, &Side::shares_columns);
    const iceberg::Properties mark =
        has_followers ? iceberg::Properties{{pipeline::kUnfinishedProperty, "alter"}} : iceberg::Properties{};
    ColumnEdits edits = command_.columns;
    if (renames_first(columns)) {
      commit_columns(context_, subject_, {.renamed = std::exchange(edits.renamed, {})}, mark);
    }
    commit_columns(context_, subject_, edits, mark);
    const bool is_unfinished = metadata().properties.contains(pipeline::kUnfinishedProperty);
    std::erase_if(sides_, [&](Side& side) {
      if (side.shares_columns() || side.kind == Side::Kind::KeptRows) {
        upgrade(side.subject);
      }
      return is_unfinished && side.shares_columns() && !follow(side);
    });
  }

  /// False if it was of another identifier, and is dropped.
  bool follow(Side& side) const {
    commit_columns(context_, side.subject, edits_to_follow(metadata(), *side.subject.table.metadata));
    const auto key_of = [](const TableMetadata& of) {
      return std::set(std::from_range, config::declared_identifier(of.schema()));
    };
    if (side.kind == Side::Kind::Events || !command_.columns.identifier ||
        key_of(metadata()) == key_of(*side.subject.table.metadata)) {
      return true;
    }
    drop_table(context_, side.subject, /*purges=*/true);
    return false;
  }

  [[nodiscard]] catalog::TableName new_name(const std::string& suffix) const {
    return {.name_space = command_.rename_to->name.name_space, .table = command_.rename_to->name.table + suffix};
  }

  /// The table goes last, so that the same command finds what is left.
  void rename() {
    if (!renames()) {
      return;
    }
    if (!sides_.empty()) {
      const bool was_marked = metadata().properties.contains(pipeline::kUnfinishedProperty);
      mark_unfinished(context_, subject_, "alter");
      try {
        subject_.catalog->rename(sides_.front().subject.name, new_name(sides_.front().suffix));
      } catch (const Error& error) {
        // A catalog that cannot rename must not leave the table's writers stopped.
        if (!was_marked && error.kind() != ErrorKind::Transient && error.kind() != ErrorKind::Interrupted) {
          mark_unfinished(context_, subject_, "");
        }
        throw;
      }
    }
    for (const Side& side : sides_ | std::views::drop(1)) {
      subject_.catalog->rename(side.subject.name, new_name(side.suffix));
    }
    subject_.catalog->rename(subject_.name, new_name(""));
    subject_.name = new_name("");
    subject_.table = subject_.catalog->load(subject_.name);
    sides_ = side_tables_of(*subject_.catalog, subject_.name);
  }

  const pipeline::Environment& environment_;
  const Context& context_;
  const AlterCommand& command_;
  maintenance::Subject subject_;
  std::vector<Side> sides_;
};

}  // namespace

Report alter(const pipeline::Environment& environment, const AlterCommand& command) {
  return Alteration(environment, command).run();
}

}  // namespace floeline::lifecycle
