#include "cluster/task_context.h"

#include "iceberg/metadata/metadata_json.h"
#include "remote/storage_factory.h"

namespace floeline::cluster {

WorkerContext::WorkerContext(const Context& context, WorkerOptions equipment)
    : context_{.clock = context.clock,
               .random = context.random,
               .pool = context.pool,
               .memory = context.memory,
               .events = events_,
               .stop_requested = context.stop_requested,
               .spill_dir = context.spill_dir,
               .tuning = context.tuning},
      equipment_(std::move(equipment)) {
  events_.listen([this](const Event& event) {
    if (event.kind == Event::Kind::Warning) {
      warnings.push_back(event.text);
    }
  });
}

std::shared_ptr<io::Storage> WorkerContext::storage(const Json& access) {
  // Vended credentials change, and each set makes another.
  constexpr std::size_t kMostKept = 32;
  if (access.is_null()) {
    ensure(equipment_.other_storage != nullptr, "a task can reach its tables' storage");
    return equipment_.other_storage;
  }
  if (storages_.size() > kMostKept) {
    storages_.clear();
  }
  std::shared_ptr<io::Storage>& kept = storages_[encode(access)];
  return kept ? kept : kept = remote::open_storage_with(context_, access);
}

sql::Session& WorkerContext::session() {
  if (equipment_.session == nullptr) {
    equipment_.session = &own_session_.emplace(context_);
  }
  return *equipment_.session;
}

void WorkerContext::release_sources() const {
  if (equipment_.session != nullptr) {
    equipment_.session->release_sources();
  }
}

TaskContext::TaskContext(WorkerContext& shop, const Json& scratch)
    : worker_(shop),
      scratch_(shop.storage(scratch.at("secret"))),
      folder_(scratch.at("folder")),
      bad_rows_(shop.context()) {
  worker_.warnings.clear();
}

TaskContext::~TaskContext() { worker_.release_sources(); }

iceberg::Table TaskContext::table(const Json& json) const {
  return {.name = json.at("name"),
          .metadata = std::make_shared<iceberg::TableMetadata>(
              iceberg::parse_metadata(json.at("metadata").get_ref<const std::string&>())),
          .storage = storage(json.at("secret"))};
}

ShuffleFile TaskContext::leave(ShuffleWriter& rows) {
  ShuffleFile shuffle_file = rows.write(*scratch_, fmt::format("{}/{}.rows", folder_, context().random.uuid()));
  if (!shuffle_file.location.empty()) {
    note_left(shuffle_file.location, shuffle_file.size_bytes());
  }
  return shuffle_file;
}

ShuffleFile TaskContext::leave(const exec::RowSource& rows, std::uint64_t bucket) {
  ShuffleWriter writer(context(), rows.schema());
  writer.add(bucket, rows);
  return leave(writer);
}

}  // namespace floeline::cluster
