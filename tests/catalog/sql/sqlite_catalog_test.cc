#include "catalog/sql/sqlite_catalog.h"

#include <sqlite3.h>

#include "catalog/catalog_suite.h"
#include "catalog/sql/sqlite_connection.h"
#include "io/local_storage.h"

namespace floeline::catalog {
namespace {

using test::fails_with;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// Lets a test act just before a file is written.
struct WatchedStorage final : io::Storage {
  std::shared_ptr<io::InputFile> open(const std::string& location) override { return files.open(location); }
  void remove(const std::string& location) override { files.remove(location); }
  bool write_if_absent(const std::string& location, std::string_view bytes) override {
    return files.write_if_absent(location, bytes);
  }
  void list(const std::string& folder, const std::function<void(const io::ListedFile&)>& visit) override {
    files.list(folder, visit);
  }
  std::unique_ptr<io::OutputFile> create(const std::string& location) override {
    if (const auto action = std::exchange(before_next_write, nullptr)) {
      action();
    }
    return files.create(location);
  }

  io::MemoryStorage files;
  static inline thread_local std::function<void()> before_next_write;
};

struct Sqlite : CatalogFixture {
  std::shared_ptr<Catalog> connect() { return open_sqlite_catalog(world.context, options, storage); }
  SqliteConnection::Rows run(const std::string& sql) { return SqliteConnection(options.path, 0).run(sql, {}); }

  test::TempFolder folder;
  SqliteCatalogOptions options{"default", folder / "catalog.db", "/warehouse/"};
  std::shared_ptr<WatchedStorage> storage = std::make_shared<WatchedStorage>();
};

// The layout that Java starts with.
struct SqliteWithoutTypeColumn : Sqlite {
  SqliteWithoutTypeColumn() {
    run("CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, "
        "previous_metadata_location, PRIMARY KEY (catalog_name, table_namespace, table_name))");
  }
};

// While it lives, removing the journal, which is how SQLite commits, reports `status`: a full disk before the journal
// is gone, anything else after.
class FailingCommits {
 public:
  explicit FailingCommits(int status) {
    status_ = status;
    disk_->xDelete = [](sqlite3_vfs* disk, const char* path, int sync) {
      if (status_ != SQLITE_FULL) {
        remove_(disk, path, sync);
      }
      return status_;
    };
  }
  ~FailingCommits() { disk_->xDelete = remove_; }
  FailingCommits(const FailingCommits&) = delete;
  FailingCommits& operator=(const FailingCommits&) = delete;

