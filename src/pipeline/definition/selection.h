#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/catalogs/catalogs.h"
#include "config/pipeline.h"

namespace floeline::pipeline {

/// --select and --exclude, in dbt's syntax. With no `select`, all are chosen.
struct Selection {
  std::vector<std::string> select;
  std::vector<std::string> exclude;
};

/// The places of the chosen pipelines. Throws Usage for a name that matches none, and if none is left.
std::set<std::size_t> choose(const config::Catalogs& catalogs, std::span<const config::Pipeline> pipelines,
                             const Selection& selection);

}  // namespace floeline::pipeline
