#pragma once

#include "deltas/binding/resolver.h"

namespace floeline::deltas {

/// A FROM clause, as items that are to be joined by conditions. An outer join is one item.
struct From {
  std::vector<OperatorPtr> items;
  std::vector<Json> conditions;
  Names names;
  bool is_ordered = false;

  [[nodiscard]] Columns columns() const { return columns_side_by_side(items); }
  OperatorPtr join(Builder& builder, Resolver& resolver) &&;
};

/// `outer` may be null.
From bind_from(Binder& binder, Resolver& resolver, const Json& table, const Names* outer);

}  // namespace floeline::deltas
