#include "pipeline/definition/pipeline_file.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "config/fixtures.h"
#include "config/spark_settings.h"
#include "config/values.h"
#include "pipeline/definition/read_target.h"
#include "sources/kinds.h"

namespace floeline::pipeline {
namespace {

namespace fs = std::filesystem;
using config::Node;
using config::Pipeline;

constexpr std::size_t kMaxNameLength = 128;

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
  if (sources.empty()) {
    throw error_at(node, "A pipeline needs at least one source");
  }
  return sources;
}

std::string read_name(const Node& root, const std::string& file) {
  const Node* given = root.find("name");
  std::string name = given != nullptr ? text_of(*given) : fs::path(file).stem().string();
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.size() > kMaxNameLength || !std::ranges::all_of(name, allowed)) {
    throw error_at(given != nullptr ? *given : root, "A pipeline cannot be named '{}'",
                   given != nullptr ? shown(*given) : printable(name))
        .with_hint("Set 'name' to at most {} letters, digits, '_' and '-'.", kMaxNameLength);
  }
  return name;
}

Pipeline read_pipeline(const Node& root, const std::string& file) {
  if (root.kind == Node::Kind::Null) {
    throw Error(ErrorKind::Config, "{} is empty", file).with_hint("A pipeline has 'sources' and 'targets'.");
  }
  if (const Node* sinks = root.find("sinks")) {
    throw error_at(*sinks, "'sinks' belongs to a target").with_hint("Move it under the table that they follow.");
  }
  check_keys(root, "a pipeline", {"name", "sources", "targets", "tests", "spark"});
  Pipeline pipeline{
      .name = read_name(root, file), .file = file, .folder = fs::canonical(fs::absolute(file).parent_path())};
  pipeline.sources = read_sources(required(root, "sources"), pipeline.folder);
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
  }
  return pipeline;
}

std::vector<std::string> yaml_files_in(const std::string& folder) {
  std::vector<std::string> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const std::string name = to_lower(entry->path().filename().native());
    if (name.starts_with('.')) {
      entry.disable_recursion_pending();
    } else if ((name.ends_with(".yaml") || name.ends_with(".yml")) && name != "floeline.yaml" &&
               !entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

bool is_catalog_configuration(const Node& root) {
  return (root.find("catalog") != nullptr || root.find("spark") != nullptr) && root.find("sources") == nullptr &&
         root.find("targets") == nullptr;
}

std::optional<Pipeline> pipeline_in(const std::string& file, std::vector<Error>* faults) try {
  const Node root = config::load_yaml(file);
  return is_catalog_configuration(root) ? std::nullopt : std::optional(read_pipeline(root, file));
} catch (const Error& error) {
  if (faults == nullptr) {
    throw;
  }
  faults->push_back(error);
  return std::nullopt;
}

std::vector<Pipeline> load_folder(const std::string& folder, std::vector<Error>* faults) {
  std::vector<Pipeline> pipelines;
  std::map<std::string, std::string> files_by_name;
  for (const std::string& file : yaml_files_in(folder)) {
    std::optional<Pipeline> pipeline = pipeline_in(file, faults);
    if (!pipeline) {
      continue;
    }
    pipelines.push_back(std::move(*pipeline));
    if (const auto [first, is_new] = files_by_name.emplace(pipelines.back().name, file); !is_new) {
      throw Error(ErrorKind::Config, "{} and {} are both named '{}'", first->second, file, first->first)
          .with_hint("A pipeline's progress is kept under its name, so give each its own.");
    }
  }
  if (pipelines.empty() && faults != nullptr && !faults->empty()) {
    throw Error(faults->front());
  }
  if (pipelines.empty()) {
    throw Error(ErrorKind::Config, "There is no pipeline in {}", folder)
        .with_hint("Pipelines are .yaml or .yml files. 'floeline init' writes one.");
  }
  return pipelines;
}

Error unreadable(const fs::filesystem_error& error) {
  return {ErrorKind::Config, "Cannot read {}: {}", error.path1().string(), error.code().message()};
}

}  // namespace

Pipeline load_pipeline(const std::string& file) {
  try {
    return read_pipeline(config::load_yaml(file), file);
  } catch (const fs::filesystem_error& error) {
    throw unreadable(error);
  }
}

std::vector<Pipeline> load_pipelines(const std::string& file_or_folder, std::vector<Error>* faults) {
  try {
    return fs::is_directory(file_or_folder) ? load_folder(file_or_folder, faults)
                                            : std::vector{load_pipeline(file_or_folder)};
  } catch (const fs::filesystem_error& error) {
    throw unreadable(error);
  }
}

}  // namespace floeline::pipeline
