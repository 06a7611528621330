#include "remote/aws/aws.h"

#include <algorithm>
#include <cctype>

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>

#include "base/text.h"
#include "remote/aws/sdk.h"
#include "remote/aws/sts.h"
#include "remote/environment.h"

namespace floeline::remote {
namespace {

/// The SDK starts threads and reads files, so it is started only on first use. It is never shut down, since its objects
/// may be in use until the process ends.
void start_aws_sdk() {
  static std::once_flag started;
  // InitAPI() initialises the signing library too, which two threads must not do at once.
  start_aws_signing();
  std::call_once(started, [] { Aws::InitAPI(Aws::SDKOptions()); });
}

std::string profile_name(const std::optional<std::string>& profile) {
  return profile.value_or(first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}).value_or("default"));
}

Error no_credentials(const std::optional<std::string>& profile) {
  if (profile || first_variable({"AWS_PROFILE"})) {
    return Error(ErrorKind::Config, "The AWS profile '{}' gives no credentials", printable(profile_name(profile)))
        .with_hint("Check {} and ~/.aws/config. For SSO, run `aws sso login`.",
                   profile ? "s3.profile-name" : "AWS_PROFILE");
  }
  if (first_variable({"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"})) {
    return Error(ErrorKind::Config, "The container's endpoint gave no AWS credentials")
        .with_hint(
            "Check AWS_CONTAINER_CREDENTIALS_FULL_URI or _RELATIVE_URI, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE, and "
            "the role of the pod or task.");
  }
  return Error(ErrorKind::Config, "No AWS credentials were found")
      .with_hint(
          "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or the catalog's s3.access-key-id and "
          "s3.secret-access-key, or give the pod or instance a role.");
}

AwsCredentialSource sdk_chain(const std::optional<std::string>& profile) {
  start_aws_sdk();
  Aws::Client::ClientConfiguration::CredentialProviderConfiguration settings{};
  settings.profile = profile_name(profile);
  settings.region = default_aws_region(profile).value_or("us-east-1");
  settings.imdsConfig.metadataServiceNumAttempts = 2;
  const auto chain = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>(settings);
  // A profile that is asked for by name goes before keys in the environment, which the chain would take first.
  for (const auto& provider : std::span(chain->GetProviders()).subspan(profile ? 1 : 0)) {
    if (provider->GetAWSCredentials().IsEmpty()) {
      continue;
    }
    // Only this provider is used from now on, so that a failed renewal cannot switch to another identity.
    return [provider] {
      const Aws::Auth::AWSCredentials found = provider->GetAWSCredentials();
      if (found.IsEmpty()) {
        throw Error(ErrorKind::Transient, "The AWS credentials could not be renewed").with_hint("Run it again.");
      }
      return AwsCredentials{found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
    };
  }
  throw no_credentials(profile);
}

/// Keys in the environment and web identity are handled without the SDK's chain. Its web identity provider hides why
/// STS refused a token, and then falls back to the instance's role, which is not the one that was asked for.
AwsCredentialSource choose_credentials(const Context& context, const std::optional<std::string>& profile) {
  const auto key = first_variable({"AWS_ACCESS_KEY_ID"});
  const auto secret = first_variable({"AWS_SECRET_ACCESS_KEY"});
  if (!profile && key && secret) {
    return
        [fixed = AwsCredentials{*key, *secret, first_variable({"AWS_SESSION_TOKEN"}).value_or("")}] { return fixed; };
  }
  const auto role = first_variable({"AWS_ROLE_ARN"});
  const auto token_file = first_variable({"AWS_WEB_IDENTITY_TOKEN_FILE"});
  if (!profile && role && token_file) {
    return web_identity_credentials(context,
                                    {.arn = *role,
                                     .session_name = first_variable({"AWS_ROLE_SESSION_NAME"}).value_or("floeline"),
                                     .region = default_aws_region().value_or("us-east-1")},
                                    *token_file);
  }
  return sdk_chain(profile);
}

}  // namespace

AwsCredentialSource default_aws_credentials(const Context& context, const std::optional<std::string>& profile) {
  struct Choice {
    std::mutex mutex;
    AwsCredentialSource source;
  };
  return [&context, profile, choice = std::make_shared<Choice>()] {
    const std::scoped_lock lock(choice->mutex);
    if (!choice->source) {
      choice->source = choose_credentials(context, profile);
    }
    return choice->source();
  };
}

std::optional<std::string> default_aws_region(const std::optional<std::string>& profile) {
  if (auto region = first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"})) {
    return region;
  }
  start_aws_sdk();
  std::string region = Aws::Config::GetCachedConfigProfile(profile_name(profile)).GetRegion();
  return region.empty() ? std::nullopt : std::optional(std::move(region));
}

std::optional<std::string> configured_aws_endpoint(std::string_view service) {
  std::string name = fmt::format("AWS_ENDPOINT_URL_{}", service);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return first_variable({name.c_str(), "AWS_ENDPOINT_URL"});
}

std::string aws_endpoint(std::string_view service, std::string_view region) {
  if (region.empty() || region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string_view::npos) {
    throw Error(ErrorKind::Config, "'{}' is not the name of an AWS region", printable(region))
        .with_hint("Check s3.region, client.region and AWS_REGION. A region looks like us-east-1.");
  }
  return fmt::format("https://{}.{}.amazonaws.com{}", service, region, region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace floeline::remote
