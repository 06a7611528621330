// Any shuffle, repetition and batching of the same events gives the same table, crashes included.

#include <algorithm>
#include <cstdlib>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "data/columns/row_text.h"
#include "data/scan/table_scan.h"
#include "kafka/memory_topic.h"
#include "pipeline/run.h"
#include "sources/topic/topic_source.h"
#include "sql/session.h"
#include "support/faulty_world.h"

namespace floeline::pipeline {
namespace {

constexpr std::array kValueColumns = {"a", "b", "c"};

struct Mail {
  std::uint64_t id = 0;
  std::uint64_t version = 0;
  bool is_delete = false;
  std::array<std::optional<std::uint64_t>, kValueColumns.size()> values;

  [[nodiscard]] std::string json() const {
    std::string text = fmt::format(R"({{"id": "k{}", "version": {})", id, version);
    for (std::size_t i = 0; i < values.size(); ++i) {
      text += values.at(i) ? fmt::format(R"(, "{}": {})", kValueColumns.at(i), *values.at(i)) : "";
    }
    return text + (is_delete ? R"(, "_change_type": "DELETE"})" : "}");
  }
};

/// What the events give when each is applied once, in order of version.
std::vector<std::string> table_of_mails(std::vector<Mail> mails, bool patches) {
  std::ranges::sort(mails, {}, &Mail::version);
  std::map<std::uint64_t, Mail> table;
  for (const Mail& mail : mails) {
    if (mail.is_delete) {
      table.erase(mail.id);
      continue;
    }
    Mail merged = mail;
    for (std::size_t i = 0; patches && table.contains(mail.id) && i < mail.values.size(); ++i) {
      merged.values.at(i) = mail.values.at(i) ? mail.values.at(i) : table[mail.id].values.at(i);
    }
    table[mail.id] = merged;
  }
  std::vector<std::string> rows;
  for (const auto& [id, mail] : table) {
    std::string row = fmt::format(R"({{"id":"k{}","version":{})", id, mail.version);
    for (std::size_t i = 0; i < mail.values.size(); ++i) {
      row += fmt::format(R"(,"{}":{})", kValueColumns.at(i),
                         mail.values.at(i) ? std::to_string(*mail.values.at(i)) : "null");
    }
    rows.push_back(row + "}");
  }
  std::ranges::sort(rows);
  return rows;
}

class Mailroom {
 public:
  Mailroom(std::uint64_t seed, bool patches, sql::Session& session) : world_(seed, 1), session_(session) {
    Random& random = world_.random;
    sources::TopicSettings source{.topic = "mail",
                                  .commit_bytes = random.below(2) == 0 ? 300 : 1 << 20,
                                  .open_consumer = [this] { return topic_.open_consumer(); }};
    for (const char* name : {"id", "version", "a", "b", "c"}) {
      source.columns.push_back(
          {.name = name, .type = {.id = source.columns.empty() ? iceberg::TypeId::String : iceberg::TypeId::Long}});
    }
    pipeline_ = {.name = "p",
                 .sources = {std::make_shared<sources::TopicSource>("s", source)},
                 .targets = {{.table = config::TableRef::parse("out.t"),
                              .identifier = {"id"},
                              .sequence_by = "version",
                              .patches = patches,
                              .format_version = 2 + static_cast<int>(random.below(2))}}};
    if (random.below(2) == 0) {
      pipeline_.targets[0].partition_by = {"truncate(500, a)"};
    }
    // Several buckets of patches, and tables that are published one after another.
    world_.context.tuning.batch_bytes = random.below(2) == 0 ? 200 : 1 << 20;
    catalog_->is_atomic = random.below(2) == 0;
    restart(random.below(2) == 0);
  }

  void deliver(std::vector<Mail> mails) {
    Random& random = world_.random;
    for (std::uint64_t repeats = random.below(mails.size()); repeats > 0; --repeats) {
      mails.push_back(mails[random.below(mails.size())]);
    }
    for (std::size_t left = mails.size(); left > 0; --left) {
      std::swap(mails[random.below(left)], mails[left - 1]);
      topic_.append(mails[left - 1].json());
      if (random.below(8) == 0) {
        random.below(3) == 0 ? crash_at_commit(random.below(4)) : run_batch();
      }
    }
    restart(false);
    run_batch();
  }

