#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/catalogs/catalogs.h"
#include "config/pipeline.h"
#include "sql/session.h"

namespace floeline::pipeline {

/// Finds what the names in SQL stand for, and puts the queries of views in their place.
class TableResolver {
 public:
  /// What a query is to call a table of a catalog.
  using Spelling = std::function<sql::RelationName(const config::TableRef& table)>;

  struct Options {
    /// Tables that need no looking up, since they are there or soon will be.
    std::vector<config::TableRef> published;
    /// Without it, every name is taken for a table as it is spelt, and no catalog is opened.
    bool looks_up = true;
    /// Where a bare name is, if anywhere.
    std::string default_namespace;
  };

  /// The references must outlive it. It remembers what it has found.
  TableResolver(config::Catalogs& catalogs, sql::Session& session, Options options);

  /// `own` may say what stands for a name before any catalog is asked: other SQL, or "" to leave it. Errors name their
  /// line, counted from `place`, unless that is empty.
  std::string resolve(const std::string& text, const std::string& place, const Spelling& spell,
                      const std::function<std::optional<std::string>(const sql::RelationName&)>& own);

  /// While resolve() spells a table: the line of the text, from 0, that names it or a view over it.
  [[nodiscard]] int line() const { return line_; }

  /// The view's query, resolved and in brackets. Nothing if there is no view of that name.
  std::optional<std::string> view_as_subquery(const config::TableRef& name, const Spelling& spell);

  /// The table or view that SQL means by the name, whatever its case. If there is none, the name as it is.
  config::TableRef find(const config::TableRef& name);
  /// The table, if find() had to load it.
  [[nodiscard]] const iceberg::Table* loaded(const config::TableRef& name) const;

  /// For a name that is most likely a table's. If its catalog fails, that is left to whoever reads the table.
  bool is_known_view(const config::TableRef& name);

  /// Makes it an error for a query to reach that view.
  void refuse_to_read(const config::TableRef& view) { open_views_.push_back(view.to_string()); }

 private:
  /// `within` gives the catalog and the namespace of the names that leave them out.
  std::optional<std::string> replacement_for(const sql::RelationName& name, const config::TableRef& within,
                                             const Spelling& spell);
  [[nodiscard]] const config::TableRef* find_published(const config::TableRef& name) const;
  const std::optional<iceberg::View>& view_named(const config::TableRef& name);
  config::TableRef look_up(const config::TableRef& name);

  config::Catalogs& catalogs_;
  int line_ = 0;
  sql::Session& session_;
  Options options_;
  /// By Catalogs::key_of() in lower case.
  std::multimap<std::string, config::TableRef> published_;
  std::map<std::string, config::TableRef> found_;
  std::map<std::string, iceberg::Table> loaded_;
  bool has_failed_to_look_ = false;
  std::map<std::string, std::optional<iceberg::View>> views_;
  /// The views that are being put in place, the outermost first.
  std::vector<std::string> open_views_;
};

}  // namespace floeline::pipeline
