#pragma once

#include "base/iso_time.h"

namespace floeline::formats {

using floeline::Instant;
using floeline::parse_instant;

}  // namespace floeline::formats
