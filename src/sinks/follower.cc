#include "sinks/follower.h"

#include <algorithm>
#include <filesystem>

#include "base/fenced.h"
#include "base/text.h"
#include "commit/state.h"
#include "iceberg/types/field_names.h"
#include "io/local_storage.h"
#include "sinks/transfer.h"

namespace floeline::sinks {
namespace {

using commit::id_of;
using iceberg::Table;

constexpr const char* kPositionIsGone = "Its position is gone from the destination, or this is another server";
constexpr int kMostTakeovers = 6;
constexpr std::int64_t kFirstPatienceMs = 2'000;
/// While nothing is published, the destination is checked for a lost position or lost data only this often.
constexpr std::int64_t kQuietCheckMs = 60'000;

/// Whether the table is a local copy of the one that the sink follows, which has the same UUID. If the original is
/// gone, the table was moved instead.
bool is_copy(const Position& position, const Table& table) {
  if (!position.table_location.starts_with("file:") || !table.metadata->location.starts_with("file:")) {
    return false;
  }
  const std::string original = io::local_path(position.table_location);
  std::error_code ignored;
  return position.table_location != table.metadata->location && std::filesystem::exists(original, ignored) &&
         !std::filesystem::equivalent(original, io::local_path(table.metadata->location), ignored);
}

bool is_at_rest(const Position& position, const Table& table) {
  return !position.move && position.at == id_of(table.metadata->head());
}

/// Whether a column that was sent to the destination has since been dropped or changed its type. That need not change
/// any row, and an index cannot change a field's mapping, so only a resync brings the destination in line.
bool holds_replaced_column(const Position& position, const Table& table, const config::Sink& config) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const auto schema_at = [&](const iceberg::Snapshot* snapshot) {
    return snapshot != nullptr && snapshot->schema_id ? &metadata.schema(*snapshot->schema_id) : nullptr;
  };
  const iceberg::Schema* now = schema_at(metadata.head());
  const auto has_lost_from = [&](std::optional<iceberg::SnapshotId> id) {
    const iceberg::Schema* then = schema_at(metadata.snapshot(id));
    if (now == nullptr || then == nullptr || then == now) {
      return false;
    }
    iceberg::Schema sent = *then;
    std::erase_if(sent.fields, [&](const iceberg::Field& field) {
      return !config.columns.empty() && std::ranges::none_of(config.columns, [&](const std::string& name) {
        return equals_ignoring_case(name, field.name);
      });
    });
    return std::ranges::any_of(iceberg::named_fields(sent),
                               [&](const iceberg::NamedField& named) { return now->find(named.field->id) == nullptr; });
  };
  return has_lost_from(position.at) || (position.move && has_lost_from(position.move->to));
}

}  // namespace

Follower::Follower(const Context& context, catalog::Catalog& catalog, const config::Target& target,
                   const config::Sink& config, Opener open, std::string resync_command)
    : context_(context),
      catalog_(catalog),
      target_(target),
      config_(config),
      open_(std::move(open)),
      resync_command_(std::move(resync_command)),
      enrolment_(context, catalog, target.table.name, config) {}

Sink& Follower::sink() {
  if (!sink_) {
    sink_ = open_(context_, config_);
  }
  return *sink_;
}

Error Follower::named(const Error& error) const {
  const Error ours = error.at(fmt::format("Sink {}", printable(config_.name, 300)));
  return error.kind() == ErrorKind::Config ? ours.at(config_.place) : ours;
}

Error Follower::needing_resync(ErrorKind kind, std::string_view reason) const {
  return Error(kind, "{}", reason).with_hint("Send every row again with: {}", resync_command_);
}

std::optional<config::Sink::Start> Follower::start() const {
  return must_resync_ ? config::Sink::Start::Beginning : config_.start;
}

Shape Follower::shape_in(const Table& table) {
  // A history's own identifier tells the versions of a row apart too.
  return shape_of(table.metadata->schema(),
                  target_.write == "history" ? std::vector<std::string>{} : target_.identifier, config_,
                  sink().encoding());
}

void Follower::enrol() {
  try {
    if (const std::optional<Table> table = catalog_.find(target_.table.name)) {
      enrolment_.require(*table, start());
    }
  } catch (const Error& error) {
    throw named(error);
  }
}

void Follower::check_owner(const std::optional<Position>& position, const Table& table) const {
  if (!position || (position->table_uuid == table.metadata->uuid && !is_copy(*position, table))) {
    return;
  }
  if (position->table_location != table.metadata->location) {
    throw Error(ErrorKind::Config, "It follows another table, the one at {} with the UUID {}",
                printable(position->table_location, 400), printable(position->table_uuid))
        .with_hint(
            "Give this pipeline a destination of its own. To take that one over, delete {} and run with --resync.",
            sink_->position_place());
  }
  if (!must_resync_) {
    throw needing_resync(ErrorKind::Config,
                         fmt::format("It follows another table: {} was dropped and created again", table.name));
  }
}

