#include "pipeline/definition/inferred_sources.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "config/values.h"
#include "pipeline/definition/dependencies.h"
#include "sources/table/table_source.h"

namespace floeline::pipeline {
namespace {

class SourceFinder {
 public:
  SourceFinder(const config::Catalogs& catalogs, TableResolver& resolver, config::Pipeline& pipeline)
      : catalogs_(catalogs), resolver_(resolver), pipeline_(pipeline), declared_(pipeline.sources) {}

  void find_all() {
    for (config::Target& target : pipeline_.targets) {
      target_ = &target;
      place_ = target.place;
      if (target.is_copy() && view_behind(*declared_.front())) {
        target.sql = "SELECT * FROM " + sql::quote_identifier(declared_.front()->name);
      }
      is_in_audit_ = false;
      if (target.sql) {
        resolve(*target.sql, target.sql_place);
      }
      is_in_audit_ = true;
      for (config::Audit& audit : target.audits) {
        if (auto* rule = std::get_if<config::SqlAudit>(&audit.rule)) {
          resolve(rule->sql, audit.place);
        }
      }
    }
    std::erase_if(pipeline_.sources, [&](const sources::SourcePtr& source) { return views_.contains(source.get()); });
  }

 private:
  void resolve(std::string& text, const std::string& place) try {
    place_ = place;
    text = resolver_.resolve(text, place, spelling(), [this](const sql::RelationName& name) { return own(name); });
  } catch (const Error& error) {
    if (error.cause() != ErrorCause::QueryDoesNotParse) {
      throw;
    }
  }

  TableResolver::Spelling spelling() {
    return [this](const config::TableRef& table) { return sql::RelationName{.name = source_for(table)}; };
  }

  std::optional<std::string> view_behind(const sources::Source& source) {
    const bool is_declared = std::ranges::contains(declared_, &source, &sources::SourcePtr::get);
    std::optional<std::string> view =
        is_declared && source.table() != nullptr && resolver_.is_known_view(*source.table())
            ? resolver_.view_as_subquery(*source.table(), spelling())
            : std::nullopt;
    if (view) {
      views_.insert(&source);
    }
    return view;
  }

  /// For the names that a pipeline gives a meaning of its own.
  std::optional<std::string> own(const sql::RelationName& name) {
    const std::string qualifier = to_lower(name.qualifier);
    const sources::Source* source = find_source(pipeline_, name.name);
    if (qualifier.empty()) {
      const bool is_of_audits =
          is_in_audit_ && (name.matches({.name = "target"}) || name.matches({.name = "previous"}));
      if (source == nullptr && !is_of_audits) {
        return std::nullopt;
      }
      return source == nullptr ? "" : view_behind(*source).value_or("");
    }
    if (qualifier == "changes") {
      return "";
    }
    if (!qualifier.starts_with("changes.")) {
      return std::nullopt;
    }
    const std::string table = name.to_string().substr(qualifier.find('.') + 1);
    return sql::RelationName{"changes", source_for(resolver_.find(config::TableRef::parse(table)))}.to_sql();
  }

  /// The name of the source that reads the table, which is added if there is none.
  std::string source_for(const config::TableRef& table) {
    const std::string key = catalogs_.key_of(table);
    if (is_in_audit_ && key == catalogs_.key_of(target_->table)) {
      return "target";
    }
    for (const config::Target& target : pipeline_.targets) {
      if (key == catalogs_.key_of(target.table)) {
        throw Error(ErrorKind::Config, "{} is a target of this pipeline, which cannot read what it writes",
                    table.to_string())
            .with_hint("Give the query that reads it a pipeline of its own.");
      }
    }
    for (const sources::SourcePtr& source : pipeline_.sources) {
      if (source->table() != nullptr && catalogs_.key_of(*source->table()) == key) {
        return source->name;
      }
    }
    if (find_source(pipeline_, table.to_string()) != nullptr) {
      throw Error(ErrorKind::Config, "SQL cannot tell the table {} from the source of that name", table.to_string())
          .with_hint("Read it as a source under another name.");
    }
    pipeline_.sources.push_back(std::make_shared<sources::TableSource>(
        table.to_string(), sources::TableSettings{.table = table}, config::lines_below(place_, resolver_.line())));
    return table.to_string();
  }

  const config::Catalogs& catalogs_;
  TableResolver& resolver_;
  config::Pipeline& pipeline_;
  const std::vector<sources::SourcePtr> declared_;
  /// Those of the declared sources that are views.
  std::set<const sources::Source*> views_;
  const config::Target* target_ = nullptr;
  bool is_in_audit_ = false;
  std::string place_;
};

}  // namespace

void infer_sources(const config::Catalogs& catalogs, TableResolver& resolver, config::Pipeline& pipeline) {
  SourceFinder(catalogs, resolver, pipeline).find_all();
}

}  // namespace floeline::pipeline
