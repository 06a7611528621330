#pragma once

// Helpers with which the commands declare their flags.

#include <CLI/CLI.hpp>

#include "app/options.h"
#include "base/error.h"
#include "base/text.h"
#include "io/mapped_storage.h"

namespace floeline::cli {

using Text = const std::string&;

/// A subcommand's flags. Each passes its text to a callback, which avoids CLI11's slow-to-compile conversions.
class Flags {
 public:
  using Setter = std::function<void(Text)>;

  explicit Flags(CLI::App& app) : app_(app) {}

  CLI::Option* value(Text name, Text type, Text help, const Setter& set) {
    const auto callback = [set](const CLI::results_t& texts) {
      std::ranges::for_each(texts, set);
      return true;
    };
    return app_.add_option(name, callback, help)->type_name(type);
  }

  template <typename Target>
  CLI::Option* text(Text name, Text type, Text help, Target& target) {
    return value(name, type, help, [&target](Text text) { target = text; });
  }

  CLI::Option* repeated(Text name, Text type, Text help, const Setter& add) {
    return value(name, type, help, add)->take_all();
  }

  CLI::Option* repeated(Text name, Text type, Text help, std::vector<std::string>& list) {
    return repeated(name, type, help, [&list](Text text) { list.push_back(text); });
  }

  void columns(Text name, Text help, std::vector<std::string>& list) {
    repeated(name, "A,B", help, [&list](Text text) {
      std::ranges::for_each(split(text, ','), [&](Text column) { list.emplace_back(trim(column)); });
    });
  }

  /// A flag that takes one of `words`. `set` is called with the index of the chosen word.
  CLI::Option* choice(Text name, const std::vector<std::string>& words, Text help,
                      const std::function<void(std::size_t)>& set) {
    return value(name, join(words, "|"), help,
                 [name, words, set](Text text) { set(app::choice_of(name, text, words)); });
  }

  CLI::Option* flag(Text name, Text help, const std::function<void()>& set) {
    return app_.add_flag_callback(name, set, help);
  }

  CLI::Option* flag(Text name, Text help, bool& target) {
    return flag(name, help, [&target] { target = true; });
  }

 private:
  CLI::App& app_;
};

using app::within;

/// Splits the text at the index `separator`. Throws Usage, showing `form`, if that is npos or 0.
inline std::pair<std::string, std::string> pair_of(Text text, std::size_t separator, std::string_view flag,
                                                   std::string_view form) {
  if (separator == std::string::npos || separator == 0) {
    throw Error(ErrorKind::Usage, "{} cannot be '{}'", flag, printable(text)).with_hint("Give {}.", form);
  }
  return {text.substr(0, separator), text.substr(separator + 1)};
}

/// Adds --follow and --interval, and returns the --follow option.
inline CLI::Option* add_follow(Flags& flags, bool& follows, std::int64_t& interval_ms, Text usual_interval) {
  CLI::Option* follow = flags.flag("--follow", "Keep going until stopped", follows);
  const auto set_interval = [&interval_ms](Text text) {
    interval_ms = within(parse_duration_ms(text), 1, INT64_MAX, "--interval", text, "a duration such as 30s or 5m");
  };
  flags
      .value("--interval", "DURATION", "With --follow, the wait between rounds. By default, " + usual_interval,
             set_interval)
      ->needs(follow);
  return follow;
}

inline void add_path_mapping(Flags& flags, std::vector<io::PathMapping>& mappings) {
  flags.repeated("--map-path", "OLD=NEW", "Read files recorded under OLD from NEW", [&mappings](Text text) {
    auto [recorded, actual] = pair_of(text, text.find('='), "--map-path", "OLD=NEW");
    mappings.push_back({.recorded_prefix = std::move(recorded), .actual_prefix = std::move(actual)});
  });
}

}  // namespace floeline::cli
