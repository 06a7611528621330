#pragma once

#include <cstdlib>
#include <fstream>

#include "support/world.h"

namespace floeline::test {

/// Works in a fresh folder that is also the home folder, and restores the environment afterwards.
class InFreshHome : public ::testing::Test {
 protected:
  InFreshHome() {
    std::filesystem::current_path(folder_ / "");
    set("HOME", here_);
    set("PYICEBERG_HOME", here_);
  }

  ~InFreshHome() override {
    std::filesystem::current_path(previous_folder_);
    for (const auto& [name, value] : previous_variables_) {
      value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
    }
  }

  void set(const std::string& name, const std::string& value) {
    const char* previous = std::getenv(name.c_str());
    previous_variables_.emplace(name, previous != nullptr ? std::optional<std::string>(previous) : std::nullopt);
    ::setenv(name.c_str(), value.c_str(), 1);
  }

  static void write(const std::string& path, std::string_view text) {
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    std::ofstream(path) << text;
  }

  std::filesystem::path previous_folder_ = std::filesystem::current_path();
  std::map<std::string, std::optional<std::string>> previous_variables_;
  TempFolder folder_;
  std::string here_ = std::filesystem::canonical(folder_ / "");
};

}  // namespace floeline::test
