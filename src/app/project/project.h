#pragma once

#include <string>
#include <vector>

#include "app/workspace.h"
#include "config/pipeline.h"
#include "pipeline/definition/selection.h"

namespace floeline::app {

/// Which pipelines a command is for.
struct ProjectOptions {
  /// A pipeline file, or a folder of them.
  std::string path;
  pipeline::Selection selection;
  /// Each as NAME=VALUE.
  std::vector<std::string> variables;
};

/// What a command does with the pipelines, which decides how much is asked of them.
enum class Purpose : std::uint8_t {
  /// Those with a fault are kept. Under --env, all their targets are the environment's.
  Run,
  /// A fault is thrown, here and for the next two.
  Plan,
  /// For what earlier runs left. Under --env, only those that have run there.
  Revisit,
  /// No catalog is opened.
  Test,
  /// As Revisit, but those with a fault are kept, and processors need not be loaded.
  Watch,
  /// As Watch, but no catalog is opened, so a view is taken for a table.
  Sketch,
};

/// Pipelines with all their sources, each after those that it reads from.
struct Project {
  std::vector<config::Pipeline> selected;
  /// Those whose queries a run must not break: with the selected ones, the rest of the folder.
  std::vector<config::Pipeline> all;
};

/// Reads the files, and loads their processors.
Project open_project(Workspace& workspace, const ProjectOptions& options, Purpose purpose);

/// The rest of that, for pipelines that have been read. Bare names in their SQL are in `default_namespace`, if any.
Project settle_project(const pipeline::Environment& environment, std::vector<config::Pipeline> pipelines,
                       const pipeline::Selection& selection, Purpose purpose,
                       const std::string& default_namespace = "");

/// For Purpose::Watch. Takes the pipelines that have a fault out, and adds that to `faults`. Throws if none is left.
std::vector<config::Pipeline> pipelines_to_watch(const pipeline::Environment& environment,
                                                 const ProjectOptions& options, std::vector<Error>& faults);

}  // namespace floeline::app
