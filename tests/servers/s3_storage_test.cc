// Run by test_conformance.py, which sets the variables.

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "io/local_storage.h"
#include "io/storage_suite.h"
#include "remote/environment.h"
#include "remote/storage_factory.h"

namespace floeline::test {
namespace {

std::string given_variable(const char* name) {
  const auto value = remote::first_variable({name});
  if (!value) {
    throw Error(ErrorKind::Usage, "{} is not set; run this through ./dev server-test", name);
  }
  return *value;
}

struct S3Files {
  explicit S3Files(const remote::StorageOptions& options = {{{"s3.endpoint", given_variable("S3_ENDPOINT")}}},
                   std::string_view scheme = "s3", std::int64_t memory_bytes = std::int64_t{1} << 30)
      : world(SystemRandom().next(), 2, memory_bytes),
        root(fmt::format("{}://warehouse/suite/{}/", scheme, world.random.uuid())),
        storage(remote::open_storage(context, options)) {}

  World world;
  /// The server refuses a signature from another time.
  SystemClock clock;
  Context context{clock, world.random, world.pool, world.memory, world.events, world.stop_requested};
  std::string root;
  std::shared_ptr<io::Storage> storage;
};

struct FaultyS3Files : S3Files {
  FaultyS3Files() : S3Files({{{"s3.endpoint", given_variable("FAULTY_S3_ENDPOINT")}}}, "s3n") {}
};

/// With too little memory for any transfer in the background.
struct VirtualHostedS3Files : S3Files {
  VirtualHostedS3Files()
      : S3Files({{{"s3.endpoint", given_variable("NAMED_S3_ENDPOINT")}, {"s3.path-style-access", "false"}}}, "s3a",
                1 << 20) {}
};

INSTANTIATE_TYPED_TEST_SUITE_P(S3, StorageSuite, S3Files);
INSTANTIATE_TYPED_TEST_SUITE_P(FaultyS3, StorageSuite, FaultyS3Files);
INSTANTIATE_TYPED_TEST_SUITE_P(VirtualHostedS3, StorageSuite, VirtualHostedS3Files);

TEST(Signature, MatchesBotocore) {
  const Json cases = parse_json(io::LocalStorage().read(given_variable("BOTOCORE_SIGNATURES"), 1 << 24));
  ASSERT_FALSE(cases.empty());
  for (const Json& given : cases) {
    const std::string body = given["body"];
    remote::HttpRequest request{
        .method = given["method"], .url = given["url"], .headers = given["headers"], .body = body};
    remote::sign(request, {given["key"], given["secret"], given["token"]}, {given["service"], given["region"]},
                 given["time_ms"]);
    EXPECT_EQ(request.headers["authorization"], given["authorization"].get<std::string>()) << dump_json(given);
  }
}

}  // namespace
}  // namespace floeline::test
