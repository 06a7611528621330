#include "pipeline/definition/table_resolver.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "config/values.h"
#include "pipeline/definition/column_types.h"
#include "sql/syntax/query_text.h"
#include "sql/syntax/table_references.h"

namespace floeline::pipeline {
namespace {

constexpr std::size_t kMostNestedViews = 64;
/// A few views that each read the one before twice describe a query of any size.
constexpr std::size_t kLongestViewBytes = std::size_t{4} << 20;

/// DuckDB reads a file where a query has its path for a table. The call makes that plain to those who read the tree.
std::optional<std::string> call_to_read(const sql::RelationName& name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kReaders = {{{".csv", "csv"},
                                                                                      {".tsv", "csv"},
                                                                                      {".parquet", "parquet"},
                                                                                      {".json", "json"},
                                                                                      {".jsonl", "json"},
                                                                                      {".ndjson", "json"}}};
  const std::string path = to_lower(name.name);
  for (const auto& [ending, format] : kReaders) {
    if (name.qualifier.empty() && (path.ends_with(ending) || path.ends_with(fmt::format("{}.gz", ending)))) {
      return fmt::format("read_{}({})", format, sql::quote_literal(name.name));
    }
  }
  return std::nullopt;
}

}  // namespace

TableResolver::TableResolver(config::Catalogs& catalogs, sql::Session& session, Options options)
    : catalogs_(catalogs), session_(session), options_(std::move(options)) {
  for (const config::TableRef& table : options_.published) {
    published_.emplace(to_lower(catalogs.key_of(table)), table);
  }
}

const config::TableRef* TableResolver::find_published(const config::TableRef& name) const {
  const auto [first, end] = published_.equal_range(to_lower(catalogs_.key_of(name)));
  const auto exact = std::find_if(first, end, [&](const auto& entry) { return entry.second.name == name.name; });
  return first == end ? nullptr : &(exact == end ? first : exact)->second;
}

const std::optional<iceberg::View>& TableResolver::view_named(const config::TableRef& name) {
  const std::string key = catalogs_.key_of(name);
  if (!views_.contains(key)) {
    catalog::ViewCatalog* views = options_.looks_up && find_published(name) == nullptr && !loaded_.contains(key)
                                      ? catalogs_.of(name).views()
                                      : nullptr;
    views_.emplace(key, views == nullptr ? std::nullopt : views->find(name.name));
  }
  return views_.at(key);
}

config::TableRef TableResolver::find(const config::TableRef& name) {
  if (const config::TableRef* published = find_published(name)) {
    return *published;
  }
  const std::string key = catalogs_.key_of(name);
  if (!found_.contains(key)) {
    found_.emplace(key, options_.looks_up ? look_up(name) : name);
  }
  return found_.at(key);
}

const iceberg::Table* TableResolver::loaded(const config::TableRef& name) const {
  const auto found = loaded_.find(catalogs_.key_of(name));
  return found == loaded_.end() ? nullptr : &found->second;
}

bool TableResolver::is_known_view(const config::TableRef& name) try {
  return !has_failed_to_look_ && view_named(name).has_value();
} catch (const Error&) {
  has_failed_to_look_ = true;
  return false;
}

config::TableRef TableResolver::look_up(const config::TableRef& name) {
  catalog::Catalog& catalog = catalogs_.of(name);
  if (std::optional<iceberg::Table> table = catalog.find(name.name)) {
    loaded_.emplace(catalogs_.key_of(name), std::move(*table));
    return name;
  }
  if (view_named(name)) {
    return name;
  }
  const std::string& levels = name.name.name_space;
  if (const std::size_t dot = levels.find('.');
      name.catalog.empty() && dot != std::string::npos && catalogs_.is_configured(levels.substr(0, dot))) {
    return find({.catalog = levels.substr(0, dot), .name = {levels.substr(dot + 1), name.name.table}});
  }
  // SQL ignores the case of names, and catalogs do not.
  std::vector<catalog::TableName> known = catalog.list_near(name.name);
  if (catalog::ViewCatalog* views = catalog.views()) {
    for (const std::string& name_space : std::set{levels, to_lower(levels)}) {
      known.append_range(views->list_in(name_space));
    }
  }
  const auto alike = std::ranges::find_if(known, [&](const catalog::TableName& other) {
    return equals_ignoring_case(other.to_string(), name.name.to_string());
  });
  return alike == known.end() ? name : config::TableRef{.catalog = name.catalog, .name = *alike};
}

std::optional<std::string> TableResolver::view_as_subquery(const config::TableRef& name, const Spelling& spell) {
  const std::optional<iceberg::View>& view = view_named(name);
  if (!view) {
    return std::nullopt;
  }
  if (!view->sql) {
    throw Error(ErrorKind::Unsupported, "The view {} is in the dialect of {}, whose SQL may mean something else here",
                name.to_string(), printable(join(view->other_dialects, " and ")))
        .with_hint("Read its tables instead, or give it a representation in the dialect {}.", iceberg::kViewDialect);
  }
  if (std::ranges::contains(open_views_, name.to_string()) || open_views_.size() == kMostNestedViews) {
    throw Error(ErrorKind::Config, "The view {} reads itself, or lies under more than {} others", name.to_string(),
                kMostNestedViews);
  }
  open_views_.push_back(name.to_string());
  const config::TableRef within{.catalog = name.catalog, .name = {.name_space = view->default_namespace}};
  std::string text;
  try {
    text = sql::replace_tables(session_, *view->sql, [&](const sql::RelationName& inner, int /*line*/) {
      return replacement_for(inner, within, spell);
    });
  } catch (const Error& error) {
    open_views_.pop_back();
    throw error.naming(name.to_string(), "In the view " + name.to_string()).with_cause(ErrorCause::Other);
  }
  open_views_.pop_back();
  if (text.size() > kLongestViewBytes) {
    throw Error(ErrorKind::Config, "With the views that it reads, {} is over {} of SQL", name.to_string(),
                format_bytes(kLongestViewBytes))
        .with_hint("Make a table of one of them.");
  }
  return fmt::format("({})", sql::on_one_line(text));
}

std::optional<std::string> TableResolver::replacement_for(const sql::RelationName& name, const config::TableRef& within,
                                                          const Spelling& spell) {
  if (std::optional<std::string> call = call_to_read(name)) {
    return call;
  }
  const bool is_bare = !name.to_string().contains('.');
  if (is_bare && within.name.name_space.empty()) {
    return std::nullopt;
  }
  config::TableRef named =
      config::TableRef::parse(is_bare ? within.name.name_space + "." + name.name : name.to_string());
  named.catalog = named.catalog.empty() ? within.catalog : named.catalog;
  const config::TableRef table = find(named);
  return view_as_subquery(table, spell).or_else([&] {
    const sql::RelationName spelt = spell(table);
    // An audit's target has yet to be published, with whatever columns it will have.
    const iceberg::Table* stored = spelt.matches({.name = "target"}) ? nullptr : loaded(find(table));
    const auto typed = stored == nullptr ? std::nullopt : with_declared_types(*stored->metadata, spelt.to_sql());
    return typed || spelt.matches(name) ? typed : std::optional(spelt.to_sql());
  });
}

std::string TableResolver::resolve(const std::string& text, const std::string& place, const Spelling& spell,
                                   const std::function<std::optional<std::string>(const sql::RelationName&)>& own) {
  const config::TableRef within{.name = {.name_space = options_.default_namespace}};
  return sql::replace_tables(session_, text, [&](const sql::RelationName& name, int line) {
    line_ = line;
    try {
      const std::optional<std::string> known = own(name);
      return !known ? replacement_for(name, within, spell) : known->empty() ? std::nullopt : known;
    } catch (const Error& error) {
      throw place.empty() ? error : error.at(config::lines_below(place, line));
    }
  });
}

}  // namespace floeline::pipeline
