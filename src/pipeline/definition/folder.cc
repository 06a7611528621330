#include "pipeline/definition/folder.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <regex>
#include <set>

#include "base/text.h"
#include "config/values.h"
#include "pipeline/definition/pipeline_file.h"

namespace floeline::pipeline {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> pipeline_files_in(const std::string& folder) {
  std::vector<std::string> files;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const std::string name = to_lower(entry->path().filename().native());
    if (name.starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (name == "_defaults.yml") {
      throw Error(ErrorKind::Config, "{} would not be applied", entry->path().native())
          .with_hint("Name it {}.", kDefaultsFile);
    } else if ((name.ends_with(".yaml") || name.ends_with(".yml") || is_sql_file(name)) && name != "floeline.yaml" &&
               name != kDefaultsFile && !entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

fs::path file_of_query(const config::Target& target) {
  return fs::path(target.sql_place.substr(0, target.sql_place.rfind(':'))).lexically_normal();
}

/// By the file itself, since a pipeline with a fault has no queries.
void add_sql_files_named_in(const std::string& file, std::set<fs::path>& named) try {
  const config::Node root = config::load_yaml(file);
  const config::Node* targets = root.find("targets");
  for (const config::Node& target : targets == nullptr ? std::span<const config::Node>() : config::items_of(*targets)) {
    if (const config::Node* sql_file = target.find("sql_file")) {
      named.insert((fs::path(file).parent_path() / sql_file->raw).lexically_normal());
    }
  }
} catch (const Error&) {
  return;
}

std::vector<config::Pipeline> load_folder(const std::string& folder, const config::Variables& variables,
                                          std::vector<std::string>& passed_over) {
  std::vector<std::string> files = pipeline_files_in(folder);
  // YAML first, to learn which SQL files are only the queries of its targets.
  std::ranges::stable_partition(files, std::not_fn(is_sql_file));
  std::vector<config::Pipeline> pipelines;
  std::map<fs::path, Defaults> defaults;
  std::set<fs::path> queries;
  for (const std::string& file : files) {
    if (queries.contains(fs::path(file).lexically_normal())) {
      continue;
    }
    const fs::path parent = fs::path(file).parent_path();
    if (!defaults.contains(parent)) {
      defaults.emplace(parent, Defaults::of_folder(parent));
    }
    std::optional<config::Pipeline> pipeline = pipeline_in(file, defaults.at(parent), variables);
    if (!pipeline) {
      is_sql_file(file) ? passed_over.push_back(file) : void();
      continue;
    }
    for (const config::Target& target : pipeline->targets) {
      queries.insert(file_of_query(target));
    }
    if (pipeline->fault && !is_sql_file(file)) {
      add_sql_files_named_in(file, queries);
    }
    pipelines.push_back(std::move(*pipeline));
  }
  std::ranges::sort(pipelines, {}, &config::Pipeline::file);
  return pipelines;
}

void check_names(const std::string& folder, std::span<const config::Pipeline> pipelines) {
  if (pipelines.empty()) {
    throw Error(ErrorKind::Config, "There is no pipeline in {}", folder)
        .with_hint(
            "A pipeline is a .yaml file, or a .sql file that begins with `-- table: namespace.name`. 'floeline init' "
            "writes one.");
  }
  std::map<std::string, std::string> files_by_name;
  for (const config::Pipeline& pipeline : pipelines) {
    if (const auto [first, is_new] = files_by_name.emplace(pipeline.name, pipeline.file); !is_new && !pipeline.fault) {
      throw Error(ErrorKind::Config, "{} and {} are both named '{}'", first->second, pipeline.file, first->first)
          .with_hint("A pipeline's progress is kept under its name, so give each its own.");
    }
  }
}

}  // namespace

std::vector<config::Pipeline> load_pipelines(const std::string& file_or_folder, const config::Variables& variables,
                                             std::vector<std::string>* passed_over) try {
  if (!file_or_folder.contains('.') && !file_or_folder.contains('/') && !fs::exists(file_or_folder)) {
    throw Error(ErrorKind::NotFound, "There is no file or folder named {}", printable(file_or_folder))
        .with_hint("Give a pipeline's file, or its folder. To go by its name, add --select {} to the folder.",
                   shell_word(file_or_folder));
  }
  if (!fs::is_directory(file_or_folder)) {
    return {load_pipeline(file_or_folder, variables)};
  }
  std::vector<std::string> unheard;
  std::vector<config::Pipeline> pipelines =
      load_folder(file_or_folder, variables, passed_over == nullptr ? unheard : *passed_over);
  check_names(file_or_folder, pipelines);
  return pipelines;
} catch (const fs::filesystem_error& error) {
  throw unreadable(error);
}

bool mentions_variable(std::span<const config::Pipeline> pipelines, const std::string& name) {
  std::set<fs::path> files;
  for (const config::Pipeline& pipeline : pipelines) {
    files.insert(pipeline.file);
    for (const config::Target& target : pipeline.targets) {
      files.insert(file_of_query(target));
    }
    for (fs::path path = fs::absolute(pipeline.file); path.has_relative_path(); path = path.parent_path()) {
      files.insert(path.parent_path() / kDefaultsFile);
    }
  }
  const std::regex use(fmt::format(R"(\$\{{?{}\b)", name));
  return std::ranges::any_of(files, [&](const fs::path& file) {
    std::error_code ignored;
    return fs::is_regular_file(file, ignored) && std::regex_search(config::read_text_file(file), use);
  });
}

}  // namespace floeline::pipeline
