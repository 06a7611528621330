#include "cli/completion.h"

namespace floeline::cli {
namespace {

constexpr std::array kScripts = {
    R"sh(_floeline() {
  mapfile -t COMPREPLY < <("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | grep .)
}
complete -o default -F _floeline floeline)sh",
    R"sh(#compdef floeline
_floeline() {
  local -a choices=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#choices )); then compadd -a choices; else _files; fi
}
if [[ $funcstack[1] == _floeline ]]; then _floeline "$@"; else compdef _floeline floeline; fi)sh",
    R"sh(function __floeline_choices
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null | string match -r '.+'
end
complete -c floeline -n '__floeline_choices >/dev/null' -f -a '(__floeline_choices)')sh"};

/// The choices of a flag whose type is spelt `a|b`. Words with capitals are placeholders, and are left out.
std::vector<std::string> choices_of(const CLI::Option& option) {
  std::vector<std::string> choices = split(option.get_type_name(), '|');
  std::erase_if(choices, [](Text choice) { return choice != to_lower(choice); });
  return choices;
}

std::vector<std::string> candidates(const CLI::App& app, std::span<const char* const> before, std::string_view word) {
  const CLI::App* command = nullptr;
  std::vector<std::string> names;
  for (const CLI::App* next : app.get_subcommands([](const CLI::App*) { return true; })) {
    names.push_back(next->get_name());
    command = !before.empty() && next->get_name() == before.front() ? next : command;
  }
  if (command == nullptr) {
    return word.starts_with('-') ? std::vector<std::string>{"--help", "--version"} : names;
  }
  const CLI::Option* previous = *before.back() == '-' ? command->get_option_no_throw(before.back()) : nullptr;
  if (previous != nullptr && previous->get_expected_min() > 0) {
    return choices_of(*previous);
  }
  names.clear();
  for (const CLI::Option* option : command->get_options()) {
    if (word.starts_with('-') && !option->get_lnames().empty()) {
      names.push_back("--" + option->get_lnames().front());
    } else if (option->get_positional()) {
      names.append_range(choices_of(*option));
    }
  }
  return names;
}

}  // namespace

std::string completion_script(std::size_t shell) { return kScripts.at(shell); }

std::string complete(const CLI::App& app, std::span<const char* const> words) {
  const std::string_view word = words.empty() ? "" : words.back();
  std::vector<std::string> found = candidates(app, words.first(words.size() - (words.empty() ? 0 : 1)), word);
  std::erase_if(found, [&](Text candidate) { return candidate.empty() || !candidate.starts_with(word); });
  return join(found, "\n");
}

}  // namespace floeline::cli
