#pragma once

#include <optional>
#include <set>
#include <span>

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

/// The table of a catalog that a `references` audit names, if it is one and does.
std::optional<config::TableRef> table_referred_to(const config::Audit& audit);

/// For each of a list of pipelines, the places of others in that list.
using Edges = std::vector<std::set<std::size_t>>;

/// The starts, and what they lead to.
std::set<std::size_t> reached_from(std::set<std::size_t> starts, const Edges& edges, std::size_t most_steps = SIZE_MAX);

struct Dependencies {
  Dependencies(const config::Catalogs& catalogs, std::span<const config::Pipeline> pipelines);

  /// The writers of each one's sources.
  Edges sources;
  /// The writers of the tables that its audits refer to, and of the quarantine tables that it reads.
  Edges references;
  /// The writers of its own targets, itself among them.
  Edges same_targets;
};

/// Each pipeline after those that it reads from, and otherwise as given. Throws Config if they form a cycle.
std::vector<config::Pipeline> in_dependency_order(const config::Catalogs& catalogs,
                                                  std::vector<config::Pipeline> pipelines);

}  // namespace floeline::pipeline
