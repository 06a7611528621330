#include "commit/publisher.h"

#include <algorithm>
#include <deque>

#include "base/timed_stage.h"
#include "commit/pending_snapshot.h"

namespace floeline::commit {
namespace {

using Outcome = catalog::CommitResult::Outcome;

/// Why an attempt ended early, or nothing if it succeeded.
using Setback = std::optional<std::string>;

Setback stage_and_audit(std::deque<PendingSnapshot>& pending, std::vector<Error> failures) {
  for (PendingSnapshot& snapshot : pending) {
    Setback setback;
    note_failure(failures, [&] {
      if (setback = snapshot.stage(); !setback) {
        snapshot.audit();
      }
    });
    if (setback && failures.empty()) {
      return setback;
    }
  }
  throw_if_any(failures);
  std::ranges::for_each(pending, &PendingSnapshot::prepare_companions);
  return std::nullopt;
}

Setback commit_together(std::span<PendingSnapshot* const> group) {
  std::vector<catalog::TableCommit> commits;
  for (PendingSnapshot* snapshot : group) {
    commits.push_back(snapshot->final_commit());
  }
  catalog::CommitResult result = group.front()->catalog().commit(commits);
  if (result.outcome != Outcome::Committed) {
    return result.reason;
  }
  for (std::size_t i = 0; i < group.size(); ++i) {
    group[i]->set_published(std::move(result.tables.at(i)));
  }
  return std::nullopt;
}

Setback commit_all(std::deque<PendingSnapshot>& pending) {
  std::vector<std::vector<PendingSnapshot*>> groups;
  for (PendingSnapshot& snapshot : pending) {
    if (!snapshot.is_waiting()) {
      continue;
    }
    if (Setback setback = snapshot.create_table()) {
      return setback;
    }
    auto group = std::ranges::find_if(
        groups, [&](const auto& other) { return &other.front()->catalog() == &snapshot.catalog(); });
    if (group == groups.end() || !snapshot.catalog().commits_several_tables()) {
      group = groups.emplace(groups.end());
    }
    group->push_back(&snapshot);
  }
  for (const auto& group : groups) {
    if (Setback setback = commit_together(group)) {
      return setback;
    }
  }
  return std::nullopt;
}

}  // namespace

void require_branches(const catalog::Catalog& catalog, const catalog::TableName& name) {
  if (const catalog::Abilities abilities = catalog.abilities(name); !abilities.has_refs) {
    throw Error(ErrorKind::Usage, "{} cannot be staged, since {}", name.to_string(),
                abilities.is_managed ? "the service that maintains it allows no branch" : "its catalog has no branches")
        .with_hint("Run it without --stage. Its audits still come before anything is published.");
  }
}

std::string new_run_id(Random& random) { return fmt::format("{:0{}x}", random.next(), kRunIdLength); }

bool publish(const Context& context, const Run& run, std::span<Participant> participants) {
  if (participants.empty()) {
    throw_if_any(run.failures);
    context.throw_if_stopped();
    return !run.before_publishing || run.before_publishing();
  }
  const TimedStage stage(context.events, "Committing");
  std::deque<PendingSnapshot> pending;
  for (Participant& participant : participants) {
    pending.emplace_back(context, run, participant);
  }
  for (int attempt = 0;; ++attempt) {
    Setback setback = stage_and_audit(pending, run.failures);
    if (!setback) {
      context.throw_if_stopped();
      if (run.before_publishing && !run.before_publishing()) {
        return false;
      }
      setback = commit_all(pending);
    }
    if (!setback) {
      for (const Participant& participant : participants) {
        if (participant.after_publishing && participant.published && !participant.branch) {
          participant.after_publishing();
        }
      }
      return true;
    }
    // A conflict and an unknown outcome are both settled by reloading the table. If a commit lands late after all,
    // either it or the retry fails, because both require the same main.
    back_off(context, attempt, *setback);
    if (!std::ranges::all_of(pending, &PendingSnapshot::refresh)) {
      return false;
    }
  }
}

void back_off(const Context& context, int attempt, std::string_view reason) {
  constexpr int kMostAttempts = 30;
  constexpr std::uint64_t kLongestWaitMs = 2'000;
  if (attempt + 1 >= kMostAttempts) {
    throw Error(ErrorKind::Transient, "Gave up committing after {} attempts: {}", kMostAttempts, reason)
        .with_hint("Run it again; it will find out what was published and finish the rest.");
  }
  context.sleep(
      static_cast<std::int64_t>(context.random.below(std::min(std::uint64_t{10} << attempt, kLongestWaitMs))));
}

}  // namespace floeline::commit