void Follower::check_usable(const Position& position, const Table& table) {
  if (!position.loss.empty()) {
    throw needing_resync(ErrorKind::NotFound, position.loss);
  }
  if (const std::string layout = shape_in(table).layout; layout != position.layout) {
    throw needing_resync(ErrorKind::Config, fmt::format("It holds {}, and is now to get {}",
                                                        printable(position.layout, 400), printable(layout, 400)));
  }
}

void Follower::check_readable(const Table& table, std::optional<iceberg::SnapshotId> from,
                              std::optional<iceberg::SnapshotId> to) const {
  const auto is_gone = [&](auto id) { return id && table.metadata->snapshot(id) == nullptr; };
  if (is_gone(to) || (is_gone(from) && !commit::rows_are_same(*table.metadata, from, table.metadata->snapshot(to)))) {
    throw needing_resync(ErrorKind::NotFound, fmt::format("Snapshot {} of {}, which it needs to go on, has expired",
                                                          is_gone(to) ? *to : *from, table.name));
  }
}

Report Follower::catch_up() {
  const Report last = std::exchange(report_, {.sink = config_.name, .table = target_.table.to_string()});
  try {
    std::optional<Table> table = catalog_.find(target_.table.name);
    const std::optional<iceberg::SnapshotId> head = table ? id_of(table->metadata->head()) : std::nullopt;
    const bool is_quiet = last.is_current && head && last.snapshot_id == head && !must_resync_ &&
                          context_.clock.now_ms() - arrived_ms_ < kQuietCheckMs;
    if (!table || is_quiet) {
      report_.is_current = true;
      report_.snapshot_id = head;
    }
    for (int takeovers = 0; !report_.is_current; ++takeovers) {
      try {
        take_over(*table);
      } catch (const Fenced&) {
        sink_.reset();
        // Wait for the rival first: two runs that kept fencing each other would both get nowhere.
        if (rival_arrives(*table, kFirstPatienceMs << takeovers)) {
          break;
        }
        if (takeovers == kMostTakeovers) {
          throw;
        }
        table = catalog_.load(target_.table.name);
      }
    }
  } catch (...) {
    sink_.reset();
    report_.is_current = false;
    report_.error = named(current_error());
  }
  return report_;
}

void Follower::take_over(const Table& seen) {
  const Enrolment::Entry entry = enrolment_.require(seen, start());
  std::ignore = shape_in(seen);
  // Peeking before claiming keeps a copy of the project, or a run with nothing to send, from fencing a live delivery.
  std::optional<Position> position = sink().peek();
  check_owner(position, seen);
  if (position && !must_resync_ && is_at_rest(*position, seen)) {
    check_usable(*position, seen);
    enrolment_.pin(seen, seen.metadata->head());
    return arrive(seen);
  }

  position = sink().claim();
  // Reload only after the claim. Otherwise the position could be ahead of main as loaded, and the sink would move back.
  const Table table = catalog_.load(target_.table.name);
  if (table.metadata->uuid != seen.metadata->uuid) {
    throw Fenced("the table was replaced");
  }
  check_owner(position, table);
  if (position) {
    position->table_location = table.metadata->location;
  }
  const std::optional<iceberg::SnapshotId> head = id_of(table.metadata->head());
  if (!position && entry.has_started && !must_resync_) {
    throw needing_resync(ErrorKind::NotFound, kPositionIsGone);
  }
  if (position && !must_resync_ && holds_replaced_column(*position, table, config_)) {
    check_usable(*position, table);
    context_.events.info("Sink {}: sending every row again, since a column of {} was dropped or changed its type",
                         printable(config_.name, 300), table.name);
    must_resync_ = true;
  }
  if (!position || must_resync_) {
    position = {.table_uuid = table.metadata->uuid,
                .table_location = table.metadata->location,
                .layout = shape_in(table).layout,
                .at = must_resync_ ? std::nullopt : entry.start,
                .move = Move{.to = head, .is_resync = must_resync_}};
    record(table, *position);
    must_resync_ = false;
  } else if (check_usable(*position, table); position->move) {
    check_readable(table, position->at, position->move->to);
    begin(table, *position, true);
  }

  while (!is_at_rest(*position, table)) {
    if (position->move) {
      finish_move(table, *position);
    } else if (commit::rows_are_same(*table.metadata, position->at, table.metadata->head())) {
      position->at = head;
      enrolment_.pin(table, table.metadata->head());
      sink().commit(*position);
    } else {
      position->move = {.to = head};
      record(table, *position);
    }
  }
  arrive(table);
}

