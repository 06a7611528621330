#include "simulation/history.h"

#include <algorithm>

#include "commit/state.h"
#include "simulation/deployment.h"

namespace floeline::simulation {
namespace {

using catalog::CommitResult;
using std::chrono::hours;

constexpr std::int64_t kIds = 12;
/// Ids from here on are the outsider's own, so that its rows in an upsert target never meet the source's.
constexpr std::int64_t kForeignId = 100;

/// What befalls a deployment: who runs when, each fault, what others do, and the recovery.
class History {
 public:
  explicit History(Deployment& world) : world_(world) {
    world_.faults.at = [this](std::string_view moment) { at_call(moment); };
    world_.faults.commit = [this](const auto& make) { return at_commit(make); };
  }

  void play() {
    for (int episodes = dice_.between(2, 4); episodes > 0; --episodes) {
      play_episode();
    }
    recover();
  }

 private:
  // What happens around each call that an actor makes.

  void at_call(std::string_view moment) {
    if (!world_.scheduler.current() || world_.violation) {
      return;
    }
    // The races that matter are around commits, which are few among the calls.
    const int boost = moment.starts_with("commit") ? 6 : 1;
    if (dice_.one_in(std::max(2, world_.calls_per_switch / boost))) {
      world_.scheduler.yield();
    }
    // A bounded number, since no writer can finish against a rival that never pauses.
    if (intrusions_left_ > 0 && dice_.one_in(world_.calls_per_intrusion / boost)) {
      --intrusions_left_;
      intrude();
    }
    if (!in_flight_.empty() && dice_.one_in(12 / boost)) {
      land_late_commit();
    }
    if (world_.followed_table && dice_.one_in(20)) {
      world_.destinations.search.land_late_requests();
    }
    Actor& actor = actors_[*world_.scheduler.current()];
    if (actor.calls++ == actor.last_call) {
      world_.tell("crash", moment);
    }
    const bool is_dead = actor.last_call && actor.calls > *actor.last_call;
    if (is_dead || (actor.calls_per_failure > 0 && dice_.one_in(actor.calls_per_failure))) {
      actor.has_met_fault = true;
      throw Error(ErrorKind::Transient, "a fault at {}", moment);
    }
  }

  CommitResult at_commit(const std::function<CommitResult()>& make) {
    if (!world_.scheduler.current() || world_.violation || !actors_[*world_.scheduler.current()].loses_replies ||
        !dice_.one_in(3)) {
      return make();
    }
    if (dice_.one_in(2)) {
      world_.tell("commit delayed");
      in_flight_.push_back(make);
    } else if (dice_.one_in(4)) {
      world_.tell("commit lost");
    } else {
      world_.tell("reply lost");
      make();
    }
    return {.outcome = CommitResult::Outcome::Unknown, .reason = "no reply"};
  }

  void land_late_commit() {
    const auto chosen = in_flight_.begin() + dice_.between(0, static_cast<int>(in_flight_.size()) - 1);
    const auto make = *chosen;
    in_flight_.erase(chosen);
    world_.tell(make().outcome == CommitResult::Outcome::Committed ? "late commit lands" : "late commit conflicts");
  }

  // What others do.

  std::map<std::int64_t, std::optional<Row>> choose_rows(std::int64_t first_id, int count, bool may_fail_audit) {
    std::map<std::int64_t, std::optional<Row>> rows;
    for (int i = 0; i < count; ++i) {
      const auto id = first_id + static_cast<std::int64_t>(world_.random.below(kIds));
      rows[id] = dice_.one_in(4) ? std::nullopt
                                 : std::optional(Row{id, dice_.between(0, 3),
                                                     may_fail_audit && dice_.one_in(40) ? -1 : dice_.between(0, 20)});
    }
    return rows;
  }

  [[nodiscard]] Rows source_rows() const {
    return world_.model.rows_at(commit::id_of(world_.outsider.find(kSource)->metadata->head()));
  }

