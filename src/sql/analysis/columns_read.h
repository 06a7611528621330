#pragma once

#include <set>

#include "sql/query.h"

namespace floeline::sql {

/// The columns of its sources that a query may read. That is all of them unless it names each one that it reads: a
/// star, a whole row, a natural join or a column known by its position could be any.
class ColumnsRead {
 public:
  explicit ColumnsRead(const Query& query);

  [[nodiscard]] bool includes(std::string_view column) const;

 private:
  /// In lower case.
  std::set<std::string> named_;
  /// Nothing if it reads only those. Otherwise it reads all but these, which every star excludes.
  std::optional<std::set<std::string>> all_but_;
};

/// The places in `schema` of those columns.
std::vector<int> columns_read(const Query& query, const iceberg::Schema& schema);

}  // namespace floeline::sql
