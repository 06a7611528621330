#pragma once

#include "pipeline/environment.h"

namespace floeline::pipeline {

/// The target of `writer` that is this table, or null.
const config::Target* target_for(config::Catalogs& catalogs, const config::TableRef& table,
                                 const config::Pipeline& writer);

bool is_published_by(config::Catalogs& catalogs, const sources::Source& source, const config::Pipeline& writer);

/// The source that SQL takes the name for, or null.
const sources::Source* find_source(const config::Pipeline& pipeline, std::string_view name);
bool reads_streams(const config::Pipeline& pipeline);
/// Whether `reader` has a source that `writer` publishes.
bool reads_from(config::Catalogs& catalogs, const config::Pipeline& reader, const config::Pipeline& writer);

/// Each pipeline after those that it reads from, and otherwise as given. Throws Config if they form a cycle.
std::vector<config::Pipeline> in_dependency_order(config::Catalogs& catalogs, std::vector<config::Pipeline> pipelines);

}  // namespace floeline::pipeline
