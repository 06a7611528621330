// The commands that destroy or move data, killed at each call that changes something and then run again.

#include <cstdlib>
#include <fstream>

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <fmt/ranges.h>
#include <parquet/arrow/reader.h>

#include "avro/container_reader.h"
#include "data/columns/row_text.h"
#include "data/index/segment.h"
#include "data/scan/table_scan.h"
#include "exec/arrow_status.h"
#include "lifecycle/alter.h"
#include "lifecycle/drop.h"
#include "lifecycle/erasure/erase.h"
#include "lifecycle/erasure/row_search.h"
#include "observability/history.h"
#include "observability/stream.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/definition/folder.h"
#include "pipeline/publish/delivery.h"
#include "pipeline/replay/replay.h"
#include "simulation/destinations.h"
#include "simulation/memory_catalog.h"

namespace floeline::simulation {
namespace {

using config::TableRef;
using lifecycle::Consent;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::string_view kSecret = "ann@secret.org";

/// A project whose catalog, storage and sinks are in memory.
class Warehouse {
 public:
  Warehouse() {
    destinations.kafka.on_commit = [](auto /*records*/) {};
    destinations.search.on_change = [] {};
    catalog_->is_atomic = false;
    stream_.add(history_);
    std::filesystem::create_directories(folder_ / "in");
  }
  ~Warehouse() { stream_.remove(history_); }

  void define(const std::string& name, const std::string& yaml) {
    std::ofstream(folder_ / (name + ".yaml")) << yaml;
    pipelines = pipeline::in_dependency_order(catalogs_, pipeline::load_pipelines(folder_ / ""));
  }

  /// Runs every pipeline on one more file, and gives why any target was recomputed.
  std::vector<std::string> arrive(const std::string& csv) {
    std::ofstream(folder_ / fmt::format("in/{}.csv", ++files_)) << csv;
    std::vector<std::string> recomputed;
    for (const config::Pipeline& next : pipelines) {
      pipeline::Delivery delivery(environment, next,
                                  {.pace = pipeline::DeliveryOptions::Pace::InTurn, .open = destinations.opener()});
      const pipeline::RunResult result = pipeline::watched(
          environment, next, [&] { return delivery.around([&] { return pipeline::run(environment, next, {}); }); });
      EXPECT_FALSE(result.failure()) << result.failure()->message();
      for (const pipeline::TargetResult& target : result.targets) {
        if (target.recompute_reason) {
          recomputed.push_back(fmt::format("{}: {}", target.table, *target.recompute_reason));
        }
      }
    }
    return recomputed;
  }

  std::vector<std::string> tables() const {
    return {std::from_range, tables_->list() | std::views::transform(&catalog::TableName::to_string)};
  }

  std::vector<std::string> values(const std::string& name, const std::string& column) {
    const iceberg::Table table = tables_->load(catalog::TableName::parse(name));
    std::vector<std::string> texts;
    exec::for_each_batch(*data::scan_table(world_.context, table, table.metadata->head(), table.metadata->schema()),
                         [&](const exec::Batch& batch) {
                           for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                             data::append_text(texts.emplace_back(), *batch->GetColumnByName(column), row);
                           }
                         });
    std::ranges::sort(texts);
    return texts;
  }

  std::vector<std::string> files(const std::string& folder = "memory://lake/") const {
    std::vector<std::string> locations;
    world_.storage->list(folder, [&](const io::ListedFile& file) { locations.push_back(file.location); });
    return locations;
  }

  /// The files that hold the text, once decoded.
  std::vector<std::string> traces(std::string_view text) {
    std::vector<std::string> found = files();
    std::erase_if(found, [&](const std::string& location) { return !(location + decoded(location)).contains(text); });
    return found;
  }

  test::Faults faults;

 private:
  std::string decoded(const std::string& location) {
    std::string bytes = world_.storage->read(location, INT32_MAX);
    if (location.ends_with(".parquet")) {
      const auto file = exec::unwrap(
          parquet::arrow::OpenFile(arrow::io::BufferReader::FromString(bytes), arrow::default_memory_pool()));
      const exec::Batch rows = exec::unwrap(exec::unwrap(file->ReadTable())->CombineChunksToBatch());
      for (std::int64_t row = 0; row < rows->num_rows(); ++row) {
        data::append_json(bytes, *rows, row);
        for (const exec::Array& column : rows->columns()) {
          bytes += column->type_id() == arrow::Type::BINARY
                       ? static_cast<const arrow::BinaryArray&>(*column).GetView(row)
                       : "";
        }
      }
    } else if (location.ends_with(".avro")) {
      for (avro::ContainerReader reader(world_.storage->open(location)); avro::Decoder* record = reader.next();) {
        bytes += avro::Decoder(*record).read_fixed(record->remaining_bytes());
        record->skip(reader.schema());
      }
    } else if (location.contains(data::kIndexFolder)) {
      bytes += keys_in(location);
    }
    return bytes;
  }

