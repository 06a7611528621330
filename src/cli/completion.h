#pragma once

#include "cli/flags.h"

namespace floeline::cli {

// Shell completion for bash, zsh and fish.

/// The hidden command that the scripts call with the words so far, the last of which may be empty.
constexpr std::string_view kCompleteCommand = "__complete";

inline const std::vector<std::string> kShells = {"bash", "zsh", "fish"};

/// The completion script for a shell, given its index in kShells.
std::string completion_script(std::size_t shell);

/// The commands, flags or choices that the last word could become, one a line. With none, the shell offers files.
std::string complete(const CLI::App& app, std::span<const char* const> words);

}  // namespace floeline::cli