  void change_source(bool is_last) {
    auto rows = choose_rows(0, dice_.between(1, 7), !is_last);
    for (const auto& [id, group, value] : source_rows()) {
      if (value < 0 && (is_last || !dice_.one_in(3))) {
        rows[id] = Row{id, group, 1};
      }
    }
    world_.as_outsider("source changes", kSource, [&] { world_.outsider.write(kSource, rows); });
  }

  void harm_index(const std::string& table) {
    using enum Outsider::Harm;
    const Outsider::Harm harm = dice_.any_of({Lose, Corrupt, Corrupt, Truncate, Swap});
    if (world_.outsider.harm_index(table, harm)) {
      world_.tell(harm == Lose ? "segment lost" : "segment damaged", table);
    }
  }

  void intrude() {
    const std::string table = world_.any_table();
    if (dice_.one_in(3)) {
      harm_index(table);
    }
    const int choice = dice_.between(0, 9);
    if (choice < 4) {
      world_.as_outsider("foreign compaction", table, [&] { world_.outsider.compact(table, /*skips_one_in=*/4); });
    } else if (choice < 7 && table == kSource) {
      change_source(false);
    } else if (choice < 7 && !is_state(table)) {
      const std::int64_t first_id = is_sync(world_.kinds.at(table)) ? 0 : kForeignId;
      world_.as_outsider("foreign write", table,
                         [&] { world_.outsider.write(table, choose_rows(first_id, 2, false)); });
    } else if (choice < 8) {
      world_.as_outsider("foreign rollback", table, [&] { world_.outsider.roll_back(table, /*most_commits=*/3); });
    } else {
      // Snapshots are kept for at least as long as a run takes.
      world_.as_outsider("foreign expiry", table,
                         [&] { world_.outsider.expire(table, episode_started_ms_, dice_.one_in(4)); });
    }
  }

  // What the actors do.

  void act(std::size_t index) {
    Actor& actor = actors_[index];
    Machines::Machine& machine = world_.machines.actors.at(index);
    std::optional<Error> error;
    try {
      error = actor.task == Task::Maintain
                  ? world_.maintain(machine)
                  : world_.perform(actor.task, machine, {.resume = dice_.one_in(2)}, actor.resync).failure();
    } catch (...) {
      error = current_error();
    }
    if (error && !is_excused(actor, *error) && !world_.violation) {
      world_.violation = {fmt::format("Without a fault of its own, every process finishes: {}: {}",
                                      to_string(error->kind()), error->message())};
    }
  }

  Actor choose_actor(bool is_first) {
    using enum Task;
    Actor actor{.task = is_first ? dice_.any_of({Run, Run, Run, Run, Run, FullRun, Stage})
                                 : dice_.any_of({Run, Run, Maintain, Maintain, Publish, Rollback})};
    if (is_first && has_staged_ && !dice_.one_in(4)) {
      actor.task = Publish;
    }
    if (dice_.one_in(3)) {
      actor.last_call = dice_.between(0, dice_.any_of({20, 50, 90}) * (world_.spark ? 4 : 1));
    }
    actor.calls_per_failure = dice_.one_in(6) ? 30 : 0;
    actor.loses_replies = dice_.one_in(3);
    if (world_.followed_table && actor.last_call && dice_.one_in(2)) {
      // Sinks come after all the calls of the run.
      *actor.last_call += dice_.between(30, 120);
    }
    if (world_.followed_table && actor.task == Run && dice_.one_in(6)) {
      actor.resync = {dice_.any_of({"topic", "index"})};
    }
    return actor;
  }