  std::string keys_in(const std::string& location) {
    for (const catalog::TableName& name : tables_->list()) {
      const iceberg::Table table = tables_->load(name);
      for (const data::ListedSegment& listed : data::list_segments(*table.metadata)) {
        if (listed.location(*table.metadata) == location) {
          const data::Segment segment(world_.context, table, listed);
          std::string keys;
          for (std::size_t bucket = 0; bucket < segment.bucket_count(); ++bucket) {
            segment.for_each(bucket, [&](std::string_view key, std::int64_t /*row*/) { keys += key; });
          }
          return keys;
        }
      }
    }
    // One that no table lists cannot be opened, so it is taken to hold anything.
    return std::string(kSecret);
  }

  test::World world_{1, 1};
  test::TempFolder folder_;
  int files_ = 0;
  std::shared_ptr<MemoryCatalog> tables_ = std::make_shared<MemoryCatalog>(
      world_.context, std::make_shared<test::FaultyStorage>(world_.storage, faults), [](const auto&, const auto&) {});
  std::shared_ptr<test::FaultyCatalog> catalog_ = std::make_shared<test::FaultyCatalog>(tables_, faults);
  config::Catalogs catalogs_{"default", [this](const std::string&) { return catalog_; }};
  sql::Session session_{world_.context};
  observability::Stream stream_{world_.clock};

 public:
  pipeline::Environment environment{
      .context = world_.context, .catalogs = catalogs_, .session = &session_, .observer = &stream_};
  Destinations destinations{world_.clock, faults, {}};
  std::vector<config::Pipeline> pipelines;

