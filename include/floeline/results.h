#pragma once

// What a Session's calls give and throw. Each `json` is what the command of the same name prints under --json, which
// has more than the members do. Later releases may add members at the end.

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace floeline {

struct TargetResult {
  std::string table;
  std::optional<std::int64_t> snapshot_id;
  /// Why it was recomputed. None if the run was incremental.
  std::optional<std::string> recompute_reason;
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
  std::int64_t quarantined = 0;
};

struct Result {
  std::string pipeline;
  std::string run_id;
  /// "published", "up_to_date" or "staged". That of a failure is "sink_behind", "audit_failed" or "failed".
  std::string outcome;
  std::int64_t data_bytes_read = 0;
  std::int64_t duration_ms = 0;
  std::vector<TargetResult> targets;
  std::string json;
};

struct TargetPlan {
  std::string table;
  /// "up_to_date", "incremental", "recompute" or "waiting".
  std::string strategy;
  std::string reason;
};

struct Plan {
  std::string pipeline;
  std::vector<TargetPlan> targets;
  std::string json;
};

/// What would make a table equal to another, or to its query.
struct TargetDifference {
  std::string table;
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
};

/// Of `verify` and `diff`.
struct Comparison {
  std::string pipeline;
  bool differs = false;
  std::vector<TargetDifference> targets;
  std::string json;
};

struct TestResult {
  std::string pipeline;
  std::string test;
  /// None if it passed.
  std::optional<std::string> failure;
  std::string json;
};

struct Status {
  std::string pipeline;
  /// "paused", "failing", "unknown", "staged", "never_run", "behind" or "up_to_date".
  std::string state;
  std::string json;
};

/// Of `maintain`, `alter`, `drop` and `erase`.
struct Report {
  std::string table;
  std::string outcome;
  std::string json;
};

struct Relation {
  /// `namespace.name`
  std::string name;
  bool is_view = false;
};

struct Comments {
  std::optional<std::string> table = {};
  std::map<std::string, std::string> columns = {};
};

/// A plain Failure, not one of the three kinds below, is a bug in Floeline.
class [[gnu::visibility("default")]] Failure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;

  /// As in the JSON output, such as "not_found".
  std::string kind;
  /// What to do about it.
  std::string hint;
  /// If a run began.
  std::optional<Result> result;
};

/// Wrong usage, configuration or input. Calling again will not help.
class [[gnu::visibility("default")]] InputError : public Failure {
 public:
  using Failure::Failure;
};

/// An audit failed, and nothing was published.
class [[gnu::visibility("default")]] AuditError : public Failure {
 public:
  using Failure::Failure;
};

/// A failure that may pass, a sink that is still behind, or Session::stop(). Call again.
class [[gnu::visibility("default")]] TransientError : public Failure {
 public:
  using Failure::Failure;
};

}  // namespace floeline
