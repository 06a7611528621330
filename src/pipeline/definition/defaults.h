#pragma once

#include <filesystem>
#include <vector>

#include "config/yaml.h"

namespace floeline::pipeline {

constexpr const char* kDefaultsFile = "_defaults.yaml";

/// What the files of that name, in a folder and those above it, give the pipelines that do not say otherwise.
class Defaults {
 public:
  /// It looks as far up as the top of the project or of the repository. Throws Config.
  static Defaults of_folder(const std::filesystem::path& folder);

  /// Where SQL files that name no table put theirs. Null if none is given.
  [[nodiscard]] const config::Node* name_space() const;

  /// Lists of audits and tags add up, properties and variables go by name, and any other key is the nearest one's.
  void apply_to(config::Node& pipeline) const;

 private:
  /// The nearest first.
  std::vector<config::Node> files_;
};

}  // namespace floeline::pipeline
