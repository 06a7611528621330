#include "pipeline/definition/dependencies.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "pipeline/publish/side_table.h"
#include "sources/source.h"

namespace floeline::pipeline {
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

Dependencies::Dependencies(const config::Catalogs& catalogs, std::span<const config::Pipeline> pipelines)
    : sources(pipelines.size()), references(pipelines.size()), same_targets(pipelines.size()) {
  std::multimap<std::string, std::size_t> writers;
  const auto add_writers = [&](const std::string& key, std::set<std::size_t>& found) {
    for (auto [next, end] = writers.equal_range(key); next != end; ++next) {
      found.insert(next->second);
    }
  };
  for (std::size_t i = 0; i < pipelines.size(); ++i) {
    for (const config::Target& target : pipelines[i].targets) {
      writers.emplace(catalogs.key_of(target.table), i);
    }
  }
  for (std::size_t i = 0; i < pipelines.size(); ++i) {
    for (const sources::SourcePtr& source : pipelines[i].sources) {
      const std::string key = source->table() == nullptr ? "" : catalogs.key_of(*source->table());
      add_writers(key, sources[i]);
      if (key.ends_with(kQuarantineSuffix)) {
        add_writers(key.substr(0, key.rfind(kQuarantineSuffix)), references[i]);
      }
    }
    for (const config::Target& target : pipelines[i].targets) {
      add_writers(catalogs.key_of(target.table), same_targets[i]);
      for (const config::Audit& audit : target.audits) {
        if (const std::optional<config::TableRef> table = table_referred_to(audit)) {
          add_writers(catalogs.key_of(*table), references[i]);
        }
      }
    }
  }
}

std::optional<config::TableRef> table_referred_to(const config::Audit& audit) try {
  const auto* rule = std::get_if<config::ReferencesAudit>(&audit.rule);
  return rule != nullptr && rule->table.contains('.') ? std::optional(config::TableRef::parse(rule->table))
                                                      : std::nullopt;
} catch (const Error&) {
  // The run says what is wrong with the name.
  return std::nullopt;
}

std::vector<config::Pipeline> in_dependency_order(const config::Catalogs& catalogs,
                                                  std::vector<config::Pipeline> pipelines) {
  const Dependencies needs(catalogs, pipelines);
  std::vector<config::Pipeline> ordered;
  std::vector<bool> is_placed(pipelines.size());
  std::vector<std::size_t> path;
  // Whether the pipeline reads, through any others, from one that is being visited.
  const auto leads_to_path = [&](std::size_t start) {
    return std::ranges::any_of(reached_from({start}, needs.sources),
                               [&](std::size_t one) { return std::ranges::contains(path, one); });
  };
  const std::function<void(std::size_t)> visit = [&](std::size_t next) {
    if (const auto start = std::ranges::find(path, next); start != path.end()) {
      std::vector<std::string> names;
      std::ranges::for_each(start, path.end(), [&](std::size_t i) { names.push_back(pipelines[i].name); });
      throw Error(ErrorKind::Config, "These pipelines form a cycle: {} reads from {}", join(names, " reads from "),
                  pipelines[next].name)
          .with_hint("A table cannot be made from itself. Remove one of those sources.")
          .at(pipelines[next].file);
    }
    if (is_placed[next]) {
      return;
    }
    path.push_back(next);
    std::set<std::size_t> before = needs.sources[next];
    // A referenced table is brought up to date first, unless it is made from this one.
    std::ranges::copy_if(needs.references[next], std::inserter(before, before.end()), std::not_fn(leads_to_path));
    std::ranges::for_each(before, visit);
    path.pop_back();
    is_placed[next] = true;
    ordered.push_back(std::move(pipelines[next]));
  };
  for (std::size_t i = 0; i < pipelines.size(); ++i) {
    visit(i);
  }
  return ordered;
}

std::set<std::size_t> reached_from(std::set<std::size_t> starts, const Edges& edges, std::size_t most_steps) {
  std::vector<std::size_t> latest(starts.begin(), starts.end());
  for (; most_steps > 0 && !latest.empty(); --most_steps) {
    for (const std::size_t from : std::exchange(latest, {})) {
      std::ranges::copy_if(edges[from], std::back_inserter(latest),
                           [&](std::size_t to) { return starts.insert(to).second; });
    }
  }
  return starts;
}

}  // namespace floeline::pipeline
