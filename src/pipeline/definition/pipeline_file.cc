#include "pipeline/definition/pipeline_file.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "config/fixtures.h"
#include "config/spark_settings.h"
#include "config/values.h"
#include "pipeline/definition/read_target.h"
#include "pipeline/definition/sql_file.h"
#include "pipeline/definition/variables.h"
#include "sources/kinds.h"

namespace floeline::pipeline {
namespace {

namespace fs = std::filesystem;
using config::Node;
using config::Pipeline;

std::vector<sources::SourcePtr> read_sources(const Node& node, const std::string& folder) {
  std::vector<sources::SourcePtr> sources;
  std::set<std::string> names;
  for (const Node& entry : entries_of(node)) {
    const std::string name = to_lower(entry.key);
    if (trim(name).empty() || name == "target" || name == "previous" || name == "changes") {
      throw error_at(entry, "A source cannot be named '{}'", printable(entry.key))
          .with_hint("Choose another name. In SQL, target, previous and changes have meanings of their own.");
    }
    if (!names.insert(name).second) {
      throw error_at(entry, "The source '{}' differs from another only in case", printable(entry.key))
          .with_hint("SQL cannot tell them apart. Rename one.");
    }
    sources.push_back(sources::read_source(entry, folder));
  }
  return sources;
}

std::string read_name(const Node& root, const std::string& file) {
  const Node* given = root.find("name");
  std::string name = given != nullptr ? text_of(*given) : fs::path(file).stem().string();
  if (name.size() > Pipeline::kMaxNameLength || !std::ranges::all_of(name, Pipeline::is_allowed_in_name)) {
    throw error_at(given != nullptr ? *given : root, "A pipeline cannot be named '{}'",
                   given != nullptr ? shown(*given) : printable(name))
        .with_hint("Set 'name' to at most {} letters, digits, '_' and '-'.", Pipeline::kMaxNameLength);
  }
  return name;
}

Pipeline read_pipeline(Node root, const std::string& file, const Defaults& defaults, const config::Variables& given) {
  if (root.kind == Node::Kind::Null) {
    throw Error(ErrorKind::Config, "{} is empty", file).with_hint("A pipeline has 'targets'.");
  }
  if (const Node* sinks = root.find("sinks")) {
    throw error_at(*sinks, "'sinks' belongs to a target").with_hint("Move it under the table that they follow.");
  }
  check_keys(root, "a pipeline", {"name", "sources", "targets", "tests", "spark", "tags", "vars"});
  defaults.apply_to(root);
  attach_variables(root, given);
  Pipeline pipeline{
      .name = read_name(root, file), .file = file, .folder = fs::canonical(fs::absolute(file).parent_path())};
  if (const Node* sources = root.find("sources")) {
    pipeline.sources = read_sources(*sources, pipeline.folder);
  }
  const Node& targets = required(root, "targets");
  for (const Node& target : items_of(targets)) {
    pipeline.targets.push_back(read_target(target, pipeline));
  }
  if (pipeline.targets.empty()) {
    throw error_at(targets, "A pipeline needs at least one target");
  }
  if (const Node* tests = root.find("tests")) {
    std::vector<std::string> names;
    std::ranges::transform(pipeline.sources, std::back_inserter(names), &sources::Source::name);
    pipeline.tests = read_fixtures(*tests, pipeline, names);
  }
  if (const Node* spark = root.find("spark")) {
    pipeline.spark = read_spark(*spark, pipeline.folder);
    pipeline.spark_keys = std::make_shared<const Node>(*spark);
  }
  if (const Node* tags = root.find("tags")) {
    std::ranges::transform(items_of(*tags), std::back_inserter(pipeline.tags), config::text_of);
  }
  return pipeline;
}

/// The name, the tags and the targets' tables of a pipeline that cannot be read whole.
Pipeline faulty_pipeline(Node root, const std::string& file, const Defaults& defaults, const config::Variables& given,
                         const Error& fault) {
  Pipeline pipeline{.name = fs::path(file).stem(), .file = file, .fault = fault};
  std::vector<Error> others;
  note_failure(others, [&] { defaults.apply_to(root); });
  note_failure(others, [&] { attach_variables(root, given); });
  note_failure(others, [&] { pipeline.name = read_name(root, file); });
  note_failure(others, [&] {
    for (const Node& target : items_of(required(root, "targets"))) {
      pipeline.targets.push_back({.table = table_of(required(target, "table"))});
    }
  });
  note_failure(others, [&] {
    std::ranges::transform(items_of(required(root, "tags")), std::back_inserter(pipeline.tags), config::text_of);
  });
  return pipeline;
}

}  // namespace

bool is_sql_file(const std::string& file) { return to_lower(file).ends_with(".sql"); }

std::optional<Pipeline> pipeline_in(const std::string& file, const Defaults& defaults,
                                    const config::Variables& variables) {
  Node root{.file = std::make_shared<const std::string>(file)};
  try {
    std::vector<Error> faults;
    const std::optional<Node> keys =
        is_sql_file(file) ? load_sql_file(file, defaults, faults) : config::load_yaml(file);
    const bool is_catalog_configuration = keys &&
                                          (keys->find("catalog") != nullptr || keys->find("spark") != nullptr) &&
                                          keys->find("sources") == nullptr && keys->find("targets") == nullptr;
    if (!keys || is_catalog_configuration) {
      return std::nullopt;
    }
    root = *keys;
    throw_if_any(faults);
    return read_pipeline(root, file, defaults, variables);
  } catch (const Error& error) {
    return faulty_pipeline(std::move(root), file, defaults, variables, error);
  } catch (const fs::filesystem_error& error) {
    return faulty_pipeline(std::move(root), file, defaults, variables, unreadable(error));
  }
}

Error unreadable(const fs::filesystem_error& error) {
  return {ErrorKind::Config, "Cannot read {}: {}", error.path1().string(), error.code().message()};
}

Pipeline load_pipeline(const std::string& file, const config::Variables& variables) {
  std::optional<Pipeline> pipeline = pipeline_in(file, Defaults::of_folder(fs::path(file).parent_path()), variables);
  if (!pipeline && is_sql_file(file)) {
    throw Error(ErrorKind::Config, "{} does not say which table it makes", file)
        .with_hint("Begin it with a line such as `-- table: analytics.{}`, or give its folder a namespace in {}.",
                   fs::path(file).stem().string(), kDefaultsFile);
  }
  if (!pipeline) {
    throw Error(ErrorKind::Config, "{} has settings for catalogs, and is no pipeline", file)
        .with_hint("Give it with --config.");
  }
  if (pipeline->fault) {
    throw Error(*pipeline->fault);
  }
  return std::move(*pipeline);
}

}  // namespace floeline::pipeline
