#pragma once

// Table maintenance. docs/maintenance.md says what each step does, and why it is safe beside other writers.

#include <set>

#include "maintenance/auto_mode.h"
#include "maintenance/compaction/compaction.h"
#include "maintenance/expiry/expiry.h"
#include "maintenance/expiry/orphans.h"
#include "maintenance/indexes/indexes.h"
#include "maintenance/manifests/manifests.h"

namespace floeline::maintenance {

/// The steps of maintenance, in the order in which they run.
enum class Step : std::uint8_t { Compact, Index, Manifests, Expire, Orphans };

constexpr std::array<std::string_view, 5> kStepNames = {"compact", "index", "manifests", "expire", "orphans"};

inline std::string_view to_string(Step step) { return kStepNames.at(std::to_underlying(step)); }
/// Throws Usage for a name that is not in kStepNames.
Step parse_step(std::string_view name);

struct MaintenanceOptions {
  std::set<Step> steps = {Step::Compact, Step::Index, Step::Manifests, Step::Expire, Step::Orphans};
  /// See CompactionOptions for these three.
  std::int64_t top = CompactionOptions().top;
  iceberg::Expression filter;
  cluster::Cluster* cluster = nullptr;
  /// As IndexOptions::verifies.
  bool verifies_indexes = false;
  /// See ManifestOptions for these two.
  std::optional<bool> manifest_per_partition;
  std::optional<std::vector<std::string>> stats_columns;
  std::optional<std::int64_t> expire_older_than_ms;
  /// Recorded in the table, for its later writers.
  std::optional<AutoMode> auto_mode;
  /// Those among them that say what history to keep are recorded before any of it is removed.
  iceberg::Properties table_properties;
  /// See ExpiryOptions for these two.
  bool is_automatic = false;
  bool spares_awaited = false;
  /// Changes nothing. Each step is then judged on the table as it is, not as the steps before would leave it.
  bool is_dry_run = false;
};

struct MaintenanceResult {
  std::string table;
  bool is_dry_run = false;
  bool changed_properties = false;
  /// Each result is set only if its step finished.
  std::optional<CompactionResult> compaction;
  std::optional<IndexResult> index;
  std::optional<ManifestResult> manifests;
  std::optional<ExpiryResult> expiry;
  std::optional<OrphanResult> orphans;
  /// The steps that the table or its catalog rules out, and why.
  std::map<Step, std::string> skipped;
  /// The first failure.
  std::optional<Error> error;
  Traffic traffic;
  std::int64_t data_bytes_read = 0;
  std::int64_t duration_ms = 0;

  /// "maintained", "up_to_date" or "failed".
  [[nodiscard]] std::string_view outcome() const;
};

/// Whether the property says what history to keep, and may be set on a table that exists.
bool is_retention_property(std::string_view name, const catalog::Abilities& abilities);

/// Those of the options' that the table does not have yet. One that must go has an empty value.
iceberg::Properties properties_to_record(const Subject& subject, const MaintenanceOptions& options);

/// The reason why a step must not run on this table, or nothing if it may.
std::optional<std::string> why_skipped(Step step, const iceberg::TableMetadata& metadata,
                                       const catalog::Abilities& abilities);

/// Runs the chosen steps once. An Error is returned in the result, not thrown, and a step that fails does not stop the
/// others. `subject` need not be up to date.
MaintenanceResult maintain(const Context& context, Subject& subject, const MaintenanceOptions& options);

}  // namespace floeline::maintenance
