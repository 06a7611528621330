#pragma once

#include <set>

#include "sql/query.h"

namespace floeline::sql {

/// The column names that a query spells out, at any depth. They match ignoring case.
class OutputNames {
 public:
  explicit OutputNames(const Query& query);

  /// It refers to a column of that name anywhere.
  [[nodiscard]] bool mentions(std::string_view name) const;
  /// A select list has an entry of that name; a star does not count.
  [[nodiscard]] bool selects(std::string_view name) const;
  /// It gives that name to something other than the column of that name.
  [[nodiscard]] bool computes(std::string_view name) const;

  /// Throws Config if it names a column that SQL would take for an earlier one, whose name differs only in case.
  void refuse_case_clashes(const iceberg::Schema& schema) const;

 private:
  void visit(const Json& node);

  std::set<std::string> spellings_;
  std::set<std::string> mentioned_;
  std::set<std::string> selected_;
  std::set<std::string> computed_;
};

}  // namespace floeline::sql
