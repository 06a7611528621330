#include "maintenance/expiry/retention.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "base/error.h"
#include "catalog/adapted_catalog.h"
#include "commit/pending_snapshot.h"
#include "maintenance/expiry/thinning.h"

namespace floeline::maintenance {
namespace {

std::int64_t retention_property(const iceberg::TableMetadata& metadata, const char* name, std::int64_t fallback) {
  const std::int64_t value = metadata.integer_property(name, fallback);
  if (value < 0) {
    throw Error(ErrorKind::Config, "The table property {} is {}", name, value).with_hint("It cannot be negative.");
  }
  return value;
}

/// The snapshots of main that read_state() needs: down to the newest that holds a state. If the state is only in the
/// table's properties, all are needed, since that copy is trusted only while main's oldest ancestor stays the same.
std::vector<const iceberg::Snapshot*> snapshots_behind_state(const iceberg::TableMetadata& metadata) {
  std::vector<const iceberg::Snapshot*> line = metadata.ancestry(metadata.head());
  const auto holder = std::ranges::find_if(
      line, [](const iceberg::Snapshot* snapshot) { return snapshot->summary.contains(commit::kStateKey); });
  if (holder != line.end()) {
    line.erase(holder + 1, line.end());
  } else if (!metadata.properties.contains(commit::kStateKey)) {
    line.clear();
  }
  return line;
}

class RetentionRules {
 public:
  RetentionRules(const iceberg::TableMetadata& metadata, std::int64_t now_ms, const Retention& retention)
      : metadata_(metadata),
        now_ms_(now_ms),
        retention_(retention),
        max_age_ms_(retention.is_managed ? INT64_MAX : max_snapshot_age_ms(metadata, retention)),
        max_ref_age_ms_(retention_property(metadata, "history.expire.max-ref-age-ms", INT64_MAX)),
        min_snapshots_(retention_property(metadata, "history.expire.min-snapshots-to-keep", 1)) {}

  Outlived apply() {
    for (const auto& [name, ref] : metadata_.refs) {
      if (is_outlived(name, ref)) {
        outlived_.refs.push_back(name);
      } else {
        keep(ref, name == iceberg::kMainBranch);
      }
    }
    for (const iceberg::Snapshot& snapshot : metadata_.snapshots) {
      if (!on_a_branch_.contains(snapshot.id) && is_younger(snapshot, max_age_ms_)) {
        kept_.insert(snapshot.id);
      }
    }
    if (const std::optional<std::int64_t> budget = history_budget_of(metadata_)) {
      for (const iceberg::SnapshotId id : thin(metadata_, kept_history_of_main(), *budget)) {
        if (!needed_.contains(id)) {
          kept_.erase(id);
        }
      }
    }
    for (const iceberg::Snapshot* snapshot : snapshots_behind_state(metadata_)) {
      outlived_.held_for_state += kept_.insert(snapshot->id).second ? 1 : 0;
    }
    for (const iceberg::Snapshot& snapshot : metadata_.snapshots) {
      if (!kept_.contains(snapshot.id)) {
        outlived_.snapshots.push_back(snapshot.id);
      }
    }
    std::ranges::stable_sort(outlived_.snapshots, {},
                             [&](iceberg::SnapshotId id) { return metadata_.snapshots.at(id).timestamp_ms; });
    return std::move(outlived_);
  }

 private:
  [[nodiscard]] bool is_younger(const iceberg::Snapshot& snapshot, std::int64_t age_ms) const {
    return snapshot.timestamp_ms > now_ms_ - std::max<std::int64_t>(age_ms, 0);
  }

  [[nodiscard]] bool is_outlived(const std::string& name, const iceberg::SnapshotRef& ref) const {
    if ((retention_.is_managed && !name.starts_with(catalog::kPinPrefix)) ||
        ((retention_.is_automatic || retention_.spares_awaited) && is_awaited(name, ref))) {
      return false;
    }
    const iceberg::Snapshot* head = metadata_.head(name);
    // A run may yet publish the files of a young staging branch.
    const std::int64_t usual_ms = pipeline_staged_on(name, ref) ? std::max(max_age_ms_, kOrphanAgeMs) : max_ref_age_ms_;
    return name != iceberg::kMainBranch && head != nullptr && !is_younger(*head, ref.max_ref_age_ms.value_or(usual_ms));
  }

