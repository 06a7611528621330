#pragma once

#include "remote/aws/aws.h"

namespace floeline::remote {

/// The URL, which has a query, with Signature Version 4 for a GET added to it.
std::string presign(const std::string& url, const AwsCredentials& credentials, const SigningScope& scope,
                    std::int64_t now_ms, std::int64_t lifetime_s);

}  // namespace floeline::remote
