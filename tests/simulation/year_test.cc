// Pipelines with default settings, left alone on a stand-in for one of AWS's catalogs. `./dev year` plays a whole year.

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <ranges>

#include <arrow/record_batch.h>

#include "base/text.h"
#include "catalog/adapted_catalog.h"
#include "commit/backlog.h"
#include "data/scan/table_scan.h"
#include "exec/batch_ops.h"
#include "iceberg/metadata/metadata_json.h"
#include "kafka/memory_topic.h"
#include "maintenance/expiry/retention.h"
#include "pipeline/run.h"
#include "pipeline/upkeep.h"
#include "simulation/memory_catalog.h"
#include "simulation/outsider.h"
#include "sources/files/files_source.h"
#include "sources/table/table_source.h"
#include "sources/topic/topic_source.h"
#include "sql/session.h"
#include "support/faulty_world.h"

namespace floeline::simulation {
namespace {

using maintenance::kDayMs;

struct Service {
  const char* name;
  std::int64_t most_metadata_bytes;
  bool is_table_bucket;
};

void PrintTo(const Service& service, std::ostream* out) { *out << service.name; }

/// The whole year, or the slice of it that CI plays, in which less time passes and a smaller budget is reached.
struct Calendar {
  bool is_whole = std::getenv("FLOELINE_WHOLE_YEAR") != nullptr;
  int days_in_month = is_whole ? 28 : 7;
  int months = is_whole ? 13 : 6;
  int commits_in_burst = is_whole ? 1440 : 100;
  int quiet_days = is_whole ? 31 : 11;
  iceberg::Properties properties =
      is_whole ? iceberg::Properties{} : iceberg::Properties{{"floeline.history.max-bytes", "40000"}};
};

/// What the follower's commits cost in a month, maintenance included.
struct Month {
  std::int64_t commits = 0;
  std::int64_t calls = 0;
  double seconds = 0;
  std::int64_t most_metadata_bytes = 0;
  std::int64_t most_files = 0;
};

using Values = std::map<std::int64_t, std::int64_t>;

class Unattended {
 public:
  explicit Unattended(const Service& service) : service_(service) {
    catalog_->is_atomic = false;
    catalog_->has_service = service.is_table_bucket;
    faults_.at = [this](std::string_view /*moment*/) { ++calls_; };
    std::filesystem::create_directories(folder_ / "days");
    std::filesystem::create_directories(folder_ / "orders");
    outsider_.create_source(2, {}, /*claims_unique=*/false);
  }

  Month play_month() {
    month_ = {};
    for (int i = 0; i < calendar.days_in_month && !testing::Test::HasFailure(); ++i, ++day_) {
      const std::int64_t end_ms = world_.clock.now_ms() + kDayMs;
      if (day_ % 7 == 0) {
        follow_burst();
      }
      run_daily_pipelines();
      check_rows();
      world_.clock.sleep(std::chrono::milliseconds(end_ms - world_.clock.now_ms()));
      // After the readers and before the service, so that the snapshot which this replaces is still an offset.
      if (day_ % calendar.quiet_days == 0) {
        outsider_.write(kSource, {{day_, Row{day_, 0, day_}}});
        foreign_rows_[day_] = day_;
      }
      act_as_service();
      // The number swings with each burst and expiry, so any one day's says little.
      month_.most_files = std::max(month_.most_files, std::ssize(world_.storage->locations()));
    }
    return month_;
  }

  const Calendar calendar;

 private:
  static constexpr std::int64_t kLiveEvents = 2000;
  static constexpr std::int64_t kProducts = 300;

  config::Pipeline make_pipeline(const std::string& name, sources::SourcePtr source, config::Target target) const {
    target.table = config::TableRef::parse("lake." + name);
    target.properties = calendar.properties;
    return {.name = name, .sources = {std::move(source)}, .targets = {std::move(target)}};
  }

  sources::SourcePtr files(const std::string& folder) const {
    return std::make_shared<sources::FilesSource>(
        "s", sources::FilesSettings{.folder = folder_ / folder, .pattern = "*.csv"}, "");
  }

  static sources::SourcePtr table(const std::string& name) {
    return std::make_shared<sources::TableSource>("s", sources::TableSettings{.table = config::TableRef::parse(name)});
  }

  void run(const config::Pipeline& pipeline) {
    const pipeline::RunResult result = pipeline::run(environment_, pipeline, {});
    ASSERT_FALSE(result.error) << "day " << day_ << ", " << pipeline.name << ": " << result.error->message();
    if (const iceberg::Table* target = pipeline::settled_table(pipeline.targets[0], result)) {
      for (const auto& upkeep : pipeline::keep_up(environment_, pipeline.targets[0], *target)) {
        ASSERT_FALSE(upkeep.error) << "day " << day_ << ": " << upkeep.error->message();
      }
    }
  }

