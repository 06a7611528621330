#pragma once

#include <fstream>

#include <arrow/record_batch.h>

#include "commit/snapshot_builder.h"
#include "commit/state.h"
#include "data/columns/row_text.h"
#include "data/scan/table_scan.h"
#include "pipeline/load.h"
#include "pipeline/run.h"
#include "sources/table/table_source.h"
#include "sql/session.h"
#include "support/faulty_world.h"

namespace floeline::pipeline {

using catalog::CommitResult;
using config::TableRef;
using Rows = std::vector<std::string>;

struct Variant {
  std::string mode;
  int format_version;
};

/// A source with a published first batch and an unpublished second, and a pipeline with two audited targets.
class Lakehouse {
 public:
  explicit Lakehouse(const Variant& variant) : variant_(variant) {
    pipeline = {.name = "p",
                .sources = {std::make_shared<sources::TableSource>(
                    "s", sources::TableSettings{.table = TableRef::parse("raw.s")})}};
    for (const char* table : {"out.a", "out.b"}) {
      pipeline.targets.push_back({.table = TableRef::parse(table),
                                  .sql = "SELECT id, v * 10 AS v FROM s",
                                  .identifier = {"id"},
                                  .write = variant.mode,
                                  .format_version = variant.format_version});
    }
    pipeline.targets[0].audits = {{.name = "small", .rule = config::CheckAudit{"v < 1000"}}};
    load_into("raw.s", "id,v\n1,1\n2,2\n");
    EXPECT_EQ(run_once().outcome(), "published");
    load_into("raw.s",
              variant.mode == "append" ? "id,v\n3,3\n" : "id,v,_change_type\n1,1,DELETE\n2,5,INSERT\n3,3,INSERT\n");
  }

  void load_into(const std::string& table, const std::string& csv) {
    const std::string file = folder_ / (world.random.uuid() + ".csv");
    std::ofstream(file) << csv;
    const RunResult result =
        load(environment_, {.target = {.table = TableRef::parse(table), .identifier = {"id"}}, .files = {file}});
    ASSERT_EQ(result.outcome(), "published") << result.error->message();
  }

  RunResult run_once() { return run(environment_, pipeline, {}); }

  /// Runs, and dies at the first call for which `is_last` holds.
  void run_until(const std::function<bool(std::string_view moment)>& is_last) {
    faults.at = [&, is_dead = false](std::string_view moment) mutable {
      if (is_dead = is_dead || is_last(moment); is_dead) {
        throw Error(ErrorKind::Transient, "crashed");
      }
    };
    run_once();
    faults = {};
  }

  void update(const std::string& name, std::vector<iceberg::Update> updates) {
    const catalog::TableCommit commit{.name = catalog::TableName::parse(name), .updates = std::move(updates)};
    ASSERT_EQ(catalog->commit({&commit, 1}).reason, "");
  }

  void move_main(const std::string& name, iceberg::SnapshotId id) {
    update(name, {iceberg::SetRef{.name = iceberg::kMainBranch, .ref = {.snapshot_id = id}}});
  }

  /// What another engine's commit of no rows leaves: a snapshot without our state.
  iceberg::SnapshotId commit_nothing(const std::string& name) {
    const iceberg::Table found = table(name);
    const iceberg::Snapshot snapshot =
        commit::SnapshotBuilder(world.context).build(found, found.metadata->head(), found.metadata->schema(), {}, {});
    update(name, {iceberg::AddSnapshot{snapshot}});
    move_main(name, snapshot.id);
    return snapshot.id;
  }

  iceberg::Table table(const std::string& name) { return catalog->load(catalog::TableName::parse(name)); }

  Rows rows(const std::string& name) {
    const iceberg::Table found = table(name);
    Rows rows;
    exec::for_each_batch(*data::scan_table(world.context, found, found.metadata->head(), found.metadata->schema()),
                         [&](const exec::Batch& batch) {
                           for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                             rows.push_back(data::describe_row(*batch, row));
                           }
                         });
    std::ranges::sort(rows);
    return rows;
  }

  [[nodiscard]] Rows expected() const {
    const std::map<std::string, Rows> by_mode = {{"sync", {"id = 2, v = 50", "id = 3, v = 30"}},
                                                 {"upsert", {"id = 1, v = 10", "id = 2, v = 50", "id = 3, v = 30"}},
                                                 {"append", {"id = 1, v = 10", "id = 2, v = 20", "id = 3, v = 30"}}};
    return by_mode.at(variant_.mode);
  }

  /// The right rows, by exactly one more snapshot, and no trace of any other attempt in the metadata.
  void expect_published_once() {
    faults = {};
    for (const char* name : {"out.a", "out.b"}) {
      EXPECT_EQ(rows(name), expected()) << name;
      EXPECT_EQ(table(name).metadata->snapshots.size(), 2) << name;
    }
    EXPECT_EQ(run_once().outcome(), "up_to_date");
  }

  test::World world{1, 1};
  test::Faults faults;
  std::shared_ptr<test::FaultyCatalog> catalog = std::make_shared<test::FaultyCatalog>(
      catalog::open_sqlite_catalog(world.context, {.name = "default", .path = ":memory:", .warehouse = "memory://w"},
                                   std::make_shared<test::FaultyStorage>(world.storage, faults)),
      faults);
  config::Pipeline pipeline;

 private:
  Variant variant_;
  test::TempFolder folder_;
  config::Catalogs catalogs_{"default", [this](const std::string&) { return catalog; }};
  sql::Session session_{world.context};
  Environment environment_{.context = world.context, .catalogs = catalogs_, .session = &session_};
};

}  // namespace floeline::pipeline
