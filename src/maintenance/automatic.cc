#include "maintenance/automatic.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "commit/snapshot_summary.h"
#include "commit/state_recovery.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/expiry/thinning.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

using iceberg::TableMetadata;

constexpr const char* kLastRoundProperty = "floeline.maintained";
constexpr int kLastRoundVersion = 1;
constexpr std::int64_t kCommitsBetweenRounds = 20;
/// Well within the five days after which S3 Tables expires a snapshot, and the three after which it removes an index.
constexpr std::int64_t kRefreshAfterMs = 2 * kDayMs;

std::int64_t total_in(const TableMetadata& metadata, const char* key) {
  return commit::count_in_summary(metadata.head(), key).value_or(0);
}

std::int64_t deletes_in(const TableMetadata& metadata) {
  return total_in(metadata, "total-position-deletes") + total_in(metadata, "total-equality-deletes");
}

/// How the table stood after the steps were last done.
struct LastRound {
  explicit LastRound(const TableMetadata& metadata) {
    std::int64_t first_ms = metadata.last_updated_ms;
    for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
      first_ms = std::min(first_ms, snapshot.timestamp_ms);
    }
    const Json json = Json::parse(metadata.property(kLastRoundProperty, "{}"), nullptr, false);
    const auto number = [&](const char* key, std::int64_t fallback) {
      return json.contains(key) && json.at(key).is_number_unsigned() && json.at(key) < INT64_MAX / 2
                 ? json.at(key).get<std::int64_t>()
                 : fallback;
    };
    sequence_number = number("sequence-number", 0);
    deletes = number("deletes", 0);
    compacted_ms = number("compacted-ms", first_ms);
    expired_ms = number("expired-ms", first_ms);
    orphans_ms = number("orphans-ms", first_ms);
  }

  [[nodiscard]] std::string serialize() const {
    return dump_json({{"version", kLastRoundVersion},
                      {"sequence-number", sequence_number},
                      {"deletes", deletes},
                      {"compacted-ms", compacted_ms},
                      {"expired-ms", expired_ms},
                      {"orphans-ms", orphans_ms}});
  }

  std::int64_t sequence_number = 0;
  std::int64_t deletes = 0;
  std::int64_t compacted_ms = 0;
  std::int64_t expired_ms = 0;
  std::int64_t orphans_ms = 0;
};

bool is_compaction_due(const TableMetadata& metadata, const LastRound& last, std::int64_t now_ms, bool is_managed) {
  // A round reads every manifest, so a table of millions of files has them less often.
  constexpr std::int64_t kFilesForEachCommit = 1000;
  constexpr std::int64_t kNotableDeletes = 100'000;
  const std::int64_t commits = metadata.last_sequence_number - last.sequence_number;
  const std::int64_t age_ms = now_ms - last.compacted_ms;
  return commits >= std::max(kCommitsBetweenRounds, total_in(metadata, "total-data-files") / kFilesForEachCommit) ||
         (commits > 0 && age_ms >= kDayMs) || (is_managed && age_ms >= kRefreshAfterMs) ||
         deletes_in(metadata) - last.deletes >= std::max(kNotableDeletes, total_in(metadata, "total-records") / 10);
}

/// Whether someone else's expiry could soon take the snapshot that has the state. Where a service expires, that goes
/// for the current snapshot too: once it is old, the next commit would doom it before any reader had moved on.
bool is_state_ageing(const TableMetadata& metadata, std::int64_t now_ms, const catalog::Abilities& abilities) {
  if (!abilities.keeps_history || metadata.head() == nullptr || !metadata.properties.contains(commit::kStateKey)) {
    return false;
  }
  const iceberg::Snapshot* holder = commit::holder_of_state(metadata, metadata.head());
  return holder == nullptr
             ? !commit::read_state(metadata, metadata.head()).is_doubtful()
             : (abilities.is_managed || holder != metadata.head()) && now_ms - holder->timestamp_ms >= kRefreshAfterMs;
}

/// Throws Config for a wrong property.
void check_retention(const TableMetadata& metadata) { std::ignore = find_outlived(metadata, 0, {}); }

void record_round(const Context& context, Subject& subject, const std::set<Step>& steps) {
  const std::int64_t now_ms = context.clock.now_ms();
  edit_properties(context, subject, [&](TableMetadata& metadata) {
    LastRound last(metadata);
    if (*steps.begin() <= Step::Manifests) {
      last.sequence_number = metadata.last_sequence_number;
      last.deletes = deletes_in(metadata);
      last.compacted_ms = now_ms;
    }
    last.expired_ms = steps.contains(Step::Expire) ? now_ms : last.expired_ms;
    last.orphans_ms = steps.contains(Step::Orphans) ? now_ms : last.orphans_ms;
    metadata.properties[kLastRoundProperty] = last.serialize();
  });
}

}  // namespace

void make_self_maintaining(iceberg::TableDefinition& definition, const catalog::Abilities& abilities) {
  iceberg::Properties& properties = definition.properties;
  properties.try_emplace(kAutoModeProperty, "all");
  std::ignore = history_budget_of({.properties = properties});
  if (!abilities.is_managed && abilities.keeps_history) {
    properties.try_emplace(kDeleteAfterCommitProperty, "true");
    properties.try_emplace("write.metadata.previous-versions-max", "20");
  }
}

