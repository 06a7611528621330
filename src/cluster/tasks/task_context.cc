#include "cluster/tasks/task_context.h"

#include "iceberg/metadata/metadata_json.h"
#include "remote/storage_factory.h"

namespace floeline::cluster {

WorkerContext::WorkerContext(const Context& context, WorkerOptions options)
    : context_{.clock = context.clock,
               .random = context.random,
               .pool = context.pool,
               .memory = context.memory,
               .events = events_,
               .stop_requested = context.stop_requested,
               .spill_dir = context.spill_dir,
               .tuning = context.tuning},
      options_(std::move(options)) {
  events_.listen([this](const Event& event) {
    if (event.kind == Event::Kind::Warning) {
      warnings.push_back(event.text);
    }
  });
}

std::shared_ptr<io::Storage> WorkerContext::storage(const Json& access) {
  // Each new set of vended credentials adds an entry.
  constexpr std::size_t kMostKept = 32;
  if (access.is_null()) {
    ensure(options_.other_storage != nullptr, "a task can reach its tables' storage");
    return options_.other_storage;
  }
  if (storages_.size() > kMostKept) {
    storages_.clear();
  }
  std::shared_ptr<io::Storage>& kept = storages_[encode(access)];
  return kept ? kept : kept = remote::open_storage_with(context_, access);
}

sql::Session& WorkerContext::session() {
  if (options_.session == nullptr) {
    options_.session = &own_session_.emplace(context_);
  }
  return *options_.session;
}

void WorkerContext::release_sources() const {
  if (options_.session != nullptr) {
    options_.session->release_sources();
  }
}

TaskContext::TaskContext(WorkerContext& worker, const Json& scratch)
    : worker_(worker),
      scratch_(worker.context(), worker.storage(scratch.at("secret")), scratch.at("folder")),
      bad_rows_(worker.context()) {
  worker_.warnings.clear();
}

TaskContext::~TaskContext() { worker_.release_sources(); }

iceberg::Table TaskContext::table(const Json& json) const {
  return {.name = json.at("name"),
          .metadata = std::make_shared<iceberg::TableMetadata>(
              iceberg::parse_metadata(json.at("metadata").get_ref<const std::string&>())),
          .storage = storage(json.at("secret"))};
}

ShuffleFile TaskContext::save(ShuffleWriter& rows) {
  ShuffleFile file = rows.write(scratch_.storage(), scratch_.folder());
  if (!file.location.empty()) {
    note_file(file.location, file.size_bytes());
  }
  return file;
}

ShuffleFile TaskContext::save(const exec::RowSource& rows, std::uint64_t bucket) {
  ShuffleWriter writer(context(), rows.schema());
  writer.add(bucket, rows);
  return save(writer);
}

}  // namespace floeline::cluster
