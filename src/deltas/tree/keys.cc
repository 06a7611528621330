#include "deltas/tree/keys.h"

#include <algorithm>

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

engine::ScanTerms lookup_of(engine::Engine& engine, const Keys& keys, const iceberg::Schema& schema,
                            std::vector<int> places) {
  return keys.empty() ? engine::ScanTerms{}
                      : engine::terms_for_keys(engine, keys.values, schema, std::move(places), keys.nulls_match);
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
