#pragma once

#include "remote/aws/sts.h"
#include "remote/storage_factory.h"

namespace floeline::remote {

/// How to reach S3, from a catalog's properties, or else from the environment.
struct S3Settings {
  /// Without a trailing slash. Empty for AWS's own.
  std::string endpoint;
  std::optional<std::string> region;
  /// Whether the bucket goes in the host's name. By default only on AWS.
  std::optional<bool> is_virtual_hosted;
  HttpOptions http;

  bool is_anonymous = false;
  std::optional<AwsCredentials> credentials;
  std::optional<std::string> profile;
  std::optional<AwsRole> role;

  /// For each new object: its encryption, class and access.
  Headers write_headers;
};

/// Throws Config for a value that is wrong, naming its property.
S3Settings read_s3_settings(const StorageOptions& options);

}  // namespace floeline::remote
