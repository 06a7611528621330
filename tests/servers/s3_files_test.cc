// Run by test_conformance.py, which sets the variables.

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "formats/file_bytes.h"
#include "formats/find_files.h"
#include "remote/environment.h"
#include "remote/storage_factory.h"
#include "support/world.h"

namespace floeline::formats {
namespace {

class S3InputFiles : public ::testing::Test {
 protected:
  std::vector<FoundFile> find(const std::string& pattern) {
    std::vector<FoundFile> files;
    find_files(context_, *storage_, "", root_ + pattern, [&](FoundFile file) { files.push_back(std::move(file)); });
    return files;
  }

  static std::int64_t count_rows(const exec::RowSource& source) {
    std::int64_t rows = 0;
    exec::for_each_batch(source, [&](const exec::Batch& batch) { rows += batch->num_rows(); });
    return rows;
  }

  test::World world_{SystemRandom().next(), 2, std::int64_t{1} << 30};
  /// The server refuses a signature from another time.
  SystemClock clock_;
  Context context_{clock_, world_.random, world_.pool, world_.memory, world_.events, world_.stop_requested};
  std::string root_ = fmt::format("s3://warehouse/input/{}/", world_.random.uuid());
  std::shared_ptr<io::Storage> storage_ =
      remote::open_storage(context_, {{{"s3.endpoint", remote::first_variable({"S3_ENDPOINT"}).value()}}});
};

TEST_F(S3InputFiles, AListingPagesAndEachSmallObjectIsFetchedOnce) {
  constexpr std::int64_t kFiles = 1003;
  world_.pool.for_each(kFiles,
                       [&](std::size_t i) { storage_->write(fmt::format("{}a b+{}.csv", root_, i), "n\n1\n"); });
  storage_->write(root_ + "other.csv", "n\n1\n");
  const Traffic before = world_.events.traffic_since();
  EXPECT_EQ(find("oth*").size(), 1);
  EXPECT_EQ(world_.events.traffic_since(before).lists, 1);
  EXPECT_EQ(count_rows(*open_files(context_, find("a b+*.csv"), {.storage = storage_})), kFiles);
  EXPECT_EQ(world_.events.traffic_since(before).lists, 3);
  // A fetch ahead may come too late, and be wasted.
  EXPECT_LE(world_.events.traffic_since(before).reads, kFiles * 11 / 10);
}

TEST_F(S3InputFiles, ALargeObjectIsFetchedInLargeRangesAndByTasks) {
  constexpr std::int64_t kRows = 400'000;
  std::string text = "n,text\n";
  for (std::int64_t row = 0; row < kRows; ++row) {
    text += fmt::format("{},{:x>100}\n", row, "");
  }
  storage_->write(root_ + "k=1/large.csv", text);
  const std::vector<FoundFile> files = find("**/*.csv");
  const Traffic before = world_.events.traffic_since();
  const auto source = open_files(context_, files, {.storage = storage_});
  EXPECT_EQ(count_rows(*source), kRows);
  const Traffic traffic = world_.events.traffic_since(before);
  EXPECT_LT(traffic.reads, 60);
  EXPECT_LT(traffic.bytes_received, std::ssize(text) * 5 / 2);

  const Json spec = source->task_spec();
  const auto rows = open_file_spec(context_, spec, remote::open_storage_with(context_, spec.at("secret")), nullptr);
  EXPECT_EQ(count_rows(*rows), kRows);

  text.back() = 'x';
  exec::BatchStream stream = source->open_all(0);
  storage_->write(files.front().location, text);
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "changed", [&] {
    while (stream()) {
    }
  }));
}

TEST_F(S3InputFiles, AnObjectThatIsNotTheListedOneIsNotRead) {
  storage_->write(root_ + "f.csv", "n\n1\n");
  const FoundFile file = find("f.csv").at(0);
  EXPECT_EQ(content_fingerprint(context_, *storage_, file, file.size), fingerprint("n\n1\n"));
  const auto read = [&] { open_files(context_, std::vector{file}, {.storage = storage_}); };
  storage_->write(file.location, "n\n2\n");
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "changed", read));
  storage_->remove(file.location);
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "removed", read));
}

}  // namespace
}  // namespace floeline::formats
