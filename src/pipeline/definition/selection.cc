#include "pipeline/definition/selection.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include <fnmatch.h>

#include "base/text.h"
#include "pipeline/definition/dependencies.h"
#include "sources/source.h"

namespace floeline::pipeline {
namespace {

using Places = std::set<std::size_t>;

class Chooser {
 public:
  Chooser(const config::Catalogs& catalogs, std::span<const config::Pipeline> pipelines)
      : pipelines_(pipelines), parents_(Dependencies(catalogs, pipelines).sources), children_(pipelines.size()) {
    for (std::size_t child = 0; child < pipelines.size(); ++child) {
      std::ranges::for_each(parents_[child], [&](std::size_t parent) { children_[parent].insert(child); });
    }
  }

  /// Spaces join selectors, and commas narrow them.
  [[nodiscard]] Places union_of(std::string_view flag, std::span<const std::string> arguments) const {
    Places all;
    for (const std::string& argument : arguments) {
      if (trim(argument).empty()) {
        throw Error(ErrorKind::Usage, "{} is empty", flag).with_hint("Name a pipeline, or leave it out.");
      }
      for (const std::string& word : split(argument, ' ')) {
        all.merge(word.empty() ? Places() : intersection_of(flag, split(word, ',')));
      }
    }
    return all;
  }

 private:
  [[nodiscard]] Places intersection_of(std::string_view flag, std::span<const std::string> selectors) const {
    Places common = with_relatives(flag, selectors.front());
    for (const std::string& selector : selectors.subspan(1)) {
      const Places other = with_relatives(flag, selector);
      std::erase_if(common, [&](std::size_t place) { return !other.contains(place); });
    }
    return common;
  }

  /// Takes `2+` from the start of the selector, or `+2` from its end, and gives how many steps that allows.
  static std::size_t take_steps(std::string_view& selector, bool at_start) {
    constexpr std::string_view kDigits = "0123456789";
    const std::size_t plus = at_start ? selector.find_first_not_of(kDigits) : selector.find_last_not_of(kDigits);
    if (plus == std::string_view::npos || selector[plus] != '+') {
      return 0;
    }
    const std::string_view before = selector.substr(0, plus);
    const std::string_view after = selector.substr(plus + 1);
    selector = at_start ? after : before;
    return parse_integer(at_start ? before : after).value_or(INT64_MAX);
  }

  [[nodiscard]] Places with_relatives(std::string_view flag, std::string_view selector) const {
    if (selector.starts_with('@')) {
      return reached_from(reached_from(matching(flag, selector.substr(1)), children_), parents_);
    }
    const std::size_t steps_up = take_steps(selector, /*at_start=*/true);
    const std::size_t steps_down = take_steps(selector, /*at_start=*/false);
    const Places named = matching(flag, selector);
    Places places = reached_from(named, parents_, steps_up);
    places.merge(reached_from(named, children_, steps_down));
    return places;
  }

  /// What a selector with that method may call the pipeline.
  static std::vector<std::string> names_under(std::string_view method, const config::Pipeline& pipeline) {
    std::vector<std::string> names;
    if (method == "tag") {
      names = pipeline.tags;
    } else if (method == "source") {
      for (const sources::SourcePtr& source : pipeline.sources) {
        names.push_back(source->address());
        if (source->table() != nullptr) {
          names.push_back(source->table()->name.name_space);
        }
      }
    } else if (method == "path") {
      for (auto path = std::filesystem::absolute(pipeline.file).lexically_normal(); path.has_relative_path();
           path = path.parent_path()) {
        names.push_back(path);
      }
    } else {
      names.push_back(pipeline.name);
      for (const config::Target& target : pipeline.targets) {
        names.push_back(target.table.to_string());
      }
    }
    return names;
  }

  [[nodiscard]] Places matching(std::string_view flag, std::string_view selector) const {
    std::string_view method = selector.substr(0, selector.contains(':') ? selector.find(':') : 0);
    method = method == "tag" || method == "source" || method == "path" ? method : "";
    std::string pattern(selector.substr(method.empty() ? 0 : method.size() + 1));
    if (method == "path" || (method.empty() && (pattern.contains('/') || pattern.ends_with(".sql") ||
                                                pattern.ends_with(".yaml") || pattern.ends_with(".yml")))) {
      method = "path";
      pattern = (std::filesystem::current_path() / pattern / "").lexically_normal().parent_path();
    }
    Places places;
    std::set<std::string> known;
    for (std::size_t place = 0; place < pipelines_.size(); ++place) {
      for (const std::string& name : names_under(method, pipelines_[place])) {
        if (name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0) {
          places.insert(place);
        }
        known.insert(name);
      }
    }
    if (places.empty()) {
      throw Error(ErrorKind::Usage, "{} {} matches no pipeline", flag, printable(selector))
          .with_hint("{}", method == "path" ? "A path starts at the working folder."
                           : known.empty()  ? fmt::format("No pipeline has a {}.", method)
                                            : suggest(pattern, std::vector(std::from_range, known)));
    }
    return places;
  }

  std::span<const config::Pipeline> pipelines_;
  Edges parents_;
  Edges children_;
};

}  // namespace

std::set<std::size_t> choose(const config::Catalogs& catalogs, std::span<const config::Pipeline> pipelines,
                             const Selection& selection) {
  const Chooser chooser(catalogs, pipelines);
  Places chosen = selection.select.empty() ? Places(std::from_range, std::views::iota(0UZ, pipelines.size()))
                                           : chooser.union_of("--select", selection.select);
  for (const std::size_t place : chooser.union_of("--exclude", selection.exclude)) {
    chosen.erase(place);
  }
  if (chosen.empty()) {
    throw Error(ErrorKind::Usage, "The selection leaves no pipeline").with_hint("Check --select and --exclude.");
  }
  return chosen;
}

}  // namespace floeline::pipeline
