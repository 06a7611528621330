// The SDK's own chain goes on to the next provider when one fails, and so can end as the machine's role. Here one
// provider is chosen by the settings alone.

#include "remote/aws/identity.h"

#include <algorithm>

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/auth/GeneralHTTPCredentialsProvider.h>
#include <aws/core/auth/LoginCredentialsProvider.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>

#include "base/text.h"
#include "remote/aws/sdk.h"
#include "remote/aws/sts.h"
#include "remote/environment.h"

namespace floeline::remote {
namespace {

namespace auth = Aws::Auth;

using ProviderSettings = Aws::Client::ClientConfiguration::CredentialProviderConfiguration;

/// Throws `if_none` unless the provider has credentials now.
AwsCredentialSource from_provider(std::unique_ptr<auth::AWSCredentialsProvider> provider, const Error& if_none) {
  if (provider->GetAWSCredentials().IsExpiredOrEmpty()) {
    throw Error(if_none);
  }
  return [provider = std::shared_ptr(std::move(provider)), hint = if_none.hint()] {
    const auth::AWSCredentials found = provider->GetAWSCredentials();
    if (found.IsEmpty()) {
      throw Error(ErrorKind::Transient, "The AWS credentials could not be renewed").with_hint("Run it again. {}", hint);
    }
    return AwsCredentials{found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
  };
}

/// Empty if there are none.
AwsCredentialSource environment_keys() {
  const auto key = first_variable({"AWS_ACCESS_KEY_ID"});
  const auto secret = first_variable({"AWS_SECRET_ACCESS_KEY"});
  if (!key || !secret) {
    return {};
  }
  return [fixed = AwsCredentials{*key, *secret, first_variable({"AWS_SESSION_TOKEN"}).value_or("")}] { return fixed; };
}

AwsCredentialSource environment_role(const Context& context, const std::string& arn) {
  const auto token_file = first_variable({"AWS_WEB_IDENTITY_TOKEN_FILE"});
  if (!token_file) {
    throw Error(ErrorKind::Config, "AWS_ROLE_ARN names the role {}, but there is no token to assume it with",
                printable(arn, 400))
        .with_hint("Set AWS_WEB_IDENTITY_TOKEN_FILE, or unset AWS_ROLE_ARN and name the role in s3.role-arn.");
  }
  return web_identity_credentials(context,
                                  {.arn = arn,
                                   .session_name = first_variable({"AWS_ROLE_SESSION_NAME"}).value_or("floeline"),
                                   .region = default_aws_region().value_or("us-east-1"),
                                   .named_by = "AWS_ROLE_ARN, AWS_WEB_IDENTITY_TOKEN_FILE"},
                                  *token_file);
}

AwsCredentialSource container_role() {
  const auto variable = [](const char* name) { return first_variable({name}).value_or(""); };
  return from_provider(
      std::make_unique<auth::GeneralHTTPCredentialsProvider>(
          variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
          variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"), variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")),
      Error(ErrorKind::Config, "The container's endpoint gave no AWS credentials")
          .with_hint(
              "Check AWS_CONTAINER_CREDENTIALS_FULL_URI or _RELATIVE_URI, AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE, and "
              "the role of the pod or task."));
}

AwsCredentialSource instance_role() {
  const Error none =
      Error(ErrorKind::Config, "No AWS credentials were found")
          .with_hint(
              "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or the catalog's s3.access-key-id and "
              "s3.secret-access-key, or give the pod or instance a role.");
  if (equals_ignoring_case(first_variable({"AWS_EC2_METADATA_DISABLED"}).value_or(""), "true")) {
    throw Error(none);
  }
  ProviderSettings settings{};
  settings.region = default_aws_region().value_or("us-east-1");
  settings.imdsConfig.metadataServiceNumAttempts = 2;
  return from_provider(std::make_unique<auth::InstanceProfileCredentialsProvider>(settings), none);
}

/// One profile of ~/.aws/credentials and ~/.aws/config, read as the AWS CLI reads it.
class AwsProfile {
 public:
  /// `named_by` is the setting that led to it, for hints.
  AwsProfile(const Context& context, std::string name, std::string named_by)
      : context_(context), name_(std::move(name)), named_by_(std::move(named_by)) {}

  [[nodiscard]] bool exists() const {
    return Aws::Config::HasCachedConfigProfile(name_) || Aws::Config::HasCachedCredentialsProfile(name_);
  }

  [[nodiscard]] bool names_an_identity() const {
    return has_any({"aws_access_key_id", "aws_secret_access_key", "role_arn", "source_profile", "credential_source",
                    "web_identity_token_file", "credential_process", "sso_session", "sso_start_url", "sso_account_id",
                    "sso_role_name", "login_session"});
  }

