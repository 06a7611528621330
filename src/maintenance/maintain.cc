#include "maintenance/maintain.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/env_catalog.h"
#include "commit/snapshot_summary.h"
#include "maintenance/compaction/repartition.h"
#include "maintenance/expiry/reachable_files.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

ManifestOptions manifest_options_of(const MaintenanceOptions& options) {
  return {.is_per_partition = options.manifest_per_partition,
          .stats_columns = options.stats_columns,
          .is_dry_run = options.is_dry_run};
}

/// A service compacts when it likes, and until then every commit and query opens each file that a follower has added.
bool is_service_behind(const iceberg::TableMetadata& metadata) {
  constexpr std::int64_t kMostCommits = 100;
  std::int64_t commits = 0;
  for (const iceberg::Snapshot* snapshot : metadata.ancestry(metadata.head())) {
    if (commit::count_in_summary(snapshot, "added-data-files") > 0) {
      if (snapshot->operation() == "replace") {
        break;
      }
      ++commits;
    }
  }
  return commits >= kMostCommits;
}

void run_step(const Context& context, Subject& subject, const MaintenanceOptions& options, Step step,
              MaintenanceResult& result) {
  switch (step) {
    case Step::Compact: {
      iceberg::check_writable(*subject.table.metadata);
      const CompactionOptions compaction{
          .top = options.top, .filter = options.filter, .is_dry_run = options.is_dry_run, .cluster = options.cluster};
      // That may rewrite a whole table, which nobody expects of a run.
      CompactionResult done = options.is_automatic ? CompactionResult{} : repartition(context, subject, compaction);
      result.compaction = done += compact(context, subject, compaction);
      break;
    }
    case Step::Index:
      result.index =
          update_indexes(context, subject, {.verifies = options.verifies_indexes, .is_dry_run = options.is_dry_run});
      break;
    case Step::Manifests:
      iceberg::check_writable(*subject.table.metadata);
      result.manifests = rewrite_manifests(context, subject, manifest_options_of(options));
      break;
    case Step::Expire:
      result.expiry = expire(context, subject,
                             {.older_than_ms = options.expire_older_than_ms,
                              .is_dry_run = options.is_dry_run,
                              .is_automatic = options.is_automatic,
                              .spares_awaited = options.spares_awaited});
      break;
    case Step::Orphans:
      result.orphans =
          remove_orphans(context, subject, {.is_dry_run = options.is_dry_run, .is_automatic = options.is_automatic});
      break;
  }
}

void run_steps(const Context& context, Subject& subject, const MaintenanceOptions& options, MaintenanceResult& result) {
  iceberg::check_readable(*subject.table.metadata);
  // The options are recorded before compaction, so that its new files already have the chosen statistics.
  if (options.steps.contains(Step::Manifests) && (options.stats_columns || options.manifest_per_partition)) {
    reload(subject);
    iceberg::check_writable(*subject.table.metadata);
    result.changed_properties = record_manifest_options(context, subject, manifest_options_of(options));
  }
  if (const iceberg::Properties changed = properties_to_record(subject, options); !changed.empty()) {
    const auto record = [&](iceberg::TableMetadata& metadata) {
      for (const auto& [name, value] : changed) {
        value.empty() ? void(metadata.properties.erase(name)) : void(metadata.properties[name] = value);
      }
    };
    result.changed_properties |= options.is_dry_run || edit_properties(context, subject, record);
  }
  for (const Step step : options.steps) {
    reload(subject);
    if (auto reason = why_skipped(step, *subject.table.metadata, subject.abilities())) {
      result.skipped[step] = std::move(*reason);
      continue;
    }
    try {
      despite_other_expiry(context, subject, [&] { run_step(context, subject, options, step, result); });
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Interrupted) {
        throw;
      }
      const Error placed = error.at(fmt::format("{} ({})", result.table, to_string(step)));
      if (!result.error) {
        result.error = placed;
      } else {
        context.events.warn("{}", placed.message());
      }
    }
  }
}

}  // namespace

