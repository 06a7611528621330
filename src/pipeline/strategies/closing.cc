#include "pipeline/strategies/closing.h"

#include "base/text.h"
#include "data/changes/row_diff.h"
#include "data/columns/conformed_rows.h"

namespace floeline::pipeline {

void close_versions(Transformer& transformer, engine::Changes& changes, const std::string& join_clause,
                    const iceberg::Expression& filter, const std::optional<engine::KeyMatch>& match) {
  const TargetTable& target = transformer.plan().target;
  transformer.mark_inserts();
  if (!target.holds_rows()) {
    return;
  }
  const iceberg::Schema schema = iceberg::with_earlier_types(target.schema(), target.table().metadata->schema());
  const iceberg::Expression is_current{.op = iceberg::Expression::Op::IsNull,
                                       .field_id = schema.fields[changes.rules().history.value().valid_to].id};
  const sql::RelationName stored{.qualifier = "floeline", .name = "versions"};
  transformer.session().bind(stored,
                             transformer.engine().scan(target.table(), target.head(), schema,
                                                       iceberg::Expression::all_of({filter, is_current}), match));
  std::vector<std::string> key;
  for (const int column : target.identifier()) {
    key.push_back("result." + sql::quote_identifier(schema.fields[column].name));
  }
  const exec::RowSourcePtr keys =
      transformer.keep(fmt::format("SELECT {} FROM {} AS result{} WHERE result.{} IS NULL", join(key), stored.to_sql(),
                                   join_clause, sources::kValidToColumn));
  std::vector<iceberg::Field> fields = target.fields_of_part(0);
  for (iceberg::Field& field : fields) {
    field.required = false;
  }
  changes.add(data::all_as(data::ChangeType::Delete, data::conformed_rows(keys, fields, "The versions to close")));
}

}  // namespace floeline::pipeline