 private:
  observability::HistoryWriter history_{environment};
};

/// For call after call, sets up a fresh warehouse, kills `command` at that call, runs it again and checks. A kill at a
/// call that only reads leaves what one at the next would. Unless FLOELINE_EVERY_CALL is set, only each `stride`th is
/// tried.
void kill_at_each_call(int stride, const std::function<void(Warehouse&)>& set_up,
                       const std::function<void(Warehouse&)>& command, const std::function<void(Warehouse&)>& check) {
  constexpr std::array<std::string_view, 3> kReads = {"open", "find", "list"};
  stride = std::getenv("FLOELINE_EVERY_CALL") == nullptr ? stride : 1;  // NOLINT(concurrency-mt-unsafe)
  int kills = 0;
  for (bool was_killed = true; was_killed && !testing::Test::HasFailure(); ++kills) {
    SCOPED_TRACE(fmt::format("killed at call {}", kills * stride));
    Warehouse warehouse;
    set_up(warehouse);
    int calls = 0;
    warehouse.faults.at = [&](std::string_view moment) {
      calls += std::ranges::contains(kReads, moment) ? 0 : 1;
      if (calls > kills * stride) {
        throw Error(ErrorKind::Interrupted, "killed");
      }
    };
    try {
      command(warehouse);
    } catch (const Error& error) {
      ASSERT_THAT(error.message(), testing::HasSubstr("killed"));
    }
    was_killed = calls > kills * stride;
    warehouse.faults = {};
    if (was_killed) {
      command(warehouse);
    }
    check(warehouse);
  }
  EXPECT_GT(kills, 3);
  testing::Test::RecordProperty("kills", kills);
}

constexpr const char* kUsers = R"(
sources: {s: {files: in/*.csv, on_error: quarantine, columns: {id: long, seen: long}}}
targets:
  - {table: raw.users, identifier: [id], sequence_by: seen, audits: [{check: seen < 2, on_fail: warn}],
     properties: {floeline.index.min-rows: "0", floeline.index.columns.email: "true"}}
)";

constexpr const char* kSecond = R"(
sources: {users: {table: raw.users}}
targets:
  - {table: b.copy, identifier: [id], partition_by: [email]}
  - {table: b.countries, sql: "SELECT country, max(email) AS last, count(DISTINCT email) AS n FROM users GROUP BY ALL"}
  - {table: b.log, write: append, sql: "SELECT id AS who, email FROM changes.users"}
  - {table: b.history, write: history, identifier: [id], sequence_by: seen, track: [country], sql: FROM changes.users}
)";

constexpr const char* kThird = R"(
sources: {copy: {table: b.copy}, log: {table: b.log}}
targets:
  - {table: c.mirror, identifier: [id], sql: FROM changes.copy}
  - {table: c.log, write: append, sql: FROM log}
)";

std::string users(std::initializer_list<std::string_view> lines) {
  return fmt::format("id,email,country,seen,_change_type\n{}\n", fmt::join(lines, "\n"));
}

void take_users(Warehouse& warehouse) {
  warehouse.arrive(users({"1,ann@secret.org,DE,1,INSERT", "2,abe,DE,1,INSERT", "3,cy,FR,1,INSERT"}));
  warehouse.arrive(users({"1,ann@secret.org,DE,2,INSERT", "3,,,5,DELETE", "1,ann@secret.org,DE,soon,INSERT"}));
  warehouse.arrive(users({"1,ann@secret.org,FR,3,INSERT"}));
}

TEST(Erasure, LeavesNoTraceWhereverItWasKilled) {
  const auto set_up = [](Warehouse& warehouse) {
    warehouse.define("users", kUsers);
    warehouse.define("second", kSecond);
    warehouse.define("third", kThird);
    warehouse.pipelines.back().targets.front().sinks = {Destinations::topic_sink(config::KafkaSink::Format::Json, 10),
                                                        Destinations::index_sink(10)};
    take_users(warehouse);
    EXPECT_GT(warehouse.traces(kSecret).size(), 30);
  };
  const auto erase = [](Warehouse& warehouse) {
    const lifecycle::EraseCommand command{.table = TableRef::parse("raw.users"),
                                          .where = fmt::format("email = '{}'", kSecret),
                                          .consent = Consent::Given};
    EXPECT_TRUE(lifecycle::erase(warehouse.environment, command, warehouse.pipelines, warehouse.destinations.opener())
                    .is_complete);
  };
  kill_at_each_call(31, set_up, erase, [](Warehouse& warehouse) {
    EXPECT_THAT(warehouse.traces(kSecret), IsEmpty());
    EXPECT_THAT(std::vector(std::from_range, std::views::keys(warehouse.destinations.search.documents("index"))),
                ElementsAre("2"));
    EXPECT_FALSE(warehouse.destinations.kafka.records("topic").back().value);
    EXPECT_THAT(warehouse.arrive(users({"1,ann@secret.org,DE,2,INSERT", "4,dee,DE,1,INSERT"})), IsEmpty());
    EXPECT_THAT(warehouse.values("c.mirror", "id"), ElementsAre("2", "4"));
    EXPECT_THAT(warehouse.values("c.log", "who"), ElementsAre("2", "3", "3", "4"));
    EXPECT_THAT(warehouse.values("b.history", "id"), ElementsAre("2", "3", "4"));
    EXPECT_THAT(warehouse.values("b.countries", "last"), ElementsAre("dee"));
    EXPECT_THAT(warehouse.traces(kSecret), IsEmpty());
  });
}

void set_up_users(Warehouse& warehouse) {
  warehouse.define("users", kUsers);
  take_users(warehouse);
}

TEST(Alteration, FinishesWhereverItWasKilled) {
  const lifecycle::AlterCommand command{
      .table = TableRef::parse("raw.users"),
      .columns = {.renamed = {{"id", "key"}}, .retyped = {{.name = "key", .type = {.id = iceberg::TypeId::String}}}},
      .partition_by = {{"country"}},
      .format_version = 3,
      .rename_to = TableRef::parse("new.people")};
  kill_at_each_call(
      3, set_up_users, [&](Warehouse& warehouse) { lifecycle::alter(warehouse.environment, command); },
      [](Warehouse& warehouse) {
        EXPECT_THAT(warehouse.tables(), testing::Each(testing::StartsWith("new.people")));
        warehouse.define(
            "users",
            "{sources: {s: {files: in/*.csv}}, targets: [{table: new.people, identifier: [key], sequence_by: seen}]}");
        warehouse.arrive("key,email,country,seen\n3,late,FR,4\n4,dee,DE,1\n");
        EXPECT_THAT(warehouse.values("new.people", "key"), ElementsAre("1", "2", "4"));
      });
}

TEST(Purge, FinishesWhereverItWasKilled) {
  const auto drop = [](Warehouse& warehouse) {
    if (!warehouse.tables().empty()) {
      lifecycle::drop(warehouse.environment,
                      {.table = TableRef::parse("raw.users"), .purges = true, .consent = Consent::Given});
    }
  };
  kill_at_each_call(5, set_up_users, drop, [](Warehouse& warehouse) {
    EXPECT_THAT(warehouse.tables(), IsEmpty());
    EXPECT_THAT(warehouse.files(), IsEmpty());
  });
}

TEST(Replay, TakesEachRecordOnceWhereverItWasKilled) {
  const auto set_up = [](Warehouse& warehouse) {
    constexpr const char* kPipeline =
        "{{sources: {{s: {{files: in/*.csv, on_error: quarantine, columns: {{v: {}}}}}}}, targets: [{{table: a.t, "
        "audits: [{{check: v > {}, on_fail: quarantine}}]}}]}}";
    warehouse.define("p", fmt::format(kPipeline, "int", 0));
    warehouse.arrive("v\n1\n-2\n-30\n3000000000\nx\n");
    warehouse.define("p", fmt::format(kPipeline, "long", -10));
  };
  const auto replay = [](Warehouse& warehouse) {
    if (const std::optional<Error> error =
            pipeline::replay(warehouse.environment, warehouse.pipelines.front(), std::nullopt).error) {
      throw Error(*error);
    }
  };
  kill_at_each_call(2, set_up, replay, [](Warehouse& warehouse) {
    EXPECT_THAT(warehouse.values("a.t", "v"), ElementsAre("-2", "1", "3000000000"));
    EXPECT_THAT(warehouse.values("a.t_quarantine", "reason"),
                ElementsAre(testing::HasSubstr("long"), testing::EndsWith("> -10)")));
  });
}

}  // namespace
}  // namespace floeline::simulation
