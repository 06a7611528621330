#pragma once

// A write mode is one file in this folder, and one line in write_mode.cc.

#include <expected>

#include "sources/input.h"
#include "sql/analysis/scope.h"

namespace floeline::pipeline {

class RunContext;
class Strategy;
class TargetTable;
struct Environment;
struct Intent;
struct RunIdentity;
struct SideTable;
struct TargetPlan;

using StrategyPtr = std::shared_ptr<const Strategy>;
/// A result, or why the target must be recomputed instead.
template <typename Result>
using OrObstacle = std::expected<Result, sources::Obstacle>;

/// The tables that a write mode keeps beside its target, and publishes just before it.
class SideTables {
 public:
  virtual ~SideTables() = default;

  /// Those with something to publish.
  [[nodiscard]] virtual std::vector<SideTable*> changed_tables() = 0;
  /// Whether the run's changes still hold, now that the target has become `table`.
  [[nodiscard]] virtual bool still_applies(const iceberg::Table& table) const = 0;
  /// Whether the run's rows were made from the stored ones.
  [[nodiscard]] virtual bool has_folded() const = 0;
};

/// How a run's rows meet those that a table holds. It has no state.
class WriteMode {
 public:
  WriteMode(std::string_view name, sources::WriteTraits traits, std::string_view effect_of_recompute)
      : name(name), traits(traits), effect_of_recompute(effect_of_recompute) {}
  virtual ~WriteMode() = default;

  /// For a plan whose target has its shape.
  [[nodiscard]] virtual data::MergeRules merge_rules(const TargetPlan& plan) const = 0;

  /// These throw Config if the mode cannot serve the target. Its inputs are opened between the two.
  virtual void check_settings(const sources::TargetInfo& target) const;
  virtual void check_query(const TargetPlan& /*plan*/) const {}

  // For a target that reads its sources whole, and not in batches.

  /// Why the published state says too little of the rows, whatever has changed in the sources.
  [[nodiscard]] virtual std::optional<sources::Obstacle> why_recompute(const RunContext& /*run_context*/,
                                                                       const TargetPlan& /*plan*/) const {
    return std::nullopt;
  }
  /// The result columns that confine a change of the input. The inputs are bound.
  [[nodiscard]] virtual OrObstacle<sql::Scope> find_scope(RunContext& run_context, const TargetPlan& plan,
                                                          const sources::VersionedInput& input) const;
  /// The strategy that reads only what has changed. By default, that by scope.
  [[nodiscard]] virtual OrObstacle<StrategyPtr> incremental(RunContext& run_context, const TargetPlan& plan) const;
  [[nodiscard]] virtual StrategyPtr recompute(const TargetPlan& plan) const;

  /// Sets the intent's rows, which are all there, against what earlier runs left beside the target. Null if the mode
  /// keeps nothing there. Everything must outlive the result.
  [[nodiscard]] virtual std::unique_ptr<SideTables> side_tables(const Environment& /*environment*/,
                                                                const RunIdentity& /*run*/,
                                                                const TargetTable& /*target*/,
                                                                Intent& /*intent*/) const {
    return nullptr;
  }

  /// As `write:` spells it.
  const std::string_view name;
  const sources::WriteTraits traits;
  /// What `--adopt recompute` does to the table, for a message.
  const std::string_view effect_of_recompute;
};

std::vector<std::string_view> write_mode_names();
const WriteMode& write_mode_named(std::string_view name);

/// The one that the target names, or else the default for what it reads.
const WriteMode& choose_write_mode(const config::Target& config, bool reads_batches, bool has_identifier);

}  // namespace floeline::pipeline
