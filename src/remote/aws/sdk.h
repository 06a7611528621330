#pragma once

namespace floeline::remote {

/// Initialises only what signing needs of the AWS Common Runtime. Unlike the whole SDK, that starts no thread.
void start_aws_signing();

}  // namespace floeline::remote
