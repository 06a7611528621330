#include "observability/history.h"

#include <algorithm>
#include <filesystem>

#include "base/hash.h"
#include "io/local_storage.h"
#include "maintenance/locations.h"
#include "remote/environment.h"

namespace floeline::observability {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMaxRunRecordBytes = std::int64_t{16} << 20;
/// Under --follow, a failure may repeat every second.
constexpr std::int64_t kRepeatedFailureMs = 60'000;
constexpr std::size_t kNoteKeyLength = 16;

std::optional<RunRecord> read_record(io::Storage& storage, const std::string& location) {
  try {
    return parse_record(storage.read(location, kMaxRunRecordBytes));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound && error.kind() != ErrorKind::Corrupt) {
      throw;
    }
    return std::nullopt;
  }
}

/// The numbered records of one published run, which is number 0, and of the unpublished runs that followed it.
class RecordSeries {
 public:
  /// An empty `run_id` selects the runs from before the pipeline first published.
  RecordSeries(const iceberg::Table& table, const std::string& pipeline, const std::string& run_id)
      : storage_(table.storage),
        stem_(iceberg::join_location(table.metadata->location,
                                     fmt::format("{}{}{}", maintenance::kOwnFolder, maintenance::kHistoryFolder,
                                                 run_id.empty() ? "new." + pipeline : run_id))) {}

  [[nodiscard]] std::optional<RunRecord> read(std::int64_t number) const {
    return read_record(*storage_, location(number));
  }

  bool write(std::int64_t number, const RunRecord& record) const {
    return storage_->write_if_absent(location(number), serialize_record(record));
  }

  /// The highest number that has a record, found by exponential and then binary search.
  [[nodiscard]] std::int64_t last() const {
    std::int64_t found = 0;
    std::int64_t missing = 1;
    for (; exists(missing); missing *= 2) {
      found = missing;
    }
    while (missing - found > 1) {
      const std::int64_t middle = (found + missing) / 2;
      (exists(middle) ? found : missing) = middle;
    }
    return found;
  }

 private:
  [[nodiscard]] std::string location(std::int64_t number) const {
    return number == 0 ? stem_ + ".json" : fmt::format("{}-{}.json", stem_, number);
  }

  [[nodiscard]] bool exists(std::int64_t number) const {
    try {
      return storage_->open(location(number))->size() >= 0;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::NotFound) {
        throw;
      }
      return false;
    }
  }

  std::shared_ptr<io::Storage> storage_;
  std::string stem_;
};

/// Empty if the user has no home folder.
fs::path folder_of_notes() {
  auto home = remote::first_variable({"HOME"}).transform([](const auto& path) { return path + "/.local/state"; });
  const auto folder = remote::first_variable({"XDG_STATE_HOME"}).or_else([&] { return home; });
  return folder ? fs::path(*folder) / "floeline" : fs::path();
}

/// The file on this machine for a failure that cannot be recorded in the table. Empty if there is no such folder.
fs::path local_note_of(const pipeline::Environment& environment, const config::Pipeline& pipeline) {
  const fs::path folder = folder_of_notes();
  const std::string key = fingerprint(pipeline.folder + environment.catalog_flags + environment.catalogs.env())
                              .hex()
                              .substr(0, kNoteKeyLength);
  return folder.empty() ? folder : folder / fmt::format("{}-{}.json", pipeline.name, key);
}