DueWork find_due_work(const Subject& subject, std::int64_t now_ms, const MaintenanceOptions& options) {
  const TableMetadata& metadata = *subject.table.metadata;
  if (const iceberg::Properties changed = properties_to_record(subject, options); !changed.empty()) {
    check_retention({.properties = changed});
    return {.needs_properties = true};
  }
  const AutoMode mode = auto_mode_of(metadata);
  if (mode == AutoMode::Off || metadata.head() == nullptr) {
    return {};
  }
  const catalog::Abilities abilities = subject.abilities();
  const LastRound last(metadata);
  DueWork due{.needs_snapshot = is_state_ageing(metadata, now_ms, abilities)};
  if (is_compaction_due(metadata, last, now_ms, abilities.is_managed)) {
    due.steps = {Step::Compact, Step::Index, Step::Manifests};
    // For its old metadata files.
    if (mode == AutoMode::Lossless) {
      due.steps.insert(Step::Expire);
    }
  }
  const auto is_allowed = [&](Step step) {
    return options.steps.contains(step) && !why_skipped(step, metadata, abilities);
  };
  if (mode == AutoMode::All && is_allowed(Step::Expire)) {
    const Retention retention{
        .max_age_ms = options.expire_older_than_ms, .is_automatic = true, .is_managed = abilities.is_managed};
    const Outlived outlived = find_outlived(metadata, now_ms, retention);
    const std::int64_t count = std::ssize(outlived.snapshots) + outlived.held_for_state;
    // Expiry reads the manifests of all that stay, so it waits until it has a good share to remove.
    const bool are_many = count >= std::max(kCommitsBetweenRounds, std::ssize(metadata.snapshots) / 4);
    if (are_many || (count + std::ssize(outlived.refs) > 0 && now_ms - last.expired_ms >= kDayMs)) {
      due.steps.insert(Step::Expire);
    }
    due.is_expiry_overdue = are_many && count >= std::ssize(metadata.snapshots) / 2;
    due.needs_snapshot |= needs_snapshot_to_keep(metadata, now_ms, max_snapshot_age_ms(metadata, retention));
  }
  if (mode == AutoMode::All && now_ms - last.orphans_ms >= kOrphanAgeMs) {
    due.steps.insert(Step::Orphans);
  }
  std::erase_if(due.steps, std::not_fn(is_allowed));
  return due;
}

MaintenanceResult maintain_if_due(const Context& context, Subject& subject, MaintenanceOptions options) {
  MaintenanceResult result{.table = subject.table.name};
  try {
    const auto due_now = [&] { return find_due_work(subject, context.clock.now_ms(), options); };
    if (due_now().empty()) {
      return result;
    }
    // Someone else may have done it since.
    reload(subject);
    if (due_now().needs_properties) {
      result = maintain(context, subject, {.steps = {}, .table_properties = options.table_properties});
      if (result.error) {
        return result;
      }
      // A catalog may have refused one, which must not hold up the rest.
      options.table_properties.clear();
    }
    commit_replacement(context, subject, [&](const iceberg::Table& table) {
      // A state that only earlier metadata files still vouch for is saved before they go.
      const Subject latest{.catalog = subject.catalog,
                           .name = subject.name,
                           .table = commit::with_recovered_state(context, table, subject.abilities())};
      return find_due_work(latest, context.clock.now_ms(), options).needs_snapshot ? std::optional(Replacement{})
                                                                                   : std::nullopt;
    });
    options.steps = due_now().steps;
    options.is_automatic = true;
    if (options.steps.empty()) {
      return result;
    }
    result = maintain(context, subject, options);
    // Any other failure would only repeat, so it waits for its next turn as a success does.
    if (!result.error ||
        (result.error->kind() != ErrorKind::Transient && result.error->kind() != ErrorKind::Interrupted)) {
      record_round(context, subject, options.steps);
    }
  } catch (const Error& error) {
    result.error = result.error.value_or(error.at(result.table));
  }
  return result;
}

bool renew_head(const Context& context, Subject subject) {
  const catalog::Abilities abilities = subject.abilities();
  const auto is_due = [&](const iceberg::Table& table) {
    const TableMetadata& metadata = *table.metadata;
    return metadata.head() != nullptr && metadata.format_version >= 2 && auto_mode_of(metadata) != AutoMode::Off &&
           context.clock.now_ms() - metadata.head()->timestamp_ms >= kRefreshAfterMs;
  };
  if (!abilities.is_managed || abilities.is_read_only || !is_due(subject.table)) {
    return false;
  }
  reload(subject);
  commit_replacement(context, subject, [&](const iceberg::Table& table) {
    return is_due(table) ? std::optional(Replacement{}) : std::nullopt;
  });
  return true;
}

void maintain_own_table(const Context& context, Subject subject, std::int64_t kept_ms) {
  if (const std::optional<Error> error = maintain_if_due(context, subject, {.expire_older_than_ms = kept_ms}).error) {
    context.events.warn("Could not maintain {}", error->message());
  }
}

}  // namespace floeline::maintenance
