#pragma once

#include <functional>

#include "kafka/client.h"

// Amazon MSK's sign-in by IAM. Outside Java, it is OAUTHBEARER with a presigned URL as the token.

namespace floeline::kafka {

/// If the properties ask for the mechanism AWS_MSK_IAM, replaces that with librdkafka's OAUTHBEARER settings and gives
/// the source of tokens. Otherwise empty. Throws Config if there is no region, or no credentials.
TokenSource take_msk_iam(const Context& context, Connection& connection);

}  // namespace floeline::kafka
