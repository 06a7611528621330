#include "pipeline/definition/dependencies.h"

#include <algorithm>

#include "base/text.h"
#include "sources/source.h"

namespace floeline::pipeline {
namespace {

/// Whether a `references` audit of the reader names one of the writer's targets.
bool refers_to(config::Catalogs& catalogs, const config::Pipeline& reader, const config::Pipeline& writer) {
  for (const config::Target& target : reader.targets) {
    for (const config::Audit& audit : target.audits) {
      const auto* rule = std::get_if<config::ReferencesAudit>(&audit.rule);
      if (rule != nullptr && std::ranges::any_of(writer.targets, [&](const config::Target& written) {
            return rule->table.ends_with(written.table.name.to_string()) &&
                   target_for(catalogs, config::TableRef::parse(rule->table), writer) != nullptr;
          })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

const config::Target* target_for(config::Catalogs& catalogs, const config::TableRef& table,
                                 const config::Pipeline& writer) {
  const auto found = std::ranges::find_if(writer.targets, [&](const config::Target& target) {
    return target.table.name == table.name && &catalogs.of(target.table) == &catalogs.of(table);
  });
  return found == writer.targets.end() ? nullptr : &*found;
}

bool is_published_by(config::Catalogs& catalogs, const sources::Source& source, const config::Pipeline& writer) {
  return source.table() != nullptr && target_for(catalogs, *source.table(), writer) != nullptr;
}

const sources::Source* find_source(const config::Pipeline& pipeline, std::string_view name) {
  const auto found = std::ranges::find_if(
      pipeline.sources, [&](const sources::SourcePtr& source) { return equals_ignoring_case(source->name, name); });
  return found == pipeline.sources.end() ? nullptr : found->get();
}

bool reads_streams(const config::Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.sources,
                             [](const sources::SourcePtr& source) { return source->traits.is_stream; });
}

bool reads_from(config::Catalogs& catalogs, const config::Pipeline& reader, const config::Pipeline& writer) {
  return std::ranges::any_of(
      reader.sources, [&](const sources::SourcePtr& source) { return is_published_by(catalogs, *source, writer); });
}

std::vector<config::Pipeline> in_dependency_order(config::Catalogs& catalogs, std::vector<config::Pipeline> pipelines) {
  std::vector<std::size_t> order;
  std::vector<std::size_t> path;
  // Whether the pipeline reads, through any others, from one that is being visited.
  const auto leads_to_path = [&](std::size_t start) {
    std::vector reached = {start};
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (std::size_t other = 0; other < pipelines.size(); ++other) {
        if (!std::ranges::contains(reached, other) && reads_from(catalogs, pipelines[reached[i]], pipelines[other])) {
          reached.push_back(other);
        }
      }
    }
    return std::ranges::find_first_of(reached, path) != reached.end();
  };
  const std::function<void(std::size_t)> visit = [&](std::size_t next) {
    if (const auto start = std::ranges::find(path, next); start != path.end()) {
      std::vector<std::string> names;
      std::ranges::for_each(start, path.end(), [&](std::size_t i) { names.push_back(pipelines[i].name); });
      throw Error(ErrorKind::Config, "These pipelines form a cycle: {} reads from {}", join(names, " reads from "),
                  pipelines[next].name)
          .with_hint("A table cannot be made from itself. Remove one of those sources.");
    }
    if (std::ranges::contains(order, next)) {
      return;
    }
    path.push_back(next);
    for (std::size_t other = 0; other < pipelines.size(); ++other) {
      // A referenced table is brought up to date first, unless it is made from this one.
      if (reads_from(catalogs, pipelines[next], pipelines[other]) ||
          (refers_to(catalogs, pipelines[next], pipelines[other]) && !leads_to_path(other))) {
        visit(other);
      }
    }
    path.pop_back();
    order.push_back(next);
  };
  for (std::size_t i = 0; i < pipelines.size(); ++i) {
    visit(i);
  }
  std::vector<config::Pipeline> ordered;
  for (const std::size_t i : order) {
    ordered.push_back(std::move(pipelines[i]));
  }
  return ordered;
}

}  // namespace floeline::pipeline
