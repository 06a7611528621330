#pragma once

#include <memory>

#include "base/error.h"
#include "io/storage.h"

namespace floeline::io {

/// The same files. Any attempt to change them throws `refusal`.
std::shared_ptr<Storage> read_only(std::shared_ptr<Storage> storage, Error refusal);

}  // namespace floeline::io
