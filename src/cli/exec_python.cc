#include "cli/exec_python.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "remote/environment.h"

namespace floeline::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHowToInstall =
    "Install Floeline's wheel for Python 3.10 or newer, and have that python3 on PATH or name it in FLOELINE_PYTHON.";

/// So that the working folder's files do not stand in for modules. Python's -P does that only from 3.11 on.
#define FLOELINE_SAFE_PATH "import sys; sys.path[:] = filter(None, sys.path); "

std::vector<char*> python_line(const std::string& python, std::initializer_list<const char*> options,
                               std::span<const char* const> rest = {}) {
  std::vector<char*> line = {const_cast<char*>(python.c_str())};
  for (const std::span<const char* const> words : {std::span<const char* const>(options), rest}) {
    for (const char* word : words) {
      line.push_back(const_cast<char*>(word));
    }
  }
  line.push_back(nullptr);
  return line;
}

bool has_package(const std::string& python) {
  posix_spawn_file_actions_t silenced;
  ::posix_spawn_file_actions_init(&silenced);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::posix_spawn_file_actions_addopen(&silenced, stream, "/dev/null", O_RDWR, 0);
  }
  pid_t child = 0;
  const int failure =
      ::posix_spawnp(&child, python.c_str(), &silenced, nullptr,
                     python_line(python, {"-c", FLOELINE_SAFE_PATH "import floeline._native"}).data(), environ);
  ::posix_spawn_file_actions_destroy(&silenced);
  int status = 0;
  return failure == 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

std::string find_python(std::string_view feature) {
  if (const std::string named = remote::first_variable({"FLOELINE_PYTHON"}).value_or(""); !named.empty()) {
    if (!has_package(named)) {
      throw Error(ErrorKind::Config, "FLOELINE_PYTHON is {}, which cannot import floeline", printable(named, 400))
          .with_hint("{}", kHowToInstall);
    }
    return named;
  }
  if (has_package("python3")) {
    return "python3";
  }
  // In a build folder, python/CMakeLists.txt leaves a link to the interpreter beside the package.
  std::error_code missing;
  const fs::path built = fs::read_symlink("/proc/self/exe", missing).parent_path().parent_path() / "python";
  const fs::path interpreter = fs::read_symlink(built / "interpreter", missing);
  if (missing) {
    throw Error(ErrorKind::Config, "{} needs the Python package floeline, which python3 on PATH cannot import", feature)
        .with_hint("{}", kHowToInstall);
  }
  const std::string others = remote::first_variable({"PYTHONPATH"}).value_or("");
  ::setenv("PYTHONPATH", fmt::format("{}{}{}", built.native(), others.empty() ? "" : ":", others).c_str(), 1);
  return interpreter;
}

}  // namespace

void exec_python(std::span<const char* const> words, std::string_view feature,
                 const std::atomic<bool>& stop_requested) {
  const auto throw_if_stopped = [&] {
    if (stop_requested) {
      throw Error(ErrorKind::Interrupted, "Stopped by a signal").with_hint("Run it again.");
    }
  };
  std::string python;
  try {
    python = find_python(feature);
  } catch (const Error&) {
    // Ctrl-C also kills the trial import, which must not be reported as a missing package.
    throw_if_stopped();
    throw;
  }
  throw_if_stopped();
  ::execvp(
      python.c_str(),
      python_line(python, {"-c", FLOELINE_SAFE_PATH "import floeline._cli; floeline._cli.program()"}, words.subspan(1))
          .data());
  throw Error(ErrorKind::Config, "Cannot start {}: {}", python, std::strerror(errno)).with_hint("{}", kHowToInstall);
}

}  // namespace floeline::cli
