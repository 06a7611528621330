#pragma once

#include "remote/s3/s3_client.h"

namespace floeline::remote {

/// A small file takes one request. A larger one goes in parts, sent while the next are written, and is aborted if it
/// is discarded.
std::unique_ptr<io::OutputFile> start_s3_upload(std::shared_ptr<S3Client> client, S3Object object);

}  // namespace floeline::remote
