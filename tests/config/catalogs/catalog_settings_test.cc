#include "base/text.h"
#include "config/catalogs/catalog_options.h"
#include "config/catalogs/catalogs.h"
#include "support/fresh_home.h"

namespace floeline::config {
namespace {

using test::fails_with;

using CatalogSettingsTest = test::InFreshHome;

catalog::SqliteCatalogOptions options_of(const std::string& name) {
  return sqlite_options(gather_catalog_settings(std::nullopt), name);
}

namespace fs = std::filesystem;
TEST_F(CatalogSettingsTest, ReadsSqliteUrisFromTheConfigFilesFolder) {
  EXPECT_EQ(options_of("default").path, here_ + "/warehouse/catalog.db");
  EXPECT_EQ(options_of("default").warehouse, "file://" + here_ + "/warehouse");
  fs::create_directory("below");
  fs::current_path("below");
  for (const auto& [uri, path] :
       std::vector<std::pair<std::string, std::string>>{{"sqlite:///w/c.db", here_ + "/w/c.db"},
                                                        {"sqlite:////a%20b/c.db?timeout=5", "/a b/c.db"},
                                                        {"sqlite+pysqlite:///./c.db", here_ + "/c.db"},
                                                        {"sqlite://", ":memory:"},
                                                        {"sqlite:///:memory:", ":memory:"},
                                                        {"jdbc:sqlite:c.db", here_ + "/c.db"},
                                                        {"jdbc:sqlite:file:/a/c.db", "/a/c.db"}}) {
    write("../floeline.yaml", "catalog: {default: {type: sql, warehouse: ./w/, uri: \"" + uri + "\"}}");
    EXPECT_EQ(options_of("default").path, path) << uri;
    EXPECT_EQ(options_of("default").warehouse, "file://" + here_ + "/w");
  }
}

TEST_F(CatalogSettingsTest, OurFileOverridesVariablesWhichOverridePyIcebergsFile) {
  write(".pyiceberg.yaml",
        "max-workers: 2\ncatalog: {my-lake: {type: rest, uri: x, warehouse: file:///one, token: t}}");
  set("PYICEBERG_CATALOG__MY_LAKE__URI", "sqlite:////two.db");
  EXPECT_EQ(options_of("my-lake").path, "/two.db");
  write("floeline.yaml", "catalog: {my-lake: {uri: \"sqlite:////three.db\"}}");
  EXPECT_EQ(options_of("my-lake").path, "/three.db");
  EXPECT_EQ(options_of("my-lake").warehouse, "file:///one");
}

TEST_F(CatalogSettingsTest, ReadsPostgresUrisAsSqlAlchemyAndJdbcWriteThem) {
  for (const auto& [uri, keywords] : std::vector<std::pair<std::string, iceberg::Properties>>{
           {"postgresql://", {}},
           {"postgresql+psycopg2://me:p%40ss@db:5433/lake",
            {{"user", "me"}, {"password", "p@ss"}, {"host", "db"}, {"port", "5433"}, {"dbname", "lake"}}},
           {"postgres://me:a/b?c@d@[::1]/x",
            {{"user", "me"}, {"password", "a/b?c@d"}, {"host", "::1"}, {"dbname", "x"}}},
           {"postgresql://me@/x?host=/run/pg&options=-c+search_path=a",
            {{"user", "me"}, {"host", "/run/pg"}, {"dbname", "x"}, {"options", "-c search_path=a"}}},
           {"postgresql:///x?host=a:1&host=b:2", {{"host", "a,b"}, {"port", "1,2"}, {"dbname", "x"}}},
           {"jdbc:postgresql://db:1/x?user=me@corp&currentSchema=s",
            {{"host", "db"}, {"port", "1"}, {"dbname", "x"}, {"user", "me@corp"}, {"options", " -csearch_path=s"}}}}) {
    write("floeline.yaml", "catalog: {default: {warehouse: 's3://b/w', uri: '" + uri + "'}}");
    const CatalogSettings settings = gather_catalog_settings(std::nullopt);
    EXPECT_EQ(catalog_kind(settings.of("default")), CatalogKind::Postgres);
    EXPECT_EQ(postgres_options(settings, "default").keywords, keywords) << uri;
    EXPECT_EQ(postgres_options(settings, "default").warehouse, "s3://b/w");
  }
}

TEST_F(CatalogSettingsTest, GivesARestCatalogItsPropertiesHoweverTheyAreSpelt) {
  set("PYICEBERG_CATALOG__LAKE__AUTH__OAUTH2__CLIENT_SECRET", "s");
  write("floeline.yaml", R"(catalog:
  lake:
    uri: http://127.0.0.1:1
    token: ${FLOELINE_UNSET:-}
    header.X-Iceberg-Access-Delegation: ""
    ssl: {cabundle: ca.pem}
    auth: {oauth2: {client_id: me}}
)");
  const CatalogSettings settings = gather_catalog_settings(std::nullopt);
  EXPECT_EQ(catalog_kind(settings.of("lake")), CatalogKind::Rest);
  EXPECT_EQ(rest_options(settings, "lake").properties, (iceberg::Properties{{"uri", "http://127.0.0.1:1"},
                                                                            {"header.x-iceberg-access-delegation", ""},
                                                                            {"ssl.cabundle", here_ + "/ca.pem"},
                                                                            {"auth.oauth2.client-id", "me"},
                                                                            {"auth.oauth2.client-secret", "s"}}));
}

TEST_F(CatalogSettingsTest, AnUnusableCatalogFailsOnlyWhenUsedAndShowsNoSecret) {
  write("floeline.yaml", R"(catalog:
  rest: {type: rest, credential: "${FLOELINE_UNSET}"}
  tables: {type: s3tables, uri: "http://127.0.0.1:1", warehouse: analytics}
  postgres: {type: sql, uri: "postgresql+psycopg2://me:hunter2/x"}
  s3: {warehouse: "s3://me:hunter2@bucket"}
  odd: {uri: "me:hunter2@db"}
  typo: {warehose: w}
  unset: {uri: "${FLOELINE_UNSET}"}
  hive: {uri: "thrift://me:hunter2@db"}
  lost: {warehouse: "s3://bucket"}
  login: {uri: "http://me:hunter2@127.0.0.1:1"}
  lines: {uri: "http://127.0.0.1:1", token: "hunter2\nx: y"}
  half: {uri: "http://127.0.0.1:1", rest.sigv4-enabled: true, client.region: r, client.secret-access-key: hunter2}
  google: {uri: "http://127.0.0.1:1", auth: {type: google}}
  nowhere: {s3.endpoint: "${FLOELINE_UNSET:-}"}
)");
  test::World world;
  Catalogs catalogs = configured_catalogs(world.context, std::nullopt, "");
  EXPECT_EQ(&catalogs.get(""), &catalogs.get("default"));
  for (const auto& [name, kind, message] : std::vector<std::tuple<std::string, ErrorKind, std::string>>{
           {"rest", ErrorKind::Config, "floeline.yaml:2: The environment variable"},
           {"tables", ErrorKind::Config, "The catalog 'tables': 'warehouse' must be the ARN of a table bucket"},
           {"postgres", ErrorKind::Config, "floeline.yaml:4: 'uri' does not name a PostgreSQL database"},
           {"s3", ErrorKind::Config, "s3://bucket/folder"},
           {"odd", ErrorKind::Config, "does not name a SQLite or PostgreSQL database"},
           {"typo", ErrorKind::Config, "Did you mean 'warehouse'?"},
           {"unset", ErrorKind::Config, "floeline.yaml:8: The environment variable"},
           {"hive", ErrorKind::Unsupported, "thrift"},
           {"lost", ErrorKind::Config, "needs a 'uri'"},
           {"login", ErrorKind::Config, "with no password"},
           {"lines", ErrorKind::Config, "'token' holds a control character"},
           {"half", ErrorKind::Config, "'client.access-key-id' and 'client.secret-access-key'"},
           {"google", ErrorKind::Unsupported, "'auth.type'"},
           {"nowhere", ErrorKind::Config, "not empty"},
           {"tabels", ErrorKind::Config, "Did you mean 'tables'?"}}) {
    EXPECT_TRUE(fails_with(kind, message, [&] { catalogs.get(name); })) << name;
    EXPECT_FALSE(fails_with(kind, "hunter2", [&] { catalogs.get(name); })) << name;
  }
}

}  // namespace
}  // namespace floeline::config
