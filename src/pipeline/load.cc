#include "pipeline/load.h"

#include "pipeline/observer.h"
#include "pipeline/run.h"
#include "pipeline/table/write_rules.h"
#include "sources/files/listed_files.h"

namespace floeline::pipeline {

RunResult load(const Environment& environment, const LoadOptions& options) {
  const config::Pipeline shown{.name = "load",
                               .sources = {sources::listed_files(options.files, options.format, options.again)},
                               .targets = {options.target}};
  // Its state goes under a name that no pipeline file can have.
  config::Pipeline pipeline = shown;
  pipeline.name = kLoadPipeline;
  RunOptions run_options{.replaces_rules = options.replaces_rules};
  if (options.trusts_mirror) {
    run_options.adopt = {"mirror"};
  }
  return watched(environment, shown, [&] {
    RunResult result = run(environment, pipeline, run_options);
    result.pipeline = shown.name;
    result.is_load = true;
    return result;
  });
}

}  // namespace floeline::pipeline