/// A store that allows no listing has only the notes visited.
void for_each_record(const iceberg::Table& table, std::span<const std::string> pipelines,
                     const std::function<void(io::Storage&, const std::string& location)>& visit) {
  io::LocalStorage local;
  std::error_code ignored;
  for (const fs::directory_entry& note : fs::directory_iterator(folder_of_notes(), ignored)) {
    const std::string name = note.path().stem();
    if (name.size() > kNoteKeyLength &&
        std::ranges::contains(pipelines, name.substr(0, name.size() - kNoteKeyLength - 1))) {
      visit(local, note.path());
    }
  }
  std::vector<std::string> locations;
  try {
    table.storage->list(iceberg::join_location(table.metadata->location, fmt::format("{}{}", maintenance::kOwnFolder,
                                                                                     maintenance::kHistoryFolder)),
                        [&](const io::ListedFile& file) { locations.push_back(file.location); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
  }
  for (const std::string& location : locations) {
    visit(*table.storage, location);
  }
}

/// A container's home is often read-only, and the failure is in the log anyway, so this fails in silence.
void write_local_note(const fs::path& note, const RunRecord& record) {
  std::error_code failure;
  fs::create_directories(note.parent_path(), failure);
  // Only the owner may read the folder, since a record may hold sample rows.
  fs::permissions(note.parent_path(), fs::perms::owner_all, failure);
  try {
    if (!failure) {
      io::LocalStorage storage;
      storage.remove(note);
      storage.write_if_absent(note, serialize_record(record));
    }
  } catch (const Error&) {
    return;
  }
}

std::string state_run_id(const iceberg::Table& table, const iceberg::Snapshot* snapshot, const std::string& pipeline) {
  const commit::TableState state = commit::read_state(*table.metadata, snapshot);
  return state.find(pipeline) == nullptr ? "" : state.find(pipeline)->run_id;
}

/// Records a run that did not publish. One with nothing to do is recorded only to show that a failure is over.
void record_unpublished(const iceberg::Table& table, const pipeline::RunResult& result, const RunRecord& record) {
  const RecordSeries series(table, result.pipeline, state_run_id(table, table.metadata->head(), result.pipeline));
  std::int64_t number = series.last();
  if (record.outcome == "up_to_date") {
    // Record 0 is of a run that published, so it can hold a failure only if there are sinks.
    const auto latest = number == 0 && result.sinks.empty() ? std::nullopt : series.read(number);
    if (!latest || !latest->error) {
      return;
    }
  }
  while (!series.write(++number, record)) {
  }
}

/// Under --follow, a round in which a sink is still sending, or is backing off after a failure, is not recorded.
bool awaits_sink(const pipeline::RunResult& result) {
  return result.outcome() == "up_to_date" && !std::ranges::all_of(result.sinks, &sinks::Report::is_current);
}

struct PublishedRun {
  std::string id;
  std::int64_t time_ms = 0;
  std::vector<const iceberg::Table*> tables;
};

/// The runs that published, newest first. Maintenance copies states, so a run's snapshot is the oldest that names it.
std::vector<PublishedRun> published_runs(const iceberg::Table& table, const std::string& pipeline, std::size_t limit) {
  std::vector<PublishedRun> runs;
  for (const iceberg::Snapshot* snapshot : table.metadata->ancestry(table.metadata->head())) {
    if (!snapshot->summary.contains(commit::kStateKey) && snapshot != table.metadata->head()) {
      continue;
    }
    const std::string id = state_run_id(table, snapshot, pipeline);
    if (id.empty() || (runs.size() == limit && runs.back().id != id)) {
      break;
    }
    if (runs.empty() || runs.back().id != id) {
      runs.push_back({.id = id, .tables = {&table}});
    }
    runs.back().time_ms = snapshot->timestamp_ms;
  }
  return runs;
}

std::vector<PublishedRun> published_runs(std::span<const PublishedTarget> targets, std::size_t limit) {
  std::vector<PublishedRun> runs;
  for (const PublishedTarget& target : targets) {
    if (!target.table.metadata) {
      continue;
    }
    for (PublishedRun& run : published_runs(target.table, target.pipeline.name, limit)) {
      if (const auto known = std::ranges::find(runs, run.id, &PublishedRun::id); known != runs.end()) {
        known->tables.push_back(&target.table);
      } else {
        runs.push_back(std::move(run));
      }
    }
  }
  return runs;
}

std::vector<RunRecord> records_of(const PublishedRun& run, const std::string& pipeline, const iceberg::Table& first,
                                  std::size_t limit) {
  std::vector<RunRecord> records;
  if (!run.id.empty()) {
    std::optional<RunRecord> own;
    for (auto table = run.tables.begin(); table != run.tables.end() && !own; ++table) {
      own = RecordSeries(**table, pipeline, run.id).read(0);
    }
    records.push_back(own.value_or(RunRecord{.run_id = run.id, .outcome = "published", .started_ms = run.time_ms}));
  }
  if (run.tables.front() == &first) {
    const RecordSeries series(first, pipeline, run.id);
    for (std::int64_t number = series.last(); number > 0 && records.size() <= limit; --number) {
      if (std::optional<RunRecord> record = series.read(number)) {
        records.push_back(std::move(*record));
      }
    }
  }
  return records;
}

}  // namespace

bool HistoryWriter::repeats_latest(const std::string& pipeline, const RunRecord& record) {
  const Latest now{.failure = record.error ? record.error->message() : "", .time_ms = record.started_ms};
  const auto latest = latest_.find(pipeline);
  if (latest != latest_.end() && latest->second.failure == now.failure &&
      (record.error ? now.time_ms - latest->second.time_ms < kRepeatedFailureMs : record.outcome == "up_to_date")) {
    return true;
  }
  latest_[pipeline] = now;
  return false;
}

void HistoryWriter::run_ended(const WatchedRun& run, const pipeline::RunResult& result) {
  const config::Pipeline& pipeline = *run.pipeline;
  const RunRecord record = RunRecord::of(result);
  const bool is_published = std::ranges::any_of(result.targets, &pipeline::TargetResult::is_published);
  // Being stopped is no failure of the pipeline, and neither is a mistyped flag.
  const ErrorKind kind = result.error ? result.error->kind() : ErrorKind::Internal;
  if (result.is_load || kind == ErrorKind::Usage || kind == ErrorKind::Interrupted || awaits_sink(result) ||
      (repeats_latest(pipeline.name, record) && !is_published)) {
    return;
  }
  const fs::path note = local_note_of(environment_, pipeline);
  if (result.error && !note.empty()) {
    write_local_note(note, record);
  }
  // The run has just exhausted its retries, so writing a record would probably wait as long again.
  if (kind == ErrorKind::Transient && result.traffic.retries > 0) {
    return;
  }
  const auto published = std::ranges::find_if(result.targets, [&](const pipeline::TargetResult& target) {
    const iceberg::Table& table = target.stored;
    return table.metadata && state_run_id(table, table.metadata->head(), pipeline.name) == record.run_id;
  });
  const auto first = run.tables.find(pipeline.targets.front().table.to_string());
  std::error_code ignored;
  if (!result.error) {
    fs::remove(note, ignored);
  }
  if (published != result.targets.end()) {
    RecordSeries(published->stored, pipeline.name, record.run_id).write(0, record);
  } else if (first != run.tables.end()) {
    record_unpublished(first->second, result, record);
  } else {
    return;
  }
  fs::remove(note, ignored);
}

std::vector<RunRecord> read_history(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                                    std::span<const PublishedTarget> targets, std::size_t limit) {
  std::vector<PublishedRun> runs = published_runs(targets, limit);
  if (!targets.empty() && targets.front().table.metadata) {
    runs.push_back({.tables = {&targets.front().table}});
  }
  std::vector<std::vector<RunRecord>> lists(runs.size());
  environment.context.pool.for_each(
      runs.size(), [&](std::size_t i) { lists[i] = records_of(runs[i], pipeline.name, targets.front().table, limit); });

  std::vector<RunRecord> records;
  for (std::vector<RunRecord>& list : lists) {
    std::ranges::move(list, std::back_inserter(records));
  }
  std::error_code ignored;
  if (const fs::path note = local_note_of(environment, pipeline); fs::exists(note, ignored)) {
    io::LocalStorage storage;
    if (std::optional<RunRecord> record = read_record(storage, note)) {
      records.push_back(std::move(*record));
    }
  }
  std::ranges::stable_sort(records, std::greater(), &RunRecord::ended_ms);
  records.resize(std::min(records.size(), limit));
  return records;
}

std::optional<RunRecord> read_published_run(std::span<const PublishedTarget> targets, const std::string& id) {
  // It becomes part of a path.
  const bool is_id = !id.empty() && id.find_first_not_of("0123456789abcdef") == std::string::npos;
  for (const PublishedTarget& target : targets) {
    if (auto record = is_id && target.table.metadata ? RecordSeries(target.table, "", id).read(0) : std::nullopt) {
      return record;
    }
  }
  return std::nullopt;
}

std::int64_t erase_from_history(const iceberg::Table& table, std::span<const std::string> pipelines,
                                const std::function<bool(std::string_view)>& holds_values, bool is_dry_run) {
  std::int64_t changed = 0;
  for_each_record(table, pipelines, [&](io::Storage& storage, const std::string& location) {
    const std::string text = storage.read(location, kMaxRunRecordBytes);
    std::optional<RunRecord> record = parse_record(text);
    if (record) {
      for (pipeline::AuditResult& audit : record->audits) {
        audit.sample.clear();
      }
      // A reason may quote a value.
      record->targets.clear();
      record->error = record->error.transform(
          [](const Error& error) { return Error(error.kind(), "What it said went with an erasure"); });
    }
    if ((record && serialize_record(*record) == text) || !holds_values(text)) {
      return;
    }
    ++changed;
    if (!is_dry_run) {
      storage.remove(location);
      std::ignore = record && storage.write_if_absent(location, serialize_record(*record));
    }
  });
  return changed;
}

void remove_history(const iceberg::Table& table, std::span<const std::string> pipelines) {
  for_each_record(table, pipelines,
                  [](io::Storage& storage, const std::string& location) { storage.remove(location); });
}

}  // namespace floeline::observability
