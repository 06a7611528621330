// Run by test_catalog_conformance.py, which sets the variables.

#include <cstdlib>

#include "base/text.h"
#include "catalog/catalog_suite.h"
#include "catalog/sql/postgres_connection.h"
#include "config/catalogs/catalog_options.h"

namespace floeline::catalog {
namespace {

using test::fails_with;

std::string server_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) {
    throw Error(ErrorKind::Usage, "{} is not set; run this through ./dev server-test", name);
  }
  return value;
}

struct OnServers : CatalogFixture {
  /// Servers refuse a signature from another time, and remember names.
  SystemClock clock;
  SystemRandom random;
  Context context{clock, random, world.pool, world.memory, world.events, world.stop_requested};
  std::string fresh_name = fmt::format("t{:x}", random.next());
};

struct Postgres : OnServers {
  Postgres() {
    const config::CatalogSettings settings{.catalogs = {{"default", {{"uri", {server_variable("POSTGRES_URI")}}}}}};
    options = config::postgres_options(settings, "default");
    options.warehouse = "/warehouse";
    options.keywords["options"] = "-csearch_path=" + fresh_name;
    run("CREATE SCHEMA " + fresh_name);
    options.keywords["application_name"] = fresh_name;
  }

  std::shared_ptr<Catalog> connect() { return open_postgres_catalog(context, options, world.storage); }
  SqlConnection::Rows run(const std::string& sql) { return PostgresConnection(context, options).run(sql, {}); }

  /// Each later update of a table makes the server end the session: at once, or as it commits.
  void end_sessions(bool at_commit) {
    run("CREATE FUNCTION end_session() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(60); RETURN NULL; END'");
    run(
        fmt::format("CREATE CONSTRAINT TRIGGER ending AFTER UPDATE ON iceberg_tables INITIALLY {} "
                    "FOR EACH ROW EXECUTE FUNCTION end_session()",
                    at_commit ? "DEFERRED" : "IMMEDIATE"));
  }

  PostgresCatalogOptions options;
};

// The layout that Java starts with.
struct PostgresWithoutTypeColumn : Postgres {
  PostgresWithoutTypeColumn() {
    run("CREATE TABLE iceberg_tables (catalog_name VARCHAR(255), table_namespace VARCHAR(255), "
        "table_name VARCHAR(255), metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), "
        "PRIMARY KEY (catalog_name, table_namespace, table_name))");
  }
};

struct JavaRest : OnServers {
  std::shared_ptr<Catalog> connect() { return open_rest_catalog(context, {"test", properties}); }

  iceberg::Properties properties = {{"uri", server_variable("ICEBERG_REST_URI")},
                                    {"warehouse", fresh_name},
                                    {"s3.endpoint", server_variable("S3_ENDPOINT")}};
};

// It lists no endpoints, stages nothing, has no transactions, and calls a taken sequence number invalid.
struct OldRest : JavaRest {
  OldRest() { properties["uri"] = server_variable("OLD_REST_URI"); }
};

struct S3TablesStandIn : JavaRest {
  S3TablesStandIn() {
    channels = {"nested", "channels"};
    properties = {{"type", "s3tables"},
                  {"uri", server_variable("S3_TABLES_URI")},
                  {"warehouse", "arn:aws:s3tables:us-east-1:111122223333:bucket/" + fresh_name},
                  {"s3.endpoint", server_variable("S3_TABLES_STORAGE")}};
  }
};

struct GlueStandIn : JavaRest {
  GlueStandIn() {
    channels = {"nested", "channels"};
    properties["type"] = "glue";
    properties["uri"] = server_variable("GLUE_URI");
    properties["glue.id"] = "111122223333:" + fresh_name;
    properties["warehouse"] = "s3://warehouse/" + fresh_name;
  }
};

// Its server treats the tries of a commit as the commit's property "script" says.
struct ScriptedRest : JavaRest {
  ScriptedRest() { properties["uri"] = server_variable("SCRIPTED_REST_URI"); }

  /// Gives the outcome, and whether the commit landed.
  std::pair<Outcome, bool> play(const std::string& script) {
    const auto catalog = connect();
    create_table(*catalog, kVideos);
    TableCommit commit = append(*catalog, ++snapshot_id);
    commit.updates.emplace_back(iceberg::SetProperties{{{"script", script}}});
    const Outcome outcome = commit_one(*catalog, commit).outcome;
    return {outcome, catalog->load(kVideos).metadata->snapshots.contains(snapshot_id)};
  }

