#pragma once

#include "iceberg/planning/expression.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {

/// See Query::filter_on().
iceberg::Expression pushed_filter(const Json& statement, const Uses& uses, const iceberg::Schema& schema);

/// The same for one condition on a table's rows, whose column names have no qualifier.
iceberg::Expression filter_of(const Json& condition, const iceberg::Schema& schema);

}  // namespace floeline::sql
