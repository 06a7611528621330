#include "engine/keyed_scan.h"

#include <arrow/type.h>

#include "data/columns/conformed_rows.h"

namespace floeline::engine {

ScanTerms terms_for_keys(Engine& engine, const exec::RowSourcePtr& keys, const iceberg::Schema& schema,
                         std::vector<int> places, bool nulls_match) {
  std::vector<iceberg::Field> fields;
  std::vector<iceberg::TypeId> types;
  for (int i = 0; i < std::ssize(places); ++i) {
    const iceberg::Field& stored = schema.fields[places[i]];
    fields.push_back(
        {.id = stored.id, .name = keys->schema()->field(i)->name(), .type = stored.type, .required = !nulls_match});
    types.push_back(stored.type.id);
  }
  // A value that the column cannot hold is in none of its rows.
  const exec::RowSourcePtr values = data::conformed_rows(keys, fields, "The keys", data::Misfits::AreLeftOut);
  std::vector<iceberg::Expression> terms;
  for (std::size_t i = 0; const data::ValueRanges& ranges : engine.ranges(values, types)) {
    terms.push_back(ranges.covering(fields[i++].id));
  }
  return {.filter = iceberg::Expression::all_of(std::move(terms)),
          .match = KeyMatch{.keys = values, .columns = std::move(places)}};
}

}  // namespace floeline::engine
