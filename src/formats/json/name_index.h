#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "iceberg/types/schema.h"

namespace floeline::formats {

/// The positions of names, found as SQL finds them: exactly, or else ignoring case.
class NameIndex {
 public:
  void add(std::string_view name) {
    exact_.emplace(name, names_.size());
    folded_.emplace(to_lower(name), names_.size());
    names_.emplace_back(name);
  }

  /// Records mostly repeat one order of names, so `guess` is tried first.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name, std::size_t guess = 0) const {
    const std::size_t position = guess < names_.size() && names_[guess] == name ? guess : look_up(name);
    return position < names_.size() ? std::optional(position) : std::nullopt;
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  /// Apart, so that a right guess costs no call.
  [[nodiscard, gnu::noinline]] std::size_t look_up(std::string_view name) const {
    if (const auto found = exact_.find(name); found != exact_.end()) {
      return found->second;
    }
    const auto found = folded_.find(to_lower(name));
    return found != folded_.end() ? found->second : names_.size();
  }

  std::vector<std::string> names_;
  std::map<std::string, std::size_t, std::less<>> exact_;
  std::map<std::string, std::size_t> folded_;
};

/// The first with that name in any case, or null.
inline const iceberg::Field* find_field(std::span<const iceberg::Field> fields, std::string_view name) {
  const auto found =
      std::ranges::find_if(fields, [&](const iceberg::Field& field) { return equals_ignoring_case(field.name, name); });
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace floeline::formats
