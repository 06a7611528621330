#pragma once

#include <map>
#include <set>

#include "sql/duckdb/database.h"

namespace floeline::sql {

/// Gives SELECTs the names by which queries read them.
///
/// A qualifier becomes an attached database, never a schema of the default one: DuckDB finds `a.t` ambiguous when `a`
/// is both, and `a.b.t` needs it to be a database.
class Views {
 public:
  explicit Views(Database& database) : database_(database) {}

  /// Throws Config if DuckDB cannot tell the name from another one.
  void create(const RelationName& name, const std::string& select);

 private:
  void create_in(const std::string& database, const std::string& schema, const RelationName& name,
                 const std::string& select);
  void claim(const std::string& place, const RelationName& name);

  Database& database_;
  std::set<std::string> attached_;
  /// The name that each view stands for.
  std::map<std::string, RelationName> owners_;
};

}  // namespace floeline::sql
