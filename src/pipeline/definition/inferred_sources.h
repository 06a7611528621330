#pragma once

#include "config/pipeline.h"
#include "pipeline/definition/table_resolver.h"

namespace floeline::pipeline {

/// Makes a source of each table that the pipeline's queries and audits name as `namespace.table`, under that very
/// name, and puts the queries of views in their place. All that follows then sees only sources. SQL that does not parse
/// is left for the run to report.
void infer_sources(const config::Catalogs& catalogs, TableResolver& resolver, config::Pipeline& pipeline);

}  // namespace floeline::pipeline
