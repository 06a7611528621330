#pragma once

#include "base/json/json.h"
#include "pipeline/environment.h"

namespace floeline::ui {

/// What the page shows of a folder of pipelines, read afresh each time. Thread-safe.
class ProjectView {
 public:
  /// Throws if the pipelines at `path` cannot be read at all.
  ProjectView(const pipeline::Environment& environment, std::string path);

  Json status();
  /// The table's diagnosis. Throws NotFound unless one of the pipelines reads or writes the table.
  Json health_of(const std::string& table);

 private:
  const pipeline::Environment& environment_;
  std::string path_;
  /// Catalogs are opened on first use, which is not thread-safe.
  std::mutex mutex_;
};

}  // namespace floeline::ui