 private:
  static inline sqlite3_vfs* const disk_ = sqlite3_vfs_find(nullptr);
  static inline const auto remove_ = disk_->xDelete;
  static inline int status_ = SQLITE_OK;
};

TEST(TableName, IsSafeAsAFolder) {
  EXPECT_EQ(TableName::parse("raw.nested.channels"), kChannels);
  for (const std::string& text : std::vector<std::string>{"", "t", ".t", "n.", "n..t", "../n.t", "n.a/b", "n.a\nb",
                                                          "n.\xFF", "n." + std::string(256, 't')}) {
    EXPECT_TRUE(fails_with(ErrorKind::Usage, "namespace.table", [&] { TableName::parse(text); })) << text;
  }
}

TEST_F(Sqlite, ReadingCreatesNothing) {
  options.path = folder / "new/catalog.db";
  const auto reader = connect();
  EXPECT_TRUE(reader->list().empty());
  EXPECT_FALSE(reader->find(kVideos));
  EXPECT_EQ(commit_one(*reader, set_property(kVideos, "a")).outcome, Outcome::Conflicted);
  EXPECT_FALSE(std::filesystem::exists(folder / "new"));
  create_table(*connect(), kVideos);
  EXPECT_TRUE(reader->find(kVideos));
}

TEST_F(Sqlite, LivesInMemoryToo) {
  options.path = ":memory:";
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  EXPECT_TRUE(catalog->find(kVideos));
  EXPECT_FALSE(connect()->find(kVideos));
}

TEST_F(Sqlite, StoresTheRowsThatOtherClientsExpect) {
  const TableName odd{"it's", "a\"; -- #1"};
  create_table(*connect(), odd);
  commit_one(*connect(), set_property(odd, "a"));
  const std::vector<std::string> files = storage->files.locations();
  ASSERT_THAT(files, ElementsAre(HasSubstr("/warehouse/it's/a\"; -- %231/metadata/00000-"), HasSubstr("/00001-")));
  EXPECT_THAT(run("SELECT * FROM iceberg_tables"),
              ElementsAre(ElementsAre("default", "it's", odd.table, files[1], files[0], "TABLE")));
  EXPECT_THAT(run("SELECT * FROM iceberg_namespace_properties"),
              ElementsAre(ElementsAre("default", "it's", "exists", "true")));
}

TEST_F(Sqlite, HonoursWhatOtherClientsStored) {
  const auto catalog = connect();
  create_table(*catalog, kChannels);
  run("UPDATE iceberg_tables SET iceberg_type = NULL");
  run("INSERT INTO iceberg_tables VALUES ('default', 'raw', 'view', 'v', NULL, 'VIEW'), ('other', 'raw', 't', 't', "
      "NULL, NULL)");
  run("INSERT INTO iceberg_namespace_properties VALUES ('default', 'raw', 'location', '/elsewhere')");
  EXPECT_THAT(catalog->list(), ElementsAre(kChannels));
  EXPECT_FALSE(catalog->find({"raw", "view"}));
  EXPECT_THAT([&] { create_table(*catalog, {"raw", "view"}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("is a view")));
  EXPECT_EQ(create_table(*catalog, kVideos).tables.at(0).metadata->location, "/elsewhere/videos");
}

TEST_F(Sqlite, AppliesALostSwapAgainToEveryTable) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  create_table(*catalog, kChannels);
  int rivals = 0;
  // A rival wins each race that it can enter, until the commit takes the lock first.
  const std::function<void()> rival = [&] {
    commit_one(*connect(), set_property(kVideos, std::to_string(rivals)));
    WatchedStorage::before_next_write = ++rivals < 3 ? rival : nullptr;
  };
  WatchedStorage::before_next_write = rival;
  ASSERT_EQ(commit_one(*catalog, set_property(kVideos, "a")).tables.at(0).metadata->properties.size(), 4);

  WatchedStorage::before_next_write = [&] { WatchedStorage::before_next_write = rival; };
  const CommitResult result = catalog->commit(std::vector{set_property(kChannels, "b"), set_property(kVideos, "b")});
  EXPECT_EQ(result.tables.at(0).metadata->metadata_log.size(), 1);
  EXPECT_EQ(result.tables.at(1).metadata->properties.size(), 6);
  EXPECT_EQ(storage->files.locations().size(), 2 + 7) << "The losing attempts' files are removed";
}

TEST_F(Sqlite, TrimsAndCompressesMetadataAsTheTableAsks) {
  const auto catalog = connect();
  create_table(*catalog, kChannels, {{"write.metadata.previous-versions-max", "2"}});
  create_table(*catalog, kVideos,
               {{"write.metadata.previous-versions-max", "2"},
                {"write.metadata.compression-codec", "gzip"},
                {"write.metadata.delete-after-commit.enabled", "true"},
                {"write.metadata.path", "/m"}});
  for (const char* key : {"a", "b", "c", "d"}) {
    catalog->commit(std::vector{set_property(kChannels, key), set_property(kVideos, key)});
  }
  const std::vector<std::string> files = storage->files.locations();
  ASSERT_EQ(files.size(), 3 + 5);
  EXPECT_THAT(files[0], ::testing::AllOf(HasSubstr("/m/00002-"), EndsWith(".gz.metadata.json")));
  EXPECT_TRUE(storage->read(files[2], 10'000).starts_with("\x1F\x8B"));
  EXPECT_EQ(connect()->load(kVideos).metadata->metadata_log.at(0).location, files[0]);
  EXPECT_EQ(connect()->load(kChannels).metadata->metadata_log.size(), 2);
}

TEST_F(Sqlite, ABusyCatalogOrAFullDiskIsTransientAndChangesNothing) {
  options.busy_timeout_ms = 1;
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  const auto commit = [&] { commit_one(*catalog, set_property(kVideos, "a")); };
  // A writer stops the transaction from beginning, and a reader stops it from committing.
  for (const char* begin : {"BEGIN IMMEDIATE", "BEGIN"}) {
    SqliteConnection other(options.path, 0);
    other.run(begin, {});
    other.run("SELECT * FROM iceberg_tables", {});
    EXPECT_TRUE(fails_with(ErrorKind::Transient, "lock", commit));
  }
  {
    const FailingCommits failing(SQLITE_FULL);
    EXPECT_TRUE(fails_with(ErrorKind::Transient, "space", commit));
  }
  EXPECT_TRUE(catalog->load(kVideos).metadata->properties.empty());
  EXPECT_EQ(storage->files.locations().size(), 1);
  EXPECT_EQ(commit_one(*catalog, set_property(kVideos, "a")).outcome, Outcome::Committed);
}

TEST_F(Sqlite, ACommitThatFailsLateIsUnknownAndKeepsItsFile) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  {
    const FailingCommits failing(SQLITE_IOERR_DIR_FSYNC);
    EXPECT_EQ(commit_one(*catalog, set_property(kVideos, "a")).outcome, Outcome::Unknown);
  }
  EXPECT_EQ(catalog->load(kVideos).metadata->property("a", ""), "set");
}

TEST_F(Sqlite, NamesWhatIsDamaged) {
  create_table(*connect(), kVideos);
  storage->remove(storage->files.locations().at(0));
  EXPECT_TRUE(fails_with(ErrorKind::NotFound, "Table raw.videos: Cannot open", [&] { connect()->find(kVideos); }));
  options.path = folder / "text.db";
  io::LocalStorage().write(options.path, std::string(1000, 'x'));
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "text.db", [&] { connect()->list(); }));
}

}  // namespace

using Layouts = ::testing::Types<Sqlite, SqliteWithoutTypeColumn>;
INSTANTIATE_TYPED_TEST_SUITE_P(InSqlite, AnyCatalog, Layouts);

}  // namespace floeline::catalog
