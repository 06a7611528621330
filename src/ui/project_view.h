#pragma once

#include "app/project/project.h"
#include "base/json/json.h"
#include "ui/monitor.h"

namespace floeline::ui {

/// What the page shows of a folder of pipelines. Each call gives at once what is known, and how old that is.
/// Thread-safe.
class ProjectView {
 public:
  /// Throws if the pipelines cannot be read at all.
  ProjectView(const pipeline::Environment& environment, app::ProjectOptions options);

  /// Every pipeline, and the runs of the chosen one.
  Json status(const std::string& chosen);
  /// These two throw NotFound for a pipeline or a table that is not the project's.
  Json run(const std::string& pipeline, const std::string& id);
  Json table(const std::string& name);
  Json environments();

 private:
  using Pipelines = std::vector<std::shared_ptr<const config::Pipeline>>;

  struct Definitions {
    Pipelines pipelines;
    std::vector<Error> faults;
  };

  Definitions definitions();
  Json status_of(const std::shared_ptr<const config::Pipeline>& pipeline, std::int64_t fresh_ms, bool is_chosen);
  /// Without the default catalog's name, so that a table has one name however the files spell it.
  [[nodiscard]] std::string name_of(const config::TableRef& table) const;
  [[nodiscard]] std::string catalog_of(const config::TableRef& table) const;
  [[nodiscard]] std::string catalogs_of(const config::Pipeline& pipeline) const;

  const pipeline::Environment& environment_;
  app::ProjectOptions options_;
  /// As they were at the start.
  Pipelines first_;
  Monitor monitor_;
};

}  // namespace floeline::ui
