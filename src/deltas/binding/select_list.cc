#include "deltas/binding/select_list.h"

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::class_of;
using sql::has;
using sql::member;
using sql::text_of;

/// From 0, if the expression is a whole number.
std::optional<std::size_t> position_in(const Json& expression, std::size_t count) {
  const Json& value = member(expression, "value");
  if (class_of(expression) != "CONSTANT") {
    return std::nullopt;
  }
  if (text_of(member(value, "type"), "id") != "INTEGER" || value["value"] < 1 || value["value"] > count) {
    refuse("it groups or orders by a constant");
  }
  return value["value"].get<std::size_t>() - 1;
}

}  // namespace

std::vector<std::size_t> places_ordered_by(const Json& expression, const std::vector<std::string>& names) {
  if (const std::optional<std::size_t> position = position_in(expression, names.size())) {
    return {*position};
  }
  const bool is_all = class_of(expression) == "STAR" && has(expression, "columns") && !has(expression, "expr") &&
                      !has(expression, "exclude_list") && !has(expression, "relation_name");
  const std::vector<std::string> path = sql::column_path(expression);
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (is_all || (path.size() == 1 && equals_ignoring_case(names[i], path[0]))) {
      places.push_back(i);
    }
  }
  if (!is_all && places.size() > 1) {
    refuse(fmt::format("two columns are named {}", printable(path[0])));
  }
  return places;
}

SelectList::SelectList(const Json& select, const Names& names, Resolver& resolver)
    : names_(names), resolver_(resolver) {
  for (const Json& item : select["select_list"]) {
    if (class_of(item) == "STAR") {
      expand(item);
    } else if (has(item, "alias")) {
      items_.push_back({.name = item["alias"], .has_alias = true, .expression = item});
    } else {
      items_.push_back(
          {.name = class_of(item) == "COLUMN_REF" ? item["column_names"].back() : Json(""), .expression = item});
    }
  }
}

void SelectList::expand(const Json& star) {
  const std::string table = to_lower(text_of(star, "relation_name"));
  if (has(star, "columns") || has(star, "qualified_exclude_list") || has(star, "rename_list") ||
      (!table.empty() && !std::ranges::contains(names_.entries, table, &Names::Entry::table))) {
    refuse("it has a * of an unusual kind");
  }
  for (const Names::Entry& entry : names_.entries) {
    const auto is_named = [&](std::string_view name) { return equals_ignoring_case(name, entry.name); };
    const auto is_excluded = [&](const Json& name) { return is_named(name.get<std::string>()); };
    if ((table.empty() ? entry.needs_table : entry.table != table) ||
        std::ranges::any_of(member(star, "exclude_list"), is_excluded)) {
      continue;
    }
    Item& item = items_.emplace_back(entry.name, false, Builder::reference_to(entry.column), true);
    for (const Json& replacement : member(star, "replace_list")) {
      if (is_named(text_of(replacement, "key"))) {
        item = {.name = entry.name, .has_alias = true, .expression = replacement["value"]};
      }
    }
  }
}

std::vector<std::string> SelectList::names() const {
  std::vector<std::string> names;
  std::ranges::transform(items_, std::back_inserter(names), &Item::name);
  return names;
}

const Json& SelectList::at(std::size_t place) {
  if (Item& item = items_[place]; !item.is_resolved) {
    item.expression = resolver_.resolve(item.expression, names_, aliases_before(place));
    item.is_resolved = true;
  }
  return items_[place].expression;
}

Aliases SelectList::aliases_before(std::size_t end) {
  return {.find = [this, end](const std::string& name) {
    std::optional<Json> found;
    for (std::size_t i = 0; i < end; ++i) {
      if (items_[i].has_alias && equals_ignoring_case(items_[i].name, name) && std::exchange(found, at(i))) {
        refuse(fmt::format("two columns are named {}", printable(name)));
      }
    }
    return found;
  }};
}

std::vector<Json> SelectList::resolve_order(const Json& expression) {
  std::vector<Json> resolved;
  for (const std::size_t place : places_ordered_by(expression, names())) {
    resolved.push_back(at(place));
  }
  if (resolved.empty()) {
    resolved.push_back(resolver_.resolve(expression, names_, aliases()));
  }
  return resolved;
}

Json SelectList::resolve_group(const Json& expression) {
  const std::optional<std::size_t> position = position_in(expression, size());
  return position ? at(*position) : resolver_.resolve(expression, names_, aliases());
}

}  // namespace floeline::deltas
