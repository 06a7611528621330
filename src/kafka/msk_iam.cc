#include "kafka/msk_iam.h"

#include <algorithm>

#include "base/text.h"
#include "remote/aws/presign.h"
#include "remote/base64.h"

namespace floeline::kafka {
namespace {

constexpr std::int64_t kTokenLifetimeS = 900;

/// Brokers have names such as b-1.name.c2.kafka.eu-west-1.amazonaws.com.
std::string region_of(const std::string& brokers) {
  const std::vector<std::string> labels = split(brokers, '.');
  if (const auto domain = std::ranges::find(labels, "amazonaws"); domain != labels.end() && domain != labels.begin()) {
    return *std::prev(domain);
  }
  if (std::optional<std::string> region = remote::default_aws_region()) {
    return *std::move(region);
  }
  throw Error(ErrorKind::Config, "AWS_MSK_IAM needs a region, and the brokers' names show none")
      .with_hint("Set AWS_REGION.");
}

std::string to_base64url(std::string_view bytes) {
  std::string text = remote::to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

}  // namespace

TokenSource take_msk_iam(const Context& context, Connection& connection) {
  const auto asks_for_it = [](const auto& property) {
    return (property.first == "sasl.mechanism" || property.first == "sasl.mechanisms") &&
           property.second == "AWS_MSK_IAM";
  };
  if (std::erase_if(connection.properties, asks_for_it) == 0) {
    return {};
  }
  connection.properties.insert({{"sasl.mechanism", "OAUTHBEARER"}, {"security.protocol", "SASL_SSL"}});
  const std::string region = region_of(connection.brokers);
  const std::string url = remote::aws_endpoint("kafka", region) + "/?Action=kafka-cluster%3AConnect";
  const remote::AwsCredentialSource credentials = remote::default_aws_credentials(context);
  // Fails now if there are no credentials. librdkafka would only time out, and not say why.
  std::ignore = credentials();
  return [&context, region, url, credentials] {
    const std::int64_t now_ms = context.clock.now_ms();
    const std::string signed_url =
        remote::presign(url, credentials(), {.service = "kafka-cluster", .region = region}, now_ms, kTokenLifetimeS);
    return Token{.value = to_base64url(signed_url + "&User-Agent=floeline"),
                 .expires_at_ms = now_ms + (kTokenLifetimeS * 1000)};
  };
}

}  // namespace floeline::kafka
