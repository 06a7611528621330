#pragma once

#include "app/host.h"
#include "floeline/processor.h"

namespace floeline::api {

std::vector<app::LoadedProcessor> loaded(const std::vector<Processor>& processors);

}  // namespace floeline::api
