#include "maintenance/locations.h"
#include "maintenance/upkeep_support.h"

namespace floeline::maintenance::upkeep {
namespace {

OrphanResult sweep(Lake& lake) { return lake.run({.steps = {Step::Orphans}}).orphans.value(); }

TEST(Locations, HaveOneNormalSpelling) {
  for (const char* spelling : {"file:/a/b", "file:///a/b", "FILE:///a//b/", "/a/./c/../b", "/../a/b"}) {
    EXPECT_EQ(normal_location(spelling), "/a/b") << spelling;
  }
  EXPECT_EQ(normal_location("s3a://bucket/a"), normal_location("s3://bucket//a"));
  EXPECT_NE(normal_location("s3://bucket/a"), normal_location("gs://bucket/a"));
  EXPECT_NE(normal_location("/a/b%20c"), normal_location("/a/b c"));
  EXPECT_EQ(normal_location("/a/t=1:/b"), "/a/t=1:/b");

  const OwnFolders folders({.location = "file:/w/t/", .properties = {{"write.data.path", "/elsewhere"}}});
  EXPECT_TRUE(folders.contain("/w/t/data/f") && folders.contain("file:///elsewhere/f"));
  EXPECT_FALSE(folders.contain("/w/t2/f") || folders.contain("/w/t/../u/f"));
}

TEST(Orphans, NoneIsTakenBeforeItIsThreeDaysOld) {
  Lake lake;
  lake.overwrite();
  const std::string orphan = lake.put("data/orphan.parquet");
  lake.wait((3 * kDayMs) - 1000);
  EXPECT_EQ(lake.run({.steps = {Step::Expire, Step::Orphans}, .expire_older_than_ms = 0}).orphans->files, 0);
  lake.wait(2000);
  EXPECT_THAT(lake.run({.steps = {Step::Orphans}, .is_dry_run = true}).orphans->examples, testing::ElementsAre(orphan));
  EXPECT_EQ(sweep(lake).bytes, 4);
  EXPECT_EQ(lake.stored(), lake.reached());
}

TEST(Orphans, OnlyWhatNothingNamesIsTaken) {
  Lake lake(iceberg::Properties{{"write.metadata.previous-versions-max", "2"}});
  const std::string ledger = lake.put("_floeline/files-1.txt");
  const std::string mirrored = lake.put("_floeline/files-2.txt");
  lake.overwrite("main", {{commit::kStateKey, fmt::format(R"({{"version":99,"later":"{}"}})", ledger)}});
  lake.overwrite("side");
  lake.overwrite();
  lake.update({iceberg::SetProperties{
      {{commit::kStateKey, fmt::format(R"({{"ledger":"{}"}})", mirrored)}, {"floeline.other", "see pause-1.json"}}}});
  Names needed = lake.reached();
  needed.insert({ledger, mirrored, "s3://bucket/db/t2/data/f"});
  for (const char* path :
       {"_floeline/pause-1.json", "_floeline/later/x", "metadata/version-hint.text", "data/.f.crc", "_temporary/f"}) {
    needed.insert(lake.put(path));
  }
  lake.world.storage->write("s3://bucket/db/t2/data/f", "a neighbour's");
  for (const char* path : {"_floeline/files-0.txt", "_floeline/runs/p/1.json", "data/_day=1/f.parquet",
                           "metadata/m.avro", "metadata/00009-torn.metadata.json"}) {
    lake.put(path);
  }
  lake.wait(30 * kDayMs);

  EXPECT_EQ(sweep(lake).files, 5 + 2);
  EXPECT_EQ(lake.stored(), needed);
  EXPECT_EQ(lake.world.storage->locations().size() - needed.size(), 3) << "the current metadata file, and its log";
  EXPECT_EQ(sweep(lake).files, 0);
}

TEST(Orphans, AnOldFileThatIsCommittedDuringTheListingStays) {
  Lake lake;
  lake.overwrite();
  const DataFile imported = lake.new_file();
  lake.wait(30 * kDayMs);
  lake.interrupt_at("list", 0, [&] { lake.commit({.added = {imported}}); });
  EXPECT_EQ(sweep(lake).files, 0);
}

TEST(Orphans, AnotherSchemeIsNormalisedAndAnotherAuthorityRefused) {
  for (const std::string_view start : {"s3a://bucket", "s3://bucket.alias", "hdfs://bucket"}) {
    Lake lake;
    DataFile file = lake.new_file();
    const std::string listed = file.path;
    file.path.replace(0, std::string_view("s3://bucket").size(), start);
    lake.commit({.added = {file}});
    const std::string orphan = lake.put("data/orphan.parquet");
    lake.wait(30 * kDayMs);

    const bool is_same = start == "s3a://bucket";
    EXPECT_EQ(
        static_cast<bool>(test::fails_with(ErrorKind::Unsupported, "spelled inconsistently", [&] { sweep(lake); })),
        !is_same);
    EXPECT_TRUE(lake.stored().contains(listed));
    EXPECT_EQ(lake.stored().contains(orphan), !is_same);
  }
}

TEST(Orphans, AreLeftWhenAnotherTableLivesInTheFolder) {
  for (const std::string_view place : {"inner/metadata/v1.metadata.json", "_delta_log/0.json"}) {
    Lake lake;
    lake.overwrite();
    const std::string theirs = lake.put("inner/data/f.parquet");
    lake.wait(30 * kDayMs);
    iceberg::TableMetadata other = *lake.table().metadata;
    other.uuid = lake.world.random.uuid();
    lake.world.storage->write(iceberg::join_location(Lake::kFolder, place), iceberg::serialize_metadata(other));

    EXPECT_TRUE(test::fails_with(ErrorKind::Unsupported, "another table", [&] { sweep(lake); })) << place;
    EXPECT_TRUE(lake.stored().contains(theirs));
  }
}

TEST(Orphans, AreLeftWhenAManifestCannotBeRead) {
  Lake lake;
  const std::string file = lake.overwrite();
  lake.world.storage->remove(lake.manifests().front().path);
  lake.wait(30 * kDayMs);
  EXPECT_TRUE(test::fails_with(ErrorKind::NotFound, ".avro", [&] { sweep(lake); }));
  EXPECT_TRUE(lake.stored().contains(file));
}

}  // namespace
}  // namespace floeline::maintenance::upkeep