  /// Each commit has a new event, an update to an earlier one, and the delete of the oldest.
  void follow_burst() {
    constexpr auto kCommitEvery = std::chrono::seconds(10);
    const auto send = [&](std::int64_t id, bool is_delete) {
      topic_.append(fmt::format(R"({{"id": {}, "n": {}, "_change_type": "{}"}})", id, next_event_,
                                is_delete ? "DELETE" : "INSERT"));
      is_delete ? void(events_.erase(id)) : void(events_[id] = next_event_);
    };
    while (next_event_ < kLiveEvents) {
      send(++next_event_, false);
    }
    const std::int64_t calls_before = calls_;
    const std::clock_t start = std::clock();
    for (int i = 0; i < calendar.commits_in_burst && !testing::Test::HasFailure(); ++i) {
      send(++next_event_, false);
      send(next_event_ - 1 - static_cast<std::int64_t>(world_.random.below(kLiveEvents - 1)), false);
      send(next_event_ - kLiveEvents, true);
      run(follower_);
      world_.clock.sleep(kCommitEvery);
    }
    month_.seconds += static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    month_.calls += calls_ - calls_before;
    month_.commits += calendar.commits_in_burst;
  }

  void run_daily_pipelines() {
    std::ofstream changes(folder_ / fmt::format("days/{:03}.csv", day_));
    changes << "id,n\n";
    for (std::int64_t id = 0; id < kProducts; ++id) {
      if (day_ == 0 || world_.random.below(12) == 0) {
        changes << id << "," << (products_[id] = day_) << "\n";
      }
    }
    changes.close();
    if (day_ % (calendar.quiet_days + 2) < 2) {
      // Each order waits a day for its product, so that some wait through all the quiet days.
      std::ofstream(folder_ / fmt::format("orders/{:03}.csv", day_)) << "id,n\n" << day_ << "," << day_ + 1 << "\n";
      orders_[day_] = day_ + 1;
    }
    for (const config::Pipeline* pipeline : {&follower_, &copy_, &merge_, &intake_, &archive_, &import_}) {
      run(*pipeline);
    }
  }

  void expect_rows(const std::string& name, const Values& expected) {
    const iceberg::Table found = *outsider_.find(name);
    std::vector<std::pair<std::int64_t, std::int64_t>> rows;
    exec::for_each_batch(*data::scan_table(world_.context, found, found.metadata->head(), found.metadata->schema()),
                         [&](const exec::Batch& batch) {
                           rows.append_range(std::views::zip(exec::int64_values(batch->GetColumnByName("id")),
                                                             exec::int64_values(batch->GetColumnByName("n"))));
                         });
    std::ranges::sort(rows);
    EXPECT_TRUE(rows == decltype(rows)(expected.begin(), expected.end())) << name << " on day " << day_;
  }

  void check_rows() {
    expect_rows("lake.events", events_);
    expect_rows("lake.copy", events_);
    expect_rows("lake.products", products_);
    // An order refers to the next day's, so the last before a quiet time waits for ever.
    Values published = orders_;
    std::erase_if(published, [&](const auto& order) { return !orders_.contains(order.second); });
    expect_rows("lake.archive", orders_);
    expect_rows("lake.orders", orders_);
    if (!foreign_rows_.empty()) {
      expect_rows("lake.import", foreign_rows_);
    }
    run(linked_);
    expect_rows("lake.linked", published);
    EXPECT_THAT(world_.warnings, testing::Each(testing::HasSubstr("quarantine")));
  }

  /// Compaction, expiry and the removal of unreferenced files, with their default settings.
  void act_as_service() {
    const std::int64_t now_ms = world_.clock.now_ms();
    for (const catalog::TableName& name : tables_->list()) {
      const auto metadata = tables_->load(name).metadata;
      EXPECT_TRUE(!service_.is_table_bucket || metadata->refs.size() <= 1) << "A ref stops expiry";
      if (metadata->head() != nullptr && metadata->head()->timestamp_ms > now_ms - kDayMs &&
          commit::backlog_after(*metadata, compacted_[name], 0).commits > 0) {
        // In two commits, so that once the first has expired nothing links the second to the pipeline's.
        outsider_.compact(name.to_string());
        outsider_.compact(name.to_string());
        compacted_[name] = tables_->load(name).metadata->head()->id;
      }
      outsider_.expire(name.to_string(), now_ms - (5 * kDayMs), /*drops_tags=*/false);
      outsider_.remove_orphans(name.to_string(), now_ms - (3 * kDayMs));
    }
  }

