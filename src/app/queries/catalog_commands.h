#pragma once

// Views, comments and lists of tables, for programs that keep a catalog as dbt does.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/pipeline.h"
#include "pipeline/environment.h"

namespace floeline::app {

struct Comments {
  /// None leaves it as it is, and so does a column that is not named.
  std::optional<std::string> table;
  std::map<std::string, std::string> columns;
};

/// Stores the SELECT as an Iceberg view, unless it is stored so already. Bare names in it are in `default_namespace`,
/// or else the view's own. `place` is where its first line is, for errors. Throws Unsupported if the catalog has no
/// views.
void create_view(const pipeline::Environment& environment, const config::TableRef& name, const std::string& select,
                 const std::string& default_namespace, const std::string& place);

/// Nothing if it is no view.
std::optional<iceberg::View> find_view(const pipeline::Environment& environment, const config::TableRef& name);

/// Of a table or a view.
void set_comments(const pipeline::Environment& environment, const config::TableRef& name, const Comments& comments);
Comments comments_of(const pipeline::Environment& environment, const config::TableRef& name);

struct ListedTable {
  std::string name;
  bool is_view = false;
};

/// Those of `[catalog:]namespace`, or of the whole default catalog, by name.
std::vector<ListedTable> list_tables(const pipeline::Environment& environment,
                                     const std::optional<std::string>& name_space);

}  // namespace floeline::app