  /// `users` are the profiles that led here through source_profile.
  [[nodiscard]] AwsCredentialSource credentials(std::vector<std::string> users = {}) const {
    // A source's keys go before its role, which lets a profile be its own source.
    if (has_any({"role_arn"}) && (users.empty() || !has_any({"aws_access_key_id"}))) {
      return role(std::move(users));
    }
    if (has_any({"source_profile", "credential_source", "web_identity_token_file"}) && !has_any({"role_arn"})) {
      throw failure("it has a source for a role, but no role_arn");
    }
    if (has_any({"sso_account_id", "sso_role_name"})) {
      return from_provider(std::make_unique<auth::SSOCredentialsProvider>(name_),
                           failure("its SSO session is missing, has expired or was refused")
                               .with_hint("Run `aws sso login --profile {}`.", shell_word(name_)));
    }
    if (!Aws::Config::GetCachedCredentialsProfile(name_).GetValue("aws_access_key_id").empty()) {
      // This provider reads the file again from time to time, so another program can renew the keys in it.
      return from_provider(std::make_unique<auth::ProfileConfigFileAWSCredentialsProvider>(name_.c_str()),
                           failure("its keys cannot be read"));
    }
    if (has_any({"login_session"})) {
      ProviderSettings settings{};
      settings.profile = name_;
      settings.region = region();
      return from_provider(
          std::make_unique<auth::LoginCredentialsProvider>(settings),
          failure("its login is missing or has expired").with_hint("Run `aws login --profile {}`.", shell_word(name_)));
    }
    if (has_any({"credential_process"})) {
      return from_provider(std::make_unique<auth::ProcessCredentialsProvider>(name_),
                           failure("its credential_process failed, or gave keys that have expired"));
    }
    AwsCredentials keys{value("aws_access_key_id"), value("aws_secret_access_key"), value("aws_session_token")};
    if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
      throw failure(exists() ? "it has no pair of keys, role, SSO account or credential_process" : "it does not exist");
    }
    return [keys = std::move(keys)] { return keys; };
  }

 private:
  [[nodiscard]] std::string value(const char* key) const {
    const std::string found = Aws::Config::GetCachedCredentialsProfile(name_).GetValue(key);
    return found.empty() ? Aws::Config::GetCachedConfigValue(name_, key) : found;
  }

  [[nodiscard]] bool has_any(std::initializer_list<const char*> keys) const {
    return std::ranges::any_of(keys, [&](const char* key) { return !value(key).empty(); });
  }

  [[nodiscard]] std::string region() const { return default_aws_region(name_).value_or("us-east-1"); }

  [[nodiscard]] Error failure(std::string_view reason) const {
    return Error(ErrorKind::Config, "The AWS profile '{}' gives no credentials: {}", printable(name_), reason)
        .with_hint("Check {}, ~/.aws/config and ~/.aws/credentials.", named_by_);
  }

  [[nodiscard]] AwsCredentialSource role(std::vector<std::string> users) const {
    if (has_any({"mfa_serial"})) {
      throw failure("its role needs an MFA code")
          .with_hint("Put its keys in the environment, with `aws configure export-credentials`.");
    }
    AwsRole role{.arn = value("role_arn"),
                 .session_name = has_any({"role_session_name"}) ? value("role_session_name") : "floeline",
                 .external_id = value("external_id"),
                 .region = region(),
                 .named_by = fmt::format("the AWS profile '{}'", printable(name_))};
    if (has_any({"web_identity_token_file"})) {
      return web_identity_credentials(context_, std::move(role), value("web_identity_token_file"));
    }
    return assumed_role_credentials(context_, std::move(role), caller(std::move(users)));
  }

  /// Who assumes the role.
  [[nodiscard]] AwsCredentialSource caller(std::vector<std::string> users) const {
    const std::string profile = value("source_profile");
    const std::string source = to_lower(value("credential_source"));
    if (profile.empty() == source.empty()) {
      throw failure("its role_arn needs one of source_profile, credential_source and web_identity_token_file");
    }
    if (std::ranges::contains(users, name_)) {
      throw failure("its source_profile leads back to it");
    }
    if (!profile.empty()) {
      users.push_back(name_);
      return AwsProfile(context_, profile, fmt::format("the source_profile of '{}'", printable(name_)))
          .credentials(std::move(users));
    }
    if (source == "ecscontainer") {
      return container_role();
    }
    if (source == "ec2instancemetadata") {
      return instance_role();
    }
    if (source != "environment") {
      throw failure("its credential_source is not Environment, EcsContainer or Ec2InstanceMetadata");
    }
    AwsCredentialSource keys = environment_keys();
    if (!keys) {
      throw failure("its credential_source is Environment, which lacks AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY");
    }
    return keys;
  }

  const Context& context_;
  std::string name_;
  std::string named_by_;
};

}  // namespace

std::string aws_profile_name(const std::optional<std::string>& profile) {
  return profile.value_or(first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}).value_or("default"));
}

AwsCredentialSource choose_aws_identity(const Context& context, const std::optional<std::string>& profile) {
  const bool is_named = profile || first_variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  AwsCredentialSource keys = environment_keys();
  if (keys && !is_named) {
    return keys;
  }
  start_aws_sdk();
  const AwsProfile chosen(context, aws_profile_name(profile), profile ? "the catalog's profile-name" : "AWS_PROFILE");
  // As in the AWS CLI, these keys go before an AWS_PROFILE that exists, but not before one that is asked for by name.
  if (keys && !profile && chosen.exists()) {
    return keys;
  }
  if (is_named || chosen.names_an_identity()) {
    return chosen.credentials();
  }
  if (const auto arn = first_variable({"AWS_ROLE_ARN"})) {
    return environment_role(context, *arn);
  }
  return first_variable({"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"})
             ? container_role()
             : instance_role();
}

}  // namespace floeline::remote
