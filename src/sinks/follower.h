#pragma once

#include "config/pipeline.h"
#include "sinks/enrolment.h"
#include "sinks/report.h"
#include "sinks/shape.h"

namespace floeline::sinks {

/// Keeps one sink up to date with one table. The published table is the outbox: nothing is stored for the sink but its
/// position. It keeps its connection from one call to the next. For one thread at a time.
class Follower {
 public:
  /// The references must outlive the follower. `resync_command` is what the user would type, for messages.
  Follower(const Context& context, catalog::Catalog& catalog, const config::Target& target, const config::Sink& config,
           Opener open, std::string resync_command);

  /// Makes the next catch_up() send every row again, and delete any other that the destination holds.
  void ask_for_resync() { must_resync_ = true; }

  /// Records where a new sink starts. Call it before publishing. It never contacts the destination.
  void enrol();
  /// Delivers whatever main has and the sink lacks. A failure is returned in the report, not thrown.
  Report catch_up();
  /// Measures how far the sink is behind, without changing the table or the destination.
  Lag lag();

 private:
  Sink& sink();
  [[nodiscard]] Error named(const Error& error) const;
  [[nodiscard]] Error needing_resync(ErrorKind kind, std::string_view reason) const;
  [[nodiscard]] std::optional<config::Sink::Start> start() const;
  Shape shape_in(const iceberg::Table& table);

  void check_owner(const std::optional<Position>& position, const iceberg::Table& table) const;
  void check_usable(const Position& position, const iceberg::Table& table);
  void check_readable(const iceberg::Table& table, std::optional<iceberg::SnapshotId> from,
                      std::optional<iceberg::SnapshotId> to) const;

  void take_over(const iceberg::Table& seen);
  void begin(const iceberg::Table& table, const Position& position, bool is_resumed);
  void record(const iceberg::Table& table, const Position& position);
  void finish_move(const iceberg::Table& table, Position& position);
  void arrive(const iceberg::Table& table);
  bool rival_arrives(const iceberg::Table& goal, std::int64_t patience_ms);

  const Context& context_;
  catalog::Catalog& catalog_;
  const config::Target& target_;
  const config::Sink& config_;
  Opener open_;
  std::string resync_command_;
  Enrolment enrolment_;
  std::unique_ptr<Sink> sink_;
  bool must_resync_ = false;
  Report report_;
  /// When the sink was last seen to be current.
  std::int64_t arrived_ms_ = 0;
};

}  // namespace floeline::sinks