void Follower::begin(const Table& table, const Position& position, bool is_resumed) {
  sink().begin({.table = target_.table.name.to_string(),
                .schema = shape_in(table).sent(),
                .to = table.metadata->snapshot(position.move->to),
                .is_resync = position.move->is_resync,
                .is_resumed = is_resumed});
}

void Follower::record(const Table& table, const Position& position) {
  check_readable(table, position.at, position.move->to);
  enrolment_.pin(table, table.metadata->snapshot(position.move->to));
  begin(table, position, false);
  sink().commit(position);
}

void Follower::finish_move(const Table& table, Position& position) {
  const Shape shape = shape_in(table);
  const bool has_debts = !transfer(context_, table, shape, config_, position, sink(), report_);
  position.at = std::exchange(position.move, std::nullopt)->to;
  if (has_debts) {
    // The next range replaces the refused rows, so it is recorded in the same commit that ends this one.
    position.move = {.to = id_of(table.metadata->head())};
    enrolment_.pin(table, table.metadata->head());
    sink().commit(position);
    begin(table, position, true);
  }
}

void Follower::arrive(const Table& table) {
  enrolment_.note_arrival(table);
  report_.is_current = true;
  report_.snapshot_id = id_of(table.metadata->head());
  arrived_ms_ = context_.clock.now_ms();
}

/// Whether another process brings the sink up to `goal`. Gives up once the position is unchanged for `patience_ms`.
bool Follower::rival_arrives(const Table& goal, std::int64_t patience_ms) {
  constexpr std::int64_t kLooks = 10;
  std::optional<Position> last;
  for (std::int64_t look = 0; look < kLooks; ++look) {
    const auto pause_ms = static_cast<std::uint64_t>(patience_ms / kLooks);
    context_.sleep(static_cast<std::int64_t>((pause_ms / 2) + context_.random.below(pause_ms)));
    const std::optional<Position> position = sink().peek();
    if (position == std::exchange(last, position)) {
      continue;
    }
    look = 0;
    const Table table = catalog_.load(target_.table.name);
    const std::vector<const iceberg::Snapshot*> line = table.metadata->ancestry(table.metadata->head());
    const auto place_of = [&](auto id) { return std::ranges::find(line, id, id_of); };
    const auto wanted = place_of(id_of(goal.metadata->head()));
    if (position && !position->move && wanted != line.end() && place_of(position->at) <= wanted) {
      if (must_resync_) {
        // The rival has finished, but it did not do the resync that was asked for.
        return false;
      }
      check_usable(*position, table);
      report_.is_current = true;
      report_.snapshot_id = position->at;
      return true;
    }
  }
  return false;
}

Lag Follower::lag() {
  Lag lag;
  std::optional<Table> table;
  bool is_midway = false;
  try {
    table = catalog_.find(target_.table.name);
    if (!table) {
      return lag;
    }
    const std::optional<Enrolment::Entry> entry = enrolment_.find(*table);
    const bool has_started = entry && entry->has_started;
    const bool starts_now = !entry && config_.start == config::Sink::Start::Now;
    lag.snapshot_id = has_started  ? id_of(enrolment_.oldest_pin(*table))
                      : starts_now ? id_of(table->metadata->head())
                                   : entry.value_or(Enrolment::Entry{}).start;
    const std::optional<Position> position = sink().peek();
    table = catalog_.load(target_.table.name);
    check_owner(position, *table);
    if (position) {
      lag.snapshot_id = position->at;
      check_usable(*position, *table);
      check_readable(*table, position->at, position->move ? position->move->to : id_of(table->metadata->head()));
      is_midway = position->move.has_value();
    } else if (has_started) {
      throw needing_resync(ErrorKind::NotFound, kPositionIsGone);
    }
  } catch (...) {
    sink_.reset();
    lag.error = named(current_error());
  }
  if (table) {
    const iceberg::Snapshot* at = table->metadata->snapshot(lag.snapshot_id);
    lag.backlog = commit::backlog_after(*table->metadata, lag.snapshot_id, at == nullptr ? 0 : at->sequence_number);
    // Part of a range may have been sent, even though main is back at the sink's snapshot.
    if (is_midway && lag.backlog.commits == 0) {
      lag.backlog = {.commits = 1, .since_ms = table->metadata->last_updated_ms};
    }
  }
  return lag;
}

}  // namespace floeline::sinks