  /// Whether a reader or `floeline publish` may come back for it.
  [[nodiscard]] bool is_awaited(const std::string& name, const iceberg::SnapshotRef& ref) const {
    const std::optional<std::string> pipeline = pipeline_staged_on(name, ref);
    const auto staged = pipeline ? commit::find_staged_run(metadata_, *pipeline) : std::nullopt;
    return name.starts_with(catalog::kPinPrefix) || (staged && staged->snapshot_id == ref.snapshot_id);
  }

  void keep(const iceberg::SnapshotRef& ref, bool is_main) {
    kept_.insert(ref.snapshot_id);
    needed_.insert(ref.snapshot_id);
    if (ref.is_tag) {
      return;
    }
    const std::int64_t least = ref.min_snapshots_to_keep ? *ref.min_snapshots_to_keep : min_snapshots_;
    const std::int64_t age_ms = ref.max_snapshot_age_ms.value_or(max_age_ms_);
    bool is_kept = true;
    const iceberg::Snapshot* child = nullptr;
    for (std::int64_t count = 0; const auto* snapshot : metadata_.ancestry(metadata_.snapshot(ref.snapshot_id))) {
      const bool is_among_least = count++ < least;
      const iceberg::Snapshot& dated = retention_.is_automatic && child != nullptr ? *child : *snapshot;
      is_kept = is_kept && (is_among_least || is_younger(dated, age_ms));
      on_a_branch_.insert(snapshot->id);
      if (is_kept) {
        kept_.insert(snapshot->id);
      }
      if (is_kept && (is_among_least || !is_main)) {
        needed_.insert(snapshot->id);
      }
      child = snapshot;
    }
  }

  /// Main's ancestors, and then what earlier thinning has cut off from them. The newest first.
  [[nodiscard]] std::vector<const iceberg::Snapshot*> kept_history_of_main() const {
    std::vector<const iceberg::Snapshot*> history = metadata_.ancestry(metadata_.head());
    const std::int64_t oldest = history.empty() ? 0 : history.back()->sequence_number;
    for (const iceberg::Snapshot& snapshot : metadata_.snapshots) {
      // Spark stages such a snapshot on no branch, to publish it later.
      if (snapshot.sequence_number < oldest && !snapshot.summary.contains("wap.id")) {
        history.push_back(&snapshot);
      }
    }
    std::erase_if(history, [&](const iceberg::Snapshot* snapshot) { return !kept_.contains(snapshot->id); });
    std::ranges::stable_sort(history, std::greater(), &iceberg::Snapshot::sequence_number);
    return history;
  }

  const iceberg::TableMetadata& metadata_;
  std::int64_t now_ms_;
  Retention retention_;
  std::int64_t max_age_ms_;
  std::int64_t max_ref_age_ms_;
  std::int64_t min_snapshots_;
  /// A follower asks after each commit, so the sets take their memory in bulk.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_set<iceberg::SnapshotId> kept_{&memory_};
  /// Those of them that thinning must leave.
  std::pmr::unordered_set<iceberg::SnapshotId> needed_{&memory_};
  std::pmr::unordered_set<iceberg::SnapshotId> on_a_branch_{&memory_};
  Outlived outlived_;
};

}  // namespace

std::optional<std::string> pipeline_staged_on(std::string_view name, const iceberg::SnapshotRef& ref) {
  constexpr std::string_view kPrefix = "floeline-";
  if (ref.is_tag || !name.starts_with(kPrefix) || name.size() < kPrefix.size() + 2 + commit::kRunIdLength) {
    return std::nullopt;
  }
  const std::size_t dash = name.size() - commit::kRunIdLength - 1;
  if (name[dash] != '-' || name.find_first_not_of("0123456789abcdef", dash + 1) != std::string_view::npos) {
    return std::nullopt;
  }
  return std::string(name.substr(kPrefix.size(), dash - kPrefix.size()));
}

std::int64_t max_snapshot_age_ms(const iceberg::TableMetadata& metadata, const Retention& retention) {
  return retention.max_age_ms ? *retention.max_age_ms
                              : retention_property(metadata, "history.expire.max-snapshot-age-ms", 5 * kDayMs);
}

Outlived find_outlived(const iceberg::TableMetadata& metadata, std::int64_t now_ms, const Retention& retention) {
  return RetentionRules(metadata, now_ms, retention).apply();
}

}  // namespace floeline::maintenance
