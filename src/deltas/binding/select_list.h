#pragma once

#include "deltas/binding/resolver.h"

namespace floeline::deltas {

/// A select list with its stars expanded. An item is resolved when it is first needed, since other clauses may use it
/// by its alias.
class SelectList {
 public:
  /// All three must outlive this.
  SelectList(const Json& select, const Names& names, Resolver& resolver);

  [[nodiscard]] std::size_t size() const { return items_.size(); }
  [[nodiscard]] std::vector<std::string> names() const;
  const Json& at(std::size_t place);

  [[nodiscard]] Aliases aliases() { return aliases_before(items_.size()); }
  /// What an entry of ORDER BY or DISTINCT ON stands for. ALL stands for several.
  std::vector<Json> resolve_order(const Json& expression);
  Json resolve_group(const Json& expression);

 private:
  struct Item {
    std::string name;
    bool has_alias = false;
    Json expression;
    bool is_resolved = false;
  };

  void expand(const Json& star);
  Aliases aliases_before(std::size_t end);

  const Names& names_;
  Resolver& resolver_;
  std::vector<Item> items_;
};

/// The places of the result columns that an entry of ORDER BY names: by position, by name, or as ALL.
std::vector<std::size_t> places_ordered_by(const Json& expression, const std::vector<std::string>& names);

}  // namespace floeline::deltas
