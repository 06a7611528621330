#include "maintenance/expiry/thinning.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "commit/snapshot_summary.h"
#include "maintenance/auto_mode.h"
#include "maintenance/expiry/retention.h"

namespace floeline::maintenance {
namespace {

using iceberg::Snapshot;

constexpr const char* kBudgetProperty = "floeline.history.max-bytes";
constexpr std::int64_t kUsualBudgetBytes = std::int64_t{1} << 20;
/// Whatever the budget, a snapshot stays for this long after the next has come, since a run may be working from it.
constexpr std::int64_t kShortestStayMs = 60'000;

/// About what it takes as JSON, with its entry in the snapshot log.
std::int64_t bytes_in_metadata(const Snapshot& snapshot) {
  constexpr std::int64_t kFixedBytes = 260;
  std::int64_t bytes = kFixedBytes + std::ssize(snapshot.manifest_list);
  for (const auto& [key, value] : snapshot.summary) {
    bytes += std::ssize(key) + std::ssize(value) + std::ranges::count(value, '"') + std::ssize(R"("":"",)");
  }
  return bytes;
}

/// The first in each hour, or in each two, four or more hours if those are too many. So the same stay from call to
/// call.
std::map<std::int64_t, const Snapshot*> one_in_each_period(std::span<const Snapshot* const> snapshots,
                                                           std::int64_t budget_bytes) {
  for (std::int64_t period_ms = kHourMs;; period_ms *= 2) {
    std::map<std::int64_t, const Snapshot*> chosen;
    for (const Snapshot* snapshot : snapshots) {
      if (adds_no_file(*snapshot)) {
        chosen[std::max<std::int64_t>(snapshot->timestamp_ms, 0) / period_ms] = snapshot;
      }
    }
    std::int64_t bytes = 0;
    for (const auto& [period, snapshot] : chosen) {
      bytes += bytes_in_metadata(*snapshot);
    }
    if (bytes <= budget_bytes || chosen.size() <= 1 || period_ms > INT64_MAX / 2) {
      return chosen;
    }
  }
}

}  // namespace

bool adds_no_file(const Snapshot& snapshot) {
  return snapshot.summary.contains("total-records") &&
         commit::count_in_summary(&snapshot, "added-data-files").value_or(0) == 0 &&
         commit::count_in_summary(&snapshot, "added-delete-files").value_or(0) == 0;
}

std::optional<std::int64_t> history_budget_of(const iceberg::TableMetadata& metadata) {
  if (auto_mode_of(metadata) != AutoMode::All) {
    return std::nullopt;
  }
  const std::int64_t bytes = metadata.integer_property(kBudgetProperty, kUsualBudgetBytes);
  if (bytes <= 0) {
    throw Error(ErrorKind::Config, "The table property {} is {}", kBudgetProperty, bytes)
        .with_hint("Set it to a positive number.");
  }
  return bytes;
}

bool is_being_thinned(const iceberg::TableMetadata& metadata) try {
  const std::optional<std::int64_t> budget = history_budget_of(metadata);
  return budget && metadata.head() != nullptr &&
         bytes_in_metadata(*metadata.head()) * std::ssize(metadata.snapshots) > *budget / 4;
} catch (const Error&) {
  // With a wrong property nothing is thinned, and that is for the table's writers to report.
  return false;
}

std::vector<iceberg::SnapshotId> thin(const iceberg::TableMetadata& metadata,
                                      std::span<const Snapshot* const> snapshots, std::int64_t budget_bytes) {
  const std::vector<const Snapshot*> line = metadata.ancestry(metadata.head());
  const std::int64_t for_older = budget_bytes / 4;
  std::size_t recent = 0;
  for (std::int64_t bytes = 0; recent < std::min(snapshots.size(), line.size()) && snapshots[recent] == line[recent];
       ++recent) {
    bytes += bytes_in_metadata(*line[recent]);
    if (bytes > budget_bytes - for_older && recent > 0 &&
        line[recent - 1]->timestamp_ms < line.front()->timestamp_ms - kShortestStayMs) {
      break;
    }
  }
  const std::span older = snapshots.subspan(recent);
  std::set<const Snapshot*> kept;
  kept.insert_range(std::views::values(one_in_each_period(older, for_older)));
  std::vector<iceberg::SnapshotId> removed;
  for (const Snapshot* snapshot : older) {
    if (!kept.contains(snapshot)) {
      removed.push_back(snapshot->id);
    }
  }
  return removed;
}

bool needs_snapshot_to_keep(const iceberg::TableMetadata& metadata, std::int64_t now_ms, std::int64_t retention_ms) {
  constexpr std::int64_t kFewestCommits = 20;
  const std::optional<std::int64_t> budget = history_budget_of(metadata);
  std::int64_t commits = 0;
  std::int64_t bytes = 0;
  std::int64_t since_ms = now_ms;
  for (const Snapshot* snapshot : metadata.ancestry(metadata.head())) {
    since_ms = snapshot->timestamp_ms;
    if (adds_no_file(*snapshot)) {
      break;
    }
    ++commits;
    bytes += bytes_in_metadata(*snapshot);
  }
  const std::int64_t elapsed_ms = now_ms - since_ms;
  return budget && commits >= kFewestCommits && (elapsed_ms >= kHourMs || bytes > *budget / 2) &&
         iceberg::Int128{bytes} * retention_ms > iceberg::Int128{*budget / 2} * elapsed_ms;
}

}  // namespace floeline::maintenance