  void check_size(const iceberg::Table& before, const iceberg::Table& after) {
    // The size peaks just before snapshots are removed, and working it out takes longer than a commit.
    if (after.metadata->snapshots.size() < before.metadata->snapshots.size()) {
      const std::int64_t bytes = std::ssize(iceberg::serialize_metadata(*before.metadata));
      EXPECT_LT(bytes, service_.most_metadata_bytes) << before.name << " on day " << day_;
      month_.most_metadata_bytes = std::max(month_.most_metadata_bytes, bytes);
    }
  }

  Service service_;
  test::World world_{1, 1};
  test::TempFolder folder_;
  test::Faults faults_;
  std::shared_ptr<MemoryCatalog> tables_ =
      std::make_shared<MemoryCatalog>(world_.context, std::make_shared<test::FaultyStorage>(world_.storage, faults_),
                                      std::bind_front(&Unattended::check_size, this));
  std::shared_ptr<test::FaultyCatalog> catalog_ = std::make_shared<test::FaultyCatalog>(tables_, faults_);
  Outsider outsider_{world_.context, *tables_, world_.storage};
  config::Catalogs catalogs_{"default", [this](const std::string&) { return catalog::adapted(catalog_); }};
  sql::Session session_{world_.context};
  pipeline::Environment environment_{.context = world_.context, .catalogs = catalogs_, .session = &session_};
  kafka::MemoryTopic topic_;

  config::Pipeline follower_ = make_pipeline(
      "events",
      std::make_shared<sources::TopicSource>(
          "s", sources::TopicSettings{.topic = "events", .open_consumer = [this] { return topic_.open_consumer(); }}),
      {.identifier = {"id"}});
  /// These three stop if their offset expires, since they cannot be recomputed.
  config::Pipeline copy_ = make_pipeline("copy", table("lake.events"), {.sql = "FROM changes.s", .identifier = {"id"}});
  config::Pipeline archive_ = make_pipeline("archive", table("lake.orders"), {.write = "append"});
  config::Pipeline import_ =
      make_pipeline("import", table(kSource), {.sql = "SELECT id, id AS n FROM s", .write = "append"});
  config::Pipeline merge_ = make_pipeline("products", files("days"), {.identifier = {"id"}});
  config::Pipeline intake_ = make_pipeline("orders", files("orders"), {});
  config::Pipeline linked_ = make_pipeline(
      "linked", files("orders"),
      {.audits = {{.name = "has_next",
                   .rule = config::ReferencesAudit{.columns = {"n"}, .table = "lake.orders", .to = {"id"}},
                   .on_fail = config::OnFail::Quarantine}}});

  int day_ = 0;
  std::int64_t next_event_ = 0;
  Values events_;
  Values products_;
  Values orders_;
  Values foreign_rows_;
  std::map<catalog::TableName, std::optional<iceberg::SnapshotId>> compacted_;
  std::atomic<std::int64_t> calls_ = 0;
  Month month_;
};

class Year : public testing::TestWithParam<Service> {};

// S3 Tables has had a limit as low as 5 MB.
INSTANTIATE_TEST_SUITE_P(On, Year,
                         testing::Values(Service{"Glue", 20'000'000, false}, Service{"S3Tables", 5'000'000, true}),
                         testing::PrintToStringParamName());

TEST_P(Year, PassesWithNobodySteppingIn) {
  Unattended lake(GetParam());
  std::vector<Month> months;
  while (std::ssize(months) < lake.calendar.months && !HasFailure()) {
    const Month& month = months.emplace_back(lake.play_month());
    if (lake.calendar.is_whole) {
      fmt::print("{}, month {:2}: {} commits of {:.1f} ms and {} calls, at most {} of metadata and {}\n",
                 GetParam().name, months.size(), month.commits,
                 month.seconds * 1000 / static_cast<double>(month.commits), month.calls / month.commits,
                 format_bytes(month.most_metadata_bytes), format_count(month.most_files, "file"));
    }
  }
  ASSERT_FALSE(HasFailure());
  for (const auto measure : {&Month::calls, &Month::most_metadata_bytes, &Month::most_files}) {
    EXPECT_LE(months.back().*measure, months[1].*measure * 3 / 2);
  }
  EXPECT_LT(months.back().calls / months.back().commits, 150);
  EXPECT_LT(months.back().most_metadata_bytes, lake.calendar.is_whole ? 1'500'000 : 75'000);
}

}  // namespace
}  // namespace floeline::simulation
