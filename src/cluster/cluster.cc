#include "cluster/cluster.h"

#include <algorithm>

#include "base/hash.h"
#include "cluster/tasks/wire.h"
#include "remote/storage_factory.h"

namespace floeline::cluster {
namespace {

std::int64_t divided_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

/// Reports a stage's progress for as long as it lives.
class StageProgress {
 public:
  StageProgress(const Context& context, const std::string& name, std::size_t task_count)
      : context_(context),
        event_{.kind = Event::Kind::Progress, .text = name, .total = static_cast<std::int64_t>(task_count)} {
    context_.events.emit(event_);
  }
  ~StageProgress() {
    event_.done = event_.total;
    context_.events.emit(event_);
  }
  StageProgress(const StageProgress&) = delete;
  StageProgress& operator=(const StageProgress&) = delete;

  void operator()(std::size_t done) {
    context_.throw_if_stopped();
    if (std::cmp_greater(done, event_.done) && std::cmp_less(done, event_.total)) {
      event_.done = static_cast<std::int64_t>(done);
      context_.events.emit(event_);
    }
  }

 private:
  const Context& context_;
  Event event_;
};

}  // namespace

Cluster::Cluster(const Context& context, Scheduler& scheduler, config::Spark settings,
                 std::function<std::shared_ptr<io::Storage>()> open_scratch)
    : context_(context),
      scheduler_(scheduler),
      settings_(std::move(settings)),
      open_scratch_(std::move(open_scratch)) {}

Cluster::~Cluster() {
  for (Scratch& space : scratches_) {
    if (!space.is_shared) {
      remove(space);
    }
  }
}

std::size_t Cluster::slots() {
  return slots_ ? *slots_ : slots_.emplace(std::max<std::size_t>(1, scheduler_.start(settings_)));
}

std::size_t Cluster::task_count(std::int64_t rows) {
  const engine::Checkpoint* checkpoint = current_ == nullptr ? nullptr : current_->client.checkpoint;
  const auto width = static_cast<std::int64_t>(checkpoint != nullptr ? checkpoint->parallelism() : slots());
  const std::int64_t waves = divided_up(divided_up(rows, settings_.rows_per_task), width);
  return std::max<std::int64_t>(1, std::min(waves * width, rows / least_rows_per_task()));
}

std::vector<std::size_t> Cluster::divide(std::span<const std::int64_t> rows) {
  const std::int64_t total = std::ranges::fold_left(rows, std::int64_t{0}, std::plus());
  return bundle_starts(rows, divided_up(total, static_cast<std::int64_t>(task_count(total))));
}

Cluster::Scratch& Cluster::scratch() {
  ensure(current_ != nullptr, "a cluster is told whom it works for");
  Scratch& space = *current_;
  if (space.storage) {
    return space;
  }
  const std::string shared = space.client.checkpoint == nullptr ? "" : space.client.checkpoint->start_recording();
  space.is_shared = !shared.empty();
  const std::string name = space.is_shared ? fingerprint(shared).hex() : context_.random.uuid();
  if (settings_.scratch.empty()) {
    const iceberg::Table home = space.client.home();
    space.folder = fmt::format("{}/_floeline/tasks/{}", home.metadata->location, name);
    space.storage = home.storage;
  } else {
    space.folder = fmt::format("{}/{}", settings_.scratch, name);
    space.storage = open_scratch_();
  }
  return space;
}

Json Cluster::task_for(const char* kind, Json body) {
  const Scratch& space = scratch();
  return {{"version", kWireVersion},
          {"kind", kind},
          {"body", std::move(body)},
          {"scratch", {{"folder", space.folder}, {"secret", remote::storage_access(*space.storage, space.folder)}}}};
}

std::vector<Json> Cluster::run(const Stage& stage) {
  if (stage.task_count == 0) {
    return {};
  }
  context_.throw_if_stopped();
  std::ignore = slots();
  const Scratch& space = scratch();
  const iceberg::Table* table = stage.writes_to;
  const bool is_recorded = space.is_shared && (table == nullptr || space.client.checkpoint->share_files());
  std::vector<std::string> tasks;
  for (std::size_t index = 0; index < stage.task_count; ++index) {
    Json task = task_for(stage.kind, stage.describe(index));
    if (is_recorded) {
      // The index is part of the fingerprint, since two tasks that are alike must still write their own files.
      task["checkpoint"] = {{"index", index}};
      if (table != nullptr) {
        task["checkpoint"]["table"] = {{"secret", table_access(*table)}};
      }
    }
    tasks.push_back(encode(task));
  }
  StageProgress progress(context_, stage.name, tasks.size());
  return accept(scheduler_.run(stage.name, tasks, std::ref(progress)));
}

std::vector<Json> Cluster::accept(std::span<const std::string> results) {
  std::vector<Json> values;
  for (const std::string& bytes : results) {
    Json result = decode(bytes);
    context_.events.data_bytes_read += result.at("bytes-read").get<std::int64_t>();
    add_traffic(context_.events, result.at("traffic"));
    if (result.contains("error")) {
      if (result.at("has-lost-rows").get<bool>()) {
        has_lost_rows_ = true;
      }
      throw error_from_json(result.at("error"));
    }
    for (const std::string warning : result.at("warnings")) {
      if (warnings_.insert(warning).second) {
        context_.events.warn("{}", warning);
      }
    }
    if (result.contains("bad")) {
      ShuffleFiles bad = shuffle_files(engine::BadRows::schema());
      bad.add(result.at("bad").at("rows").get<ShuffleFile>());
      bad_rows_.emplace_back(bad.all(), result.at("bad").at("example"));
    }
    if (result.contains("is-reused")) {
      scratch().client.checkpoint->note_reuse();
    }
    values.push_back(std::move(result.at("value")));
  }
  return values;
}

std::vector<Json> Cluster::shares_of(const exec::RowSource& rows) {
  // In this order, since rows that are planned lazily know their number only afterwards.
  const std::size_t splits = rows.split_count();
  const std::size_t count = std::min(splits, task_count(rows.estimated_rows()));
  std::vector<Json> specs;
  for (std::size_t task = 0; task < count; ++task) {
    const std::size_t first = splits * task / count;
    specs.push_back(rows.task_spec(first, (splits * (task + 1) / count) - first));
  }
  return specs;
}

std::vector<Json> Cluster::run_over(const std::string& name, const char* kind, const exec::RowSource& rows,
                                    const Json& terms) {
  std::vector<Json> shares = shares_of(rows);
  return run({.name = name, .kind = kind, .task_count = shares.size(), .describe = [&](std::size_t task) {
                Json body = terms;
                body["task"] = task;
                body["rows"] = std::move(shares[task]);
                return body;
              }});
}

std::pair<exec::SchemaPtr, std::vector<Json>> Cluster::call_with_frames(const exec::Processor& processor,
                                                                        std::span<const exec::RowSourcePtr> inputs,
                                                                        const Json& keeping_terms) {
  std::ignore = slots();
  FrameCall call{.processor = processor, .keeping_task = encode(task_for("keep-frames", keeping_terms))};
  for (const exec::RowSourcePtr& rows : inputs) {
    FrameCall::Input& input = call.inputs.emplace_back(rows->schema());
    for (Json& spec : shares_of(*rows)) {
      input.tasks.push_back(encode(task_for("read-frames", std::move(spec))));
    }
  }
  StageProgress progress(context_, "Processing", 1);
  const FrameResults results = scheduler_.call_with_frames(call, std::ref(progress));
  return {results.schema, accept(results.results)};
}

void Cluster::collect_bad_rows(engine::BadRows& bad_rows) {
  for (auto& [rows, example] : std::exchange(bad_rows_, {})) {
    bad_rows.add(std::move(rows), example);
  }
}

void Cluster::clear() {
  has_lost_rows_ = false;
  for (Scratch& space : scratches_) {
    remove(space);
  }
}

void Cluster::remove(Scratch& space) const {
  if (space.storage) {
    engine::CheckpointStore(context_, std::exchange(space.storage, nullptr), space.folder).clear();
  }
}

std::vector<std::size_t> bundle_starts(std::span<const std::int64_t> weights, std::int64_t least) {
  std::vector<std::size_t> starts = {0};
  std::int64_t weight = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weight += weights[i];
    if (weight >= least || i + 1 == weights.size()) {
      starts.push_back(i + 1);
      weight = 0;
    }
  }
  return starts;
}

}  // namespace floeline::cluster
