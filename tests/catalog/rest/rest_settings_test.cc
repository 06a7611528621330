// What can be told of a REST catalog without a request. The rest is in tests/servers.

#include "catalog/common.h"
#include "catalog/rest/aws_service.h"
#include "catalog/rest/rest_client.h"
#include "remote/url.h"
#include "support/world.h"

namespace floeline::catalog {
namespace {

const std::string kBucketArn = "arn:aws:s3tables:eu-west-1:111122223333:bucket/analytics";

TEST(AwsService, ATableBucketsArnGivesItsEndpointPrefixAndRegion) {
  iceberg::Properties properties = {{"type", "s3tables"}, {"warehouse", kBucketArn}};
  const std::optional<AwsService> service = adapt_to_aws(properties);
  EXPECT_TRUE(service->is_table_bucket);
  EXPECT_EQ(service->prefix, "arn%3Aaws%3As3tables%3Aeu-west-1%3A111122223333%3Abucket%2Fanalytics");
  EXPECT_EQ(properties["uri"], "https://s3tables.eu-west-1.amazonaws.com/iceberg");
  EXPECT_EQ(properties["rest.signing-name"], "s3tables");
  EXPECT_EQ(signing_region(properties), "eu-west-1");
  EXPECT_EQ(properties["s3.region"], "eu-west-1");
}

TEST(AwsService, IsRecognisedBehindTypeRest) {
  for (auto [properties, title] : std::vector<std::pair<iceberg::Properties, std::string>>{
           {{{"uri", "http://127.0.0.1:1"}, {"warehouse", kBucketArn}}, "S3 Tables"},
           {{{"uri", "https://glue.eu-west-1.amazonaws.com/iceberg"}, {"warehouse", "1"}}, "Glue"},
           {{{"uri", "http://127.0.0.1:1"}, {"rest.signing-name", "glue"}, {"warehouse", "1:s3tablescatalog/b"}},
            "S3 Tables"},
           {{{"uri", "https://glue.example.com/iceberg"}, {"warehouse", "s3tables"}}, "neither"}}) {
    const std::optional<AwsService> service = adapt_to_aws(properties);
    EXPECT_EQ(service ? service->title() : "neither", title);
    EXPECT_EQ(properties.contains("rest.sigv4-enabled"), service.has_value());
  }
}

TEST(AwsService, GluesWarehouseIsACatalogsIdOrAFolder) {
  iceberg::Properties properties = {
      {"type", "glue"}, {"glue.region", "eu-west-1"}, {"warehouse", "1:s3tablescatalog/b"}};
  EXPECT_EQ(adapt_to_aws(properties)->prefix, "catalogs/1:s3tablescatalog:b");
  EXPECT_EQ(properties["uri"], "https://glue.eu-west-1.amazonaws.com/iceberg");
  properties["warehouse"] = "s3://b/w";
  properties["glue.id"] = "2";
  EXPECT_EQ(adapt_to_aws(properties)->new_tables_folder, "s3://b/w");
  EXPECT_EQ(properties["warehouse"], "2");
}

TEST(AwsService, RefusesNamesThatATableBucketWould) {
  const AwsService bucket{.is_table_bucket = true};
  bucket.check_name({"raw_2", "9videos"});
  for (const auto& [name, hint] :
       std::vector<std::pair<TableName, std::string>>{{{"Raw", "videos"}, "Write raw.videos"},
                                                      {{"a.b", "t"}, "one level"},
                                                      {{"a", "my-table"}, "a-z, 0-9 and _"},
                                                      {{"_a", "t"}, "at each end"},
                                                      {{"aws_x", "t"}, "reserved"}}) {
    EXPECT_TRUE(test::fails_with(ErrorKind::Usage, hint, [&] { bucket.check_name(name); }));
  }
}

TEST(IsoDuration, IsReadOrRefused) {
  EXPECT_EQ(parse_iso_duration_ms("PT30M"), 1'800'000);
  EXPECT_EQ(parse_iso_duration_ms("P1DT2H3M4.5S"), 93'784'000);
  EXPECT_EQ(parse_iso_duration_ms("P2D"), 172'800'000);
  for (const char* text : {"", "30M", "P1M", "PT1X", "PT-1S", "PT1S2H", "PT99999999999H"}) {
    EXPECT_EQ(parse_iso_duration_ms(text), std::nullopt) << text;
  }
}

TEST(WithoutSecrets, HidesEverySpellingWhereverTheMessageIsCut) {
  SeededRandom random(1);
  for (int round = 0; round < 200; ++round) {
    const std::vector<std::string> secrets = {"S/" + random.uuid().substr(0, 2 + random.below(30)), ""};
    const std::string quoted = round % 2 == 0 ? secrets[0] : remote::percent_encode(secrets[0]);
    const std::string shown = without_secrets(std::string(random.below(420), 'x') + quoted + quoted, secrets);
    EXPECT_FALSE(shown.contains('S')) << shown;
  }
}

}  // namespace
}  // namespace floeline::catalog