  void play_episode() {
    if (dice_.one_in(4)) {
      while (!in_flight_.empty()) {
        land_late_commit();
      }
      world_.tell("time passes");
      world_.machines.clock->sleep(dice_.any_of({hours(2), hours(2), hours(100)}));
    }
    // A commit that is still on its way belongs to a run that is still going, as far as expiry must care.
    episode_started_ms_ = in_flight_.empty() ? world_.machines.clock->now_ms() : episode_started_ms_;
    if (source_rows().empty() || !dice_.one_in(4)) {
      change_source(false);
    }
    if (dice_.one_in(has_staged_ ? 2 : 5)) {
      intrude();
    }
    if (dice_.one_in(3)) {
      harm_index(world_.any_table());
    }
    intrusions_left_ = dice_.between(0, 3);
    actors_.clear();
    std::vector<std::function<void()>> bodies;
    for (int count = dice_.any_of({1, 1, 2, 2, 3}); count > 0; --count) {
      bodies.emplace_back([this, index = actors_.size()] { act(index); });
      actors_.push_back(choose_actor(actors_.empty()));
    }
    has_staged_ = actors_.front().task == Task::Stage;
    world_.scheduler.run(bodies);
    world_.stop_on_violation();
  }

  /// The faults end and the source is put right. Running again must then be all it takes.
  void recover() {
    while (!in_flight_.empty()) {
      land_late_commit();
    }
    if (dice_.one_in(2) || std::ranges::any_of(source_rows(), [](const Row& row) { return row[2] < 0; })) {
      change_source(true);
    }
    Machines::Machine& machine = world_.machines.actors.front();
    pipeline::RunResult result = world_.perform(Task::Run, machine, {.resume = true});
    if (result.error && result.error->message().contains("Cannot continue")) {
      if (!world_.story.contains("foreign ") &&
          !(world_.catalog->has_service || world_.story.contains("time passes"))) {
        throw Violation{"Only what others did can make a run ask where to start"};
      }
      world_.author = Model::Author::AdoptingRun;
      result = world_.perform(Task::Run, machine, {.adopt = {"recompute"}, .resume = true});
    }
    world_.stop_on_violation();
    if (result.error) {
      throw Violation{"Running again is the whole recovery"};
    }
    for (const catalog::TableName& name : world_.catalog->list()) {
      const iceberg::Table table = *world_.outsider.find(name.to_string());
      for (const std::string& location : files_reached(world_.observer, table)) {
        world_.storage->open(location);
      }
      if (table.name != kSource && !is_state(table.name)) {
        world_.model.check_current(table, *world_.outsider.find(kSource));
      }
    }
    if (world_.followed_table) {
      recover_sinks(result);
    }
  }

  void recover_sinks(pipeline::RunResult result) {
    for (const sinks::Report& sink : std::vector(result.sinks)) {
      if (sink.error && sink.error->message().contains("which it needs to go on")) {
        world_.tell("resync after expiry");
        result = world_.perform(Task::Run, world_.machines.actors.front(), {}, {sink.sink});
      }
    }
    world_.destinations.search.land_late_requests();
    world_.stop_on_violation();
    const Rows& rows =
        world_.model.rows_at(commit::id_of(world_.outsider.find(*world_.followed_table)->metadata->head()));
    if (result.failure() || world_.destinations.topic_rows() != rows || world_.destinations.index_rows() != rows) {
      throw Violation{"Running again brings each sink up to the table"};
    }
  }

  Deployment& world_;
  Dice dice_{world_.random};
  int intrusions_left_ = 0;

  std::vector<Actor> actors_;
  std::vector<std::function<CommitResult()>> in_flight_;
  std::int64_t episode_started_ms_ = 0;
  bool has_staged_ = false;
};

}  // namespace

Simulator::Simulator() : machines_(std::make_unique<Machines>()) {}
Simulator::~Simulator() = default;

std::optional<std::string> Simulator::play(std::uint64_t seed, Tally& tally) {
  machines_->clock.emplace();
  machines_->random.emplace(seed);
  story_.clear();
  try {
    Deployment world(*machines_, tally, story_);
    world.set_up_at_random(/*has_sinks=*/seed % 4 == 0, /*has_cluster=*/seed % 8 == 1);
    History(world).play();
    return std::nullopt;
  } catch (const Violation& violation) {
    return story_ + "BROKEN: " + violation.what;
  } catch (const Error& error) {
    return story_ + "BROKEN: Every snapshot's files are there: " + error.message();
  }
}

}  // namespace floeline::simulation