  iceberg::SnapshotId snapshot_id = 0;
};

TEST_F(Postgres, ReadingCreatesNothing) {
  EXPECT_FALSE(connect()->find(kVideos));
  EXPECT_EQ(run("SELECT to_regclass('iceberg_tables')").at(0).at(0), "");
}

TEST_F(Postgres, ConnectsAgainWhenItsSessionIsEnded) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  for (const char* key : {"a", "b"}) {
    ASSERT_EQ(run(fmt::format("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                              "WHERE application_name = '{}' AND pid <> pg_backend_pid() AND query = 'COMMIT'",
                              fresh_name))
                  .size(),
              1);
    EXPECT_EQ(commit_one(*catalog, set_property(kVideos, key)).outcome, Outcome::Committed);
  }
}

TEST_F(Postgres, AConnectionLostBeforeCommitChangesNothing) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  end_sessions(false);
  EXPECT_TRUE(fails_with(ErrorKind::Transient, "Nothing was committed",
                         [&] { commit_one(*catalog, set_property(kVideos, "a")); }));
  EXPECT_TRUE(catalog->load(kVideos).metadata->properties.empty());
  EXPECT_EQ(world.storage->locations().size(), 1);
}

TEST_F(Postgres, AConnectionLostInCommitIsUnknownAndKeepsItsFile) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  end_sessions(true);
  EXPECT_EQ(commit_one(*catalog, set_property(kVideos, "a")).outcome, Outcome::Unknown);
  EXPECT_EQ(world.storage->locations().size(), 2);
  run("DROP TRIGGER ending ON iceberg_tables");
  EXPECT_EQ(commit_one(*catalog, set_property(kVideos, "a")).outcome, Outcome::Committed);
}

TEST_F(Postgres, ALockThatIsNotGivenUpIsTransient) {
  options.patience_ms = 1;
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  PostgresConnection other(context, options);
  other.begin();
  other.run("SELECT FROM iceberg_tables FOR UPDATE", {});
  EXPECT_TRUE(fails_with(ErrorKind::Transient, "lock", [&] { commit_one(*catalog, set_property(kVideos, "a")); }));
  other.roll_back();
  EXPECT_EQ(commit_one(*catalog, set_property(kVideos, "a")).outcome, Outcome::Committed);
}

TEST_F(Postgres, TransactionsInOppositeOrdersDoNotDeadlock) {
  create_table(*connect(), kVideos);
  create_table(*connect(), kChannels);
  std::vector<std::jthread> writers;
  for (const auto& order : {std::pair(kVideos, kChannels), std::pair(kChannels, kVideos)}) {
    writers.emplace_back([order, catalog = connect()] {
      for (int round = 0; round < 25; ++round) {
        const std::string key = fmt::format("{} {}", order.first.table, round);
        EXPECT_EQ(catalog->commit(std::vector{set_property(order.first, key), set_property(order.second, key)}).outcome,
                  Outcome::Committed);
      }
    });
  }
  writers.clear();
  EXPECT_EQ(connect()->load(kVideos).metadata->properties.size(), 50);
  EXPECT_EQ(connect()->load(kChannels).metadata->properties, connect()->load(kVideos).metadata->properties);
}

TEST_F(Postgres, NeedsNoRightToCreateTablesThatExist) {
  create_table(*connect(), kChannels);
  run(fmt::format("CREATE ROLE {} LOGIN", fresh_name));
  run(fmt::format("GRANT USAGE ON SCHEMA {0} TO {0}", fresh_name));
  const std::string owner = std::exchange(options.keywords["user"], fresh_name);
  const auto catalog = connect();
  EXPECT_TRUE(fails_with(ErrorKind::Config, "needs SELECT, INSERT and UPDATE", [&] { catalog->find(kVideos); }));
  options.keywords["user"] = owner;
  run(fmt::format("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA {0} TO {0}", fresh_name));
  EXPECT_EQ(create_table(*catalog, {"it's", "a\"; -- $1?"}).outcome, Outcome::Committed);
  EXPECT_TRUE(catalog->find({"it's", "a\"; -- $1?"}));
}