Step parse_step(std::string_view name) {
  const auto* found = std::ranges::find(kStepNames, name);
  if (found == kStepNames.end()) {
    throw Error(ErrorKind::Usage, "Maintenance has no step '{}'", printable(name))
        .with_hint("{}", suggest(name, std::vector<std::string>(kStepNames.begin(), kStepNames.end())));
  }
  return static_cast<Step>(found - kStepNames.begin());
}

std::string_view MaintenanceResult::outcome() const {
  if (error) {
    return "failed";
  }
  const bool did_work = changed_properties || (compaction && compaction->partitions > 0) ||
                        (index && index->segments_added + index->segments_removed > 0) ||
                        (manifests && manifests->manifests_removed > 0) ||
                        (expiry && (expiry->snapshots > 0 || !expiry->refs.empty() || expiry->metadata_files > 0)) ||
                        (orphans && orphans->files > 0);
  return did_work ? "maintained" : "up_to_date";
}

iceberg::Properties properties_to_record(const Subject& subject, const MaintenanceOptions& options) {
  iceberg::Properties changed = options.table_properties;
  if (options.auto_mode) {
    changed[kAutoModeProperty] = kAutoModeNames.at(std::to_underlying(*options.auto_mode));
  }
  std::erase_if(changed, [&](const auto& entry) {
    return !is_retention_property(entry.first, subject.abilities()) ||
           subject.table.metadata->property(entry.first, "") == entry.second;
  });
  // Floeline set this for the catalog, which obeys it whatever gc.enabled says.
  if (const iceberg::TableMetadata& metadata = *subject.table.metadata;
      metadata.properties.contains(kAutoModeProperty) && metadata.boolean_property(kDeleteAfterCommitProperty, false) &&
      !metadata.properties.contains(catalog::kBorrowedProperty) && !metadata.boolean_property("gc.enabled", true)) {
    changed[kDeleteAfterCommitProperty] = "";
  }
  return changed;
}

bool is_retention_property(std::string_view name, const catalog::Abilities& abilities) {
  // S3 Tables stops its own expiry on a table that has one of Iceberg's.
  return name == kAutoModeProperty || name.starts_with("floeline.history.") ||
         (name.starts_with("history.expire.") && !abilities.is_managed);
}

std::optional<std::string> why_skipped(Step step, const iceberg::TableMetadata& metadata,
                                       const catalog::Abilities& abilities) {
  const bool thins = step == Step::Expire && to_lower(metadata.property(kAutoModeProperty, "")) == "all";
  if (abilities.is_managed && step != Step::Manifests && step != Step::Index && !thins &&
      !(step == Step::Compact && is_service_behind(metadata))) {
    return "left to the catalog's service, which manages it";
  }
  if (!abilities.keeps_history && (step == Step::Expire || step == Step::Orphans)) {
    return "the catalog does not show which files its history needs, so it must collect them itself";
  }
  if ((step == Step::Compact || step == Step::Manifests) && metadata.format_version < 2) {
    return "Floeline does not write format v1; upgrade it with floeline alter --format-version 2";
  }
  if ((step == Step::Expire || step == Step::Orphans) && !metadata.boolean_property("gc.enabled", true)) {
    return "the table sets gc.enabled to false, so its files may be shared";
  }
  return std::nullopt;
}

MaintenanceResult maintain(const Context& context, Subject& subject, const MaintenanceOptions& options) {
  const std::int64_t start_ms = context.clock.now_ms();
  const Traffic traffic_before = context.events.traffic_since();
  const std::int64_t bytes_before = context.events.data_bytes_read;
  MaintenanceResult result{.table = subject.table.name, .is_dry_run = options.is_dry_run};
  try {
    run_steps(context, subject, options, result);
  } catch (const Error& error) {
    result.error = error.at(result.table);
  }
  result.traffic = context.events.traffic_since(traffic_before);
  result.data_bytes_read = context.events.data_bytes_read - bytes_before;
  result.duration_ms = context.clock.now_ms() - start_ms;
  return result;
}

}  // namespace floeline::maintenance
