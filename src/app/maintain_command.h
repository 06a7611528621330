#pragma once

#include "io/mapped_storage.h"
#include "maintenance/doctor/doctor.h"
#include "pipeline/environment.h"

namespace floeline::app {

constexpr std::int64_t kDefaultMaintenanceIntervalMs = 60'000;

struct MaintainCommand {
  std::vector<config::TableRef> tables;
  maintenance::MaintenanceOptions options;
  /// Narrows compaction to the partitions that may hold such rows.
  std::optional<std::string> where;
  /// Keeps going, this long after each round.
  bool follows = false;
  std::int64_t interval_ms = kDefaultMaintenanceIntervalMs;
};

using MaintenanceReporter = std::function<void(const maintenance::MaintenanceResult&)>;

/// Maintains each table and reports it. When following, quiet rounds are not reported, and only a failure that will not
/// pass ends it. Gives the failure that matters most, if any.
std::optional<ErrorKind> maintain_tables(const pipeline::Environment& environment, const MaintainCommand& command,
                                         const MaintenanceReporter& report);

/// One table's maintenance over many rounds. The steps that read all of its history are not done in every round.
class Upkeep {
 public:
  Upkeep(config::TableRef table, const MaintainCommand& command);
  /// For a target with `maintenance:`, in a pipeline with these settings for Spark.
  Upkeep(const config::Target& target, std::optional<config::Spark> spark);

  /// Whether the interval has passed since the last round.
  [[nodiscard]] bool is_due(const Context& context) const;
  /// A failure is in the result.
  maintenance::MaintenanceResult run_round(const pipeline::Environment& environment);

 private:
  [[nodiscard]] std::int64_t period_ms(maintenance::Step step) const;

  config::TableRef table_;
  MaintainCommand command_;
  std::optional<config::Spark> spark_;
  /// Not for a target, since every run would then read its index whole. Its writes find damage for themselves.
  bool verifies_indexes_ = false;
  std::optional<std::int64_t> last_round_ms_;
  std::map<maintenance::Step, std::int64_t> last_done_ms_;
};

struct DoctorCommand {
  /// A table's name, or a metadata file.
  std::string table;
  std::vector<io::PathMapping> mappings;
};

struct DoctorReport {
  maintenance::Diagnosis diagnosis;
  /// What goes before a finding's flags to make its command.
  std::string command;
};

DoctorReport doctor(const pipeline::Environment& environment, const DoctorCommand& command);

}  // namespace floeline::app
