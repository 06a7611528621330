#include "deltas/tree/keys.h"

#include <algorithm>

#include <arrow/type.h>

#include "data/columns/conformed_rows.h"
#include "exec/reshape.h"

namespace floeline::deltas {

Keys Keys::for_columns(const std::function<std::optional<Column>(const Column&)>& counterpart) const {
  Keys keys{.nulls_match = nulls_match};
  std::vector<int> places;
  for (int place = 0; place < std::ssize(columns); ++place) {
    if (const auto found = counterpart(columns[place]); found && !std::ranges::contains(keys.columns, *found)) {
      keys.columns.push_back(*found);
      places.push_back(place);
    }
  }
  keys.values = keys.empty() ? nullptr : exec::select_columns(values, std::move(places));
  return keys;
}

Keys Keys::within(const Columns& all) const {
  return for_columns(
      [&](const Column& column) { return std::ranges::contains(all, column) ? std::optional(column) : std::nullopt; });
}

Lookup lookup_of(engine::Engine& engine, const Keys& keys, const iceberg::Schema& schema, std::vector<int> places) {
  if (keys.empty()) {
    return {};
  }
  std::vector<iceberg::Field> fields;
  std::vector<iceberg::TypeId> types;
  for (int i = 0; i < std::ssize(places); ++i) {
    const iceberg::Field& stored = schema.fields[places[i]];
    fields.push_back({.id = stored.id, .name = keys.values->schema()->field(i)->name(), .type = stored.type});
    fields.back().required = !keys.nulls_match;
    types.push_back(stored.type.id);
  }
  // A value that the column cannot hold is in none of its rows.
  const exec::RowSourcePtr values = data::conformed_rows(keys.values, fields, "The keys", data::Misfits::AreLeftOut);
  std::vector<iceberg::Expression> terms;
  for (std::size_t i = 0; const data::ValueRanges& ranges : engine.ranges(values, types)) {
    terms.push_back(ranges.covering(fields[i++].id));
  }
  return {.filter = iceberg::Expression::all_of(std::move(terms)),
          .match = engine::KeyMatch{.keys = values, .columns = std::move(places)}};
}

Keys KeptRows::keys(const std::vector<Match>& matches) const {
  Keys keys;
  std::vector<int> places;
  for (const auto& [wanted, held, nulls_match] : matches) {
    const auto place = static_cast<int>(std::ranges::find(columns, held) - columns.begin());
    if (wanted.can_be_looked_up() && held.can_be_looked_up() && !std::ranges::contains(places, place) &&
        !std::ranges::contains(keys.columns, wanted)) {
      keys.columns.push_back(wanted);
      keys.nulls_match |= nulls_match;
      places.push_back(place);
    }
  }
  keys.values = keys.empty() ? nullptr : exec::select_columns(rows, std::move(places));
  return keys;
}

}  // namespace floeline::deltas