TEST_F(JavaRest, NamesStayTextInPaths) {
  const TableName odd{"a b+c.d&e=f", "%2F ü;"};
  ASSERT_EQ(create_table(*connect(), odd).outcome, Outcome::Committed);
  EXPECT_EQ(connect()->list(), std::vector{odd});
  EXPECT_EQ(commit_one(*connect(), set_property(odd, "a")).outcome, Outcome::Committed);
}

TEST_F(OldRest, FindsOutThatThereAreNoTransactions) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  create_table(*catalog, kChannels);
  ASSERT_TRUE(catalog->commits_several_tables());
  EXPECT_EQ(catalog->commit(std::vector{set_property(kVideos, "a"), set_property(kChannels, "a")}).outcome,
            Outcome::Conflicted);
  EXPECT_FALSE(catalog->commits_several_tables());
  EXPECT_THAT(world.warnings, ::testing::ElementsAre(::testing::HasSubstr("one by one")));
}

TEST_F(OldRest, ATakenSequenceNumberIsStillAConflict) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  commit_one(*catalog, append(*catalog, 1));
  const TableCommit ours = append(*catalog, 2);
  TableCommit elsewhere = append(*catalog, 3);
  elsewhere.updates.pop_back();
  commit_one(*catalog, elsewhere);
  EXPECT_EQ(commit_one(*catalog, ours).outcome, Outcome::Conflicted);
}

TEST_F(ScriptedRest, TellsAConflictFromAnUnknownOutcome) {
  // A status is answered in the server's place. After "land", the server has acted first.
  for (const auto& [script, outcome, lands] :
       std::vector<std::tuple<std::string, Outcome, bool>>{{"429,429,pass", Outcome::Committed, true},
                                                           {"409,pass", Outcome::Committed, true},
                                                           {"429,409,409,409,409,409", Outcome::Conflicted, false},
                                                           {"503 later,pass", Outcome::Committed, true},
                                                           {"land 200 garbled", Outcome::Committed, true},
                                                           {"500", Outcome::Unknown, false},
                                                           {"reset", Outcome::Unknown, false},
                                                           {"land 502", Outcome::Unknown, true},
                                                           {"land reset", Outcome::Unknown, true},
                                                           {"land 409", Outcome::Unknown, true},
                                                           {"land 503 later,pass", Outcome::Unknown, true},
                                                           {"land 503 later,403", Outcome::Unknown, true}}) {
    EXPECT_EQ(play(script), std::pair(outcome, lands)) << script;
  }
  EXPECT_TRUE(fails_with(ErrorKind::Config, "Cannot commit to raw.videos", [&] { play("400"); }));
  EXPECT_TRUE(fails_with(ErrorKind::Config, "'credential'", [&] { play("429,403"); }));
}

TEST_F(ScriptedRest, AnIdempotencyKeyMakesALostAnswerCertain) {
  properties["warehouse"] += "-keyed";
  EXPECT_EQ(play("land reset,reset,500,pass"), std::pair(Outcome::Committed, true));
  EXPECT_EQ(play("409,pass"), std::pair(Outcome::Committed, true)) << "A commit that is sent anew has a new key";
  EXPECT_EQ(play("land 500,pass"), std::pair(Outcome::Unknown, true)) << "A server does not remember a 500";
}

TEST_F(ScriptedRest, ASchemaThatLosesItsIdOnTheWayIsUnknown) {
  const auto catalog = connect();
  create_table(*catalog, kVideos);
  iceberg::Schema schema = kIdOnly;
  schema.id = 1;
  schema.fields.push_back({.id = 2, .name = "ours", .type = {iceberg::TypeId::Int}});
  const TableCommit commit{
      kVideos,
      {},
      {iceberg::AddSchema{schema}, iceberg::SetCurrentSchema{1}, iceberg::SetProperties{{{"script", "rival pass"}}}}};
  EXPECT_EQ(commit_one(*catalog, commit).outcome, Outcome::Unknown);
  EXPECT_EQ(catalog->load(kVideos).metadata->schema().fields, schema.fields);
}

}  // namespace

using ServedCatalogs = ::testing::Types<Postgres, PostgresWithoutTypeColumn, JavaRest, S3TablesStandIn, GlueStandIn>;
INSTANTIATE_TYPED_TEST_SUITE_P(Served, AnyCatalog, ServedCatalogs);

}  // namespace floeline::catalog
