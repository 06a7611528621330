#include "sources/kept/kept_rows.h"

#include <ranges>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "data/columns/arrow_types.h"
#include "data/columns/retyped_rows.h"
#include "data/scan/table_scan.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "formats/json/name_index.h"
#include "sources/columns.h"
#include "sources/kept/kept_columns.h"
#include "sources/offset.h"

namespace floeline::sources {
namespace {

/// Without the tests of fields that have no counterpart.
iceberg::Expression with_stored_ids(iceberg::Expression filter,
                                    const std::map<iceberg::FieldId, iceberg::FieldId>& ids) {
  for (iceberg::Expression& child : filter.children) {
    child = with_stored_ids(std::move(child), ids);
  }
  if (filter.field_id == 0) {
    return filter;
  }
  const auto found = ids.find(filter.field_id);
  filter.field_id = found == ids.end() ? 0 : found->second;
  return found == ids.end() ? iceberg::Expression{} : filter;
}

}  // namespace

std::string kept_suffix(const std::string& source) {
  constexpr std::size_t kLongestName = 40;
  std::string name = to_lower(source).substr(0, kLongestName);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return kKeptRowsInfix + name;
}

KeptRows::KeptRows(ReadContext& reading, const config::TableRef& target, const std::string& source,
                   const commit::Offset* offset)
    : reading_(reading),
      source_(source),
      offset_(parse_offset(offset, kKey, [](const Json& json) { return json.at(kKey).get<JournalOffset>(); })),
      journal_(reading, target, kept_suffix(source), source, offset_.value_or(JournalOffset{})) {
  if (!journal_.note().empty()) {
    const Json note = parse_json(journal_.note());
    columns = columns_from_json(note.at("columns"));
    added = columns_from_json(note.at("added"));
    note.at("left-out").get_to(left_out);
  }
}

exec::RowSourcePtr KeptRows::read(const std::vector<iceberg::Field>& fields, const data::Intervals& takes,
                                  const iceberg::Expression& filter,
                                  const std::optional<engine::KeyMatch>& match) const {
  const iceberg::Schema journal = journal_.schema();
  std::vector<iceberg::Field> stored;
  std::vector<std::vector<int>> places;
  std::map<iceberg::FieldId, iceberg::FieldId> ids;
  for (const iceberg::Field& field : fields) {
    const std::vector<iceberg::Field> forms = stored_forms(journal, field.name);
    places.emplace_back(std::from_range, std::views::iota(static_cast<int>(stored.size()),
                                                          static_cast<int>(stored.size() + forms.size())));
    stored.append_range(forms);
    if (forms.size() == 1 && forms.front().type == field.type) {
      ids[field.id] = forms.front().id;
    }
  }
  std::optional<engine::KeyMatch> stored_match;
  if (match && std::ranges::all_of(match->columns, [&](int column) { return ids.contains(fields[column].id); })) {
    stored_match = match;
    std::ranges::for_each(stored_match->columns, [&](int& column) { column = places[column].front(); });
  }
  return data::retyped_rows(
      journal_.rows(reading_.engine, std::move(stored), takes, with_stored_ids(filter, ids), stored_match), fields,
      std::move(places), "The rows that are kept in " + journal_.name());
}

void KeptRows::prepare(const exec::RowSourcePtr& rows, const data::Intervals& forgotten, int format_version) {
  const iceberg::Schema journal = journal_.schema();
  std::vector<iceberg::Field> stored;
  std::vector<int> places;
  for (int place = 0; iceberg::Field& field : data::from_arrow(*rows->schema(), format_version)) {
    // A column that has had no value has nothing to store, and no type to store it in.
    if (const iceberg::Field* known = formats::find_field(columns, field.name);
        known == nullptr || known->type.id != iceberg::TypeId::Unknown) {
      field.name = stored_name(journal, field);
      stored.push_back(std::move(field));
      places.push_back(place);
    }
    ++place;
  }
  arrow::FieldVector renamed;
  for (std::size_t i = 0; i < places.size(); ++i) {
    renamed.push_back(rows->schema()->field(places[i])->WithName(stored[i].name));
  }
  const std::string note = dump_json({{"pipeline", reading_.pipeline},
                                      {"source", source_},
                                      {"columns", columns_to_json(columns)},
                                      {"added", columns_to_json(added)},
                                      {"left-out", left_out},
                                      {"passed-on", passed_on}});
  offset_ = journal_.prepare(reading_.engine, stored,
                             std::array{exec::rearrange(rows, arrow::schema(std::move(renamed)), std::move(places))},
                             note, forgotten, format_version);
}

commit::Offset KeptRows::joined_to(const commit::Offset& offset) const {
  Json json = parse_json(offset.json);
  json[kKey] = offset_.value_or(JournalOffset{});
  return {dump_json(json)};
}

std::vector<std::string> columns_passed_on(const Context& context, const iceberg::Table& table) {
  const iceberg::Schema& all = table.metadata->schema();
  const iceberg::Schema read{.fields = {*all.find(Journal::kBatchColumn), *all.find(kNoteColumn)}};
  const iceberg::Expression has_note{.op = iceberg::Expression::Op::NotNull, .field_id = read.fields[1].id};
  std::pair<std::int64_t, std::string> latest = {0, "{}"};
  exec::for_each_batch(*data::scan_table(context, table, table.metadata->head(), read, {.filter = has_note}),
                       [&](const exec::Batch& batch) {
                         const auto& notes = static_cast<const arrow::StringArray&>(*batch->column(1));
                         for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                           if (notes.IsValid(row)) {
                             latest =
                                 std::max(latest, {exec::int64_values(batch->column(0))[row], notes.GetString(row)});
                           }
                         }
                       });
  return parse_json(latest.second).value("passed-on", std::vector<std::string>{});
}

}  // namespace floeline::sources
