#include "cluster/cluster.h"

#include <algorithm>

#include "base/hash.h"
#include "cluster/wire.h"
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
  for (Work& work : works_) {
    if (!work.is_shared) {
      remove(work);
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

Cluster::Work& Cluster::work() {
  ensure(current_ != nullptr, "a cluster is told whom it works for");
  Work& work = *current_;
  if (work.storage) {
    return work;
  }
  const std::string shared = work.client.checkpoint == nullptr ? "" : work.client.checkpoint->shared_folder();
  work.is_shared = !shared.empty();
  const std::string name = work.is_shared ? fingerprint(shared).hex() : context_.random.uuid();
  if (settings_.scratch.empty()) {
    const iceberg::Table home = work.client.home();
    work.folder = fmt::format("{}/_floeline/tasks/{}", home.metadata->location, name);
    work.storage = home.storage;
  } else {
    work.folder = fmt::format("{}/{}", settings_.scratch, name);
    work.storage = open_scratch_();
  }
  return work;
}

Json Cluster::task_for(const char* kind, Json body) {
  const Work& place = work();
  return {{"version", kWireVersion},
          {"kind", kind},
          {"body", std::move(body)},
          {"scratch", {{"folder", place.folder}, {"secret", remote::storage_access(*place.storage, place.folder)}}}};
}

std::vector<Json> Cluster::run(const Stage& stage) {
  if (stage.task_count == 0) {
    return {};
  }
  context_.throw_if_stopped();
  std::ignore = slots();
  const Work& place = work();
  const iceberg::Table* table = stage.writes_to;
  const bool is_recorded = place.is_shared && (table == nullptr || place.client.checkpoint->share_files());
  std::vector<std::string> tasks;
  for (std::size_t index = 0; index < stage.task_count; ++index) {
    Json task = task_for(stage.kind, stage.describe(index));
    if (is_recorded) {
      // With its place in the stage, since two tasks that are alike must still write their own files.
      const std::string location = fmt::format("{}/{}-{}.result", place.folder, name_of_task(task), index);
      const Json access = table == nullptr ? task.at("scratch").at("secret") : table_to_json(*table).at("secret");
      task["record"] = {{"location", location}, {"secret", access}};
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
      work().client.checkpoint->note_reuse();
    }
    values.push_back(std::move(result.at("value")));
  }
  return values;
}

std::vector<Json> Cluster::shares_of(const exec::RowSource& rows) {
  // In this order, since rows that are planned lazily know their number only afterwards.
  const std::size_t splits = rows.split_count();
  const std::size_t count = std::min(splits, task_count(rows.estimated_rows()));
  std::vector<Json> task_specs;
  for (std::size_t task = 0; task < count; ++task) {
    const std::size_t first = splits * task / count;
    task_specs.push_back(rows.task_spec(first, (splits * (task + 1) / count) - first));
  }
  return task_specs;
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
    for (Json& task_spec : shares_of(*rows)) {
      input.tasks.push_back(encode(task_for("read-frames", std::move(task_spec))));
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

bool Cluster::is_loss_of_work(const Error& error) const {
  return (error.kind() == ErrorKind::NotFound || error.kind() == ErrorKind::Corrupt) &&
         std::ranges::any_of(works_,
                             [&](const Work& work) { return work.storage && error.message().contains(work.folder); });
}

void Cluster::clear() {
  for (Work& work : works_) {
    remove(work);
  }
}

/// By listing, which also finds the shuffle files of attempts that were lost.
void Cluster::remove(Work& work) const {
  const std::shared_ptr<io::Storage> storage = std::exchange(work.storage, nullptr);
  if (!storage) {
    return;
  }
  try {
    std::vector<std::string> locations;
    storage->list(work.folder, [&](const io::ListedFile& file) { locations.push_back(file.location); });
    context_.pool.for_each(locations.size(), [&](std::size_t i) { storage->remove(locations[i]); });
  } catch (...) {  // NOLINT(bugprone-empty-catch): what is left over is an orphan like any other.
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
