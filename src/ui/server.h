#pragma once

#include "app/project/project.h"
#include "pipeline/environment.h"

namespace floeline::ui {

struct UiCommand {
  /// A pipeline file or a folder of them, as for `status`.
  app::ProjectOptions project;
  /// By default the usual port, or any free one if that is taken.
  std::optional<int> port;
};

/// Serves the page on loopback until it is asked to stop. It writes nothing.
void serve(const pipeline::Environment& environment, const UiCommand& command);

}  // namespace floeline::ui