  /// Each batch but the last is published. The last crashes after its side tables, and is run again.
  void crash_before_target(const std::vector<std::vector<Mail>>& batches) {
    catalog_->is_atomic = false;
    restart(false);
    for (const std::vector<Mail>& batch : batches) {
      std::ranges::for_each(batch, [&](const Mail& mail) { topic_.append(mail.json()); });
      if (&batch == &batches.back()) {
        crash_at_commit(2);
      }
      run_batch();
    }
  }

  std::vector<std::string> rows() {
    const iceberg::Table table = catalog_->load(catalog::TableName::parse("out.t"));
    std::vector<std::string> rows;
    exec::for_each_batch(*data::scan_table(world_.context, table, table.metadata->head(), table.metadata->schema()),
                         [&](const exec::Batch& batch) {
                           std::vector<int> columns;
                           for (const char* name : {"id", "version", "a", "b", "c"}) {
                             columns.push_back(batch->schema()->GetFieldIndex(name));
                           }
                           for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                             data::append_json(rows.emplace_back(), **batch->SelectColumns(columns), row);
                           }
                         });
    std::ranges::sort(rows);
    return rows;
  }

 private:
  /// A follower has a key index; a single run has none.
  void restart(bool follows) { streams_.emplace(follows); }

  RunResult try_batch() {
    if (!streams_->follows()) {
      restart(false);
    }
    return run({.context = world_.context, .catalogs = catalogs_, .session = &session_, .streams = &*streams_},
               pipeline_, {});
  }

  void run_batch() {
    const RunResult result = try_batch();
    ASSERT_FALSE(result.error) << result.error->message();
  }

  void crash_at_commit(std::uint64_t commits) {
    faults_.at = [commits, is_dead = false](std::string_view moment) mutable {
      if (is_dead = is_dead || (moment == "commit" && commits-- == 0); is_dead) {
        throw Error(ErrorKind::Transient, "crashed");
      }
    };
    try_batch();
    faults_ = {};
  }

  test::World world_;
  sql::Session& session_;
  test::Faults faults_;
  std::shared_ptr<test::FaultyCatalog> catalog_ = std::make_shared<test::FaultyCatalog>(
      catalog::open_sqlite_catalog(world_.context, {.name = "default", .path = ":memory:", .warehouse = "memory://w"},
                                   world_.storage),
      faults_);
  config::Catalogs catalogs_{"default", [this](const std::string&) { return catalog_; }};
  config::Pipeline pipeline_;
  kafka::MemoryTopic topic_;
  std::optional<sources::Streams> streams_;
};

std::vector<Mail> random_mails(Random& random) {
  std::vector<Mail> mails(10 + random.below(30));
  for (std::uint64_t version = 0; Mail& mail : mails) {
    mail = {.id = random.below(6), .version = version++, .is_delete = random.below(5) == 0};
    for (auto& value : mail.values) {
      value = mail.is_delete || random.below(2) == 0 ? std::nullopt : std::optional(random.below(1000));
    }
  }
  return mails;
}

TEST(Ingest, AColumnSetAndClearedInOneBatchIsClearedAfterACrash) {
  const test::World world(0, 1);
  sql::Session session(world.context);
  Mailroom room(0, true, session);
  room.crash_before_target({{{.version = 3, .values = {1}}, {.version = 9}, {.id = 1, .is_delete = true}},
                            {{.version = 4, .values = {2}}, {.version = 5, .is_delete = true}}});
  EXPECT_THAT(room.rows(), ::testing::ElementsAre(R"({"id":"k0","version":9,"a":null,"b":null,"c":null})"));
}

TEST(Ingest, ArrivalOrderNeverMatters) {
  const char* wanted = std::getenv("FLOELINE_SEEDS");
  const std::uint64_t seeds = wanted == nullptr ? 30 : std::stoull(wanted);
  const test::World world(0, 1);
  sql::Session session(world.context);
  for (std::uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SeededRandom random(seed);
    const std::vector<Mail> mails = random_mails(random);
    for (const bool patches : {false, true}) {
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, patches ? "patch" : "replace"));
      Mailroom room((seed * 2) + (patches ? 1 : 0), patches, session);
      room.deliver(mails);
      EXPECT_EQ(room.rows(), table_of_mails(mails, patches));
    }
  }
}

}  // namespace
}  // namespace floeline::pipeline
