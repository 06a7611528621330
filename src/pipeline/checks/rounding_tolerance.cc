#include "pipeline/checks/rounding_tolerance.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/text.h"
#include "exec/reshape.h"

namespace floeline::pipeline {
namespace {

/// SQL that splits the columns c0, c1 and so on into what must be equal and the floating-point values within them.
struct Parts {
  std::vector<std::string> exact = {"true"};
  std::vector<std::string> floats;

  void add(const std::string& value, const arrow::DataType& type) {
    if (arrow::is_floating(type.id())) {
      floats.push_back(fmt::format("[{}]::DOUBLE[]", value));
    } else if (type.id() == arrow::Type::LIST && arrow::is_floating(type.field(0)->type()->id())) {
      exact.push_back(fmt::format("len({})", value));
      floats.push_back(fmt::format("coalesce({}::DOUBLE[], [])", value));
    } else if (type.id() == arrow::Type::STRUCT) {
      exact.push_back(fmt::format("{} IS NULL", value));
      for (const auto& field : type.fields()) {
        add(fmt::format("({}).{}", value, sql::quote_identifier(field->name())), *field->type());
      }
    } else {
      exact.push_back(value);
    }
  }

  /// For text or a decimal that was cast from a float.
  void add_as_number(const std::string& value) {
    exact.push_back(fmt::format("CASE WHEN TRY_CAST({0} AS DOUBLE) IS NULL THEN {0} END", value));
    floats.push_back(fmt::format("[TRY_CAST({} AS DOUBLE)]", value));
  }
};

/// Whether some variant has as many rows as are expected, and other values in the column.
bool is_moved(engine::Engine& engine, sql::Session& session, const std::string& sides, const std::string& column) {
  return engine
             .tally(
                 session,
                 fmt::format("SELECT 1 FROM (SELECT count(*) AS n, sum(hash({})) AS checksum FROM ({}) WHERE side > 0 "
                             "GROUP BY side) GROUP BY n HAVING count(DISTINCT checksum) > 1",
                             column, sides))
             .rows > 0;
}

}  // namespace

UnexplainedRows beyond_rounding(engine::Engine& engine, sql::Session& session, const UnexplainedRows& rows,
                                std::span<const exec::RowSourcePtr> variants) {
  const exec::SchemaPtr schema = rows.stored->schema();
  std::vector<std::string> columns;
  for (int i = 0; i < schema->num_fields(); ++i) {
    columns.push_back(fmt::format("c{}", i));
  }
  // Side 0 is the stored rows, 1 the expected ones, and the variants follow.
  std::vector<exec::RowSourcePtr> sides = {rows.stored, rows.expected};
  sides.append_range(variants);
  std::vector<std::string> selects;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    const sql::RelationName name{.qualifier = "floeline", .name = fmt::format("side_{}", side)};
    session.bind(name, sides[side]);
    selects.push_back(fmt::format("SELECT {} AS side, * FROM {} AS t({})", side, name.to_sql(), join(columns)));
  }
  const std::string all = join(selects, " UNION ALL ");
  Parts parts;
  for (int i = 0; i < schema->num_fields(); ++i) {
    const arrow::DataType& type = *schema->field(i)->type();
    const bool may_be_cast = type.id() == arrow::Type::STRING || arrow::is_decimal(type.id());
    if (may_be_cast && is_moved(engine, session, all, columns[i])) {
      parts.add_as_number(columns[i]);
    } else {
      parts.add(columns[i], type);
    }
  }
  // Rows that are equal but for their floats pair up in the order of those.
  const std::string judged = fmt::format(
      R"(WITH split AS (SELECT *, row({0}) AS exact, flatten([{1}]::DOUBLE[][]) AS floats FROM ({2})),
              ranked AS (SELECT *, row_number() OVER (PARTITION BY side, exact ORDER BY floats) AS copy FROM split),
              paired AS (SELECT *, any_value(floats) FILTER (side = 0) OVER same AS stored,
                                coalesce(list(floats) FILTER (side > 0) OVER same, []) AS computed
                         FROM ranked
                         WINDOW same AS (PARTITION BY exact, copy ORDER BY side
                                         ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
         SELECT {3} FROM paired WHERE CASE
           WHEN stored IS NULL THEN len(computed) = {4}
           WHEN len(computed) = 0 THEN true
           ELSE list_contains(list_transform(stored, lambda value, i:
             value IS NOT DISTINCT FROM computed[1][i] OR coalesce(isfinite(value - computed[1][i]) AND
               abs(value - computed[1][i]) <= list_sum([abs(other[i] - computed[1][i]) FOR other IN computed]), false)),
             false) END)",
      join(parts.exact), join(parts.floats), all, join(columns), sides.size() - 1);
  const auto of_side = [&](int side) {
    const exec::RowSourcePtr found = engine.query(session, fmt::format("{} AND side = {}", judged, side), std::nullopt);
    arrow::FieldVector named;
    for (int i = 0; i < schema->num_fields(); ++i) {
      named.push_back(found->schema()->field(i)->WithName(schema->field(i)->name()));
    }
    return engine.keep("Comparing rows",
                       exec::rearrange(found, arrow::schema(named), exec::leading_columns(named.size())));
  };
  return {.stored = of_side(0), .expected = of_side(1)};
}

}  // namespace floeline::pipeline
