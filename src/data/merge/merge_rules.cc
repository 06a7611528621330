#include "data/merge/merge_rules.h"

#include "base/json/json_optional.h"

namespace floeline::data {

std::vector<iceberg::Field> identifier_fields(const iceberg::Schema& schema, const MergeRules& rules) {
  std::vector<iceberg::Field> fields;
  for (const int column : rules.identifier) {
    fields.push_back(schema.fields[column]);
  }
  return fields;
}

iceberg::Schema with_part_column(iceberg::Schema schema, std::size_t part_count) {
  if (part_count > 1) {
    schema.fields.push_back(
        {.id = iceberg::kMaxFieldId, .name = "floeline.part", .type = {.id = iceberg::TypeId::Long}});
  }
  return schema;
}

iceberg::Schema without_part_column(iceberg::Schema schema, const MergeRules& rules) {
  if (rules.lacked_by_part.size() > 1) {
    schema.fields.pop_back();
  }
  return schema;
}

void to_json(Json& json, const MergeRules& rules) {
  json = {{"identifier", rules.identifier},
          {"compared", rules.compared},
          {"sequence", json_or_null(rules.sequence)},
          {"sequence-binds-stored", rules.sequence_binds_stored},
          {"ties-by-content", rules.ties_by_content},
          {"later-wins", rules.later_wins},
          {"rows-are-partial", rules.rows_are_partial},
          {"deletes-yield", rules.deletes_yield},
          {"deletes-lack-sequence", rules.deletes_lack_sequence},
          {"is-difference", rules.is_difference},
          {"lacked-by-part", rules.lacked_by_part}};
  if (const std::optional<HistoryRules>& history = rules.history) {
    json["history"] = {{"valid-from", history->valid_from},
                       {"valid-to", history->valid_to},
                       {"sequence", json_or_null(history->sequence)},
                       {"tracked", history->tracked},
                       {"rows-return", history->rows_return}};
  }
}

void from_json(const Json& json, MergeRules& rules) {
  rules = {.identifier = json.at("identifier"),
           .compared = json.at("compared"),
           .sequence = optional_from<int>(json.at("sequence")),
           .sequence_binds_stored = json.at("sequence-binds-stored"),
           .ties_by_content = json.at("ties-by-content"),
           .later_wins = json.at("later-wins"),
           .rows_are_partial = json.at("rows-are-partial"),
           .deletes_yield = json.at("deletes-yield"),
           .deletes_lack_sequence = json.value("deletes-lack-sequence", false),
           .is_difference = json.at("is-difference"),
           .lacked_by_part = json.value("lacked-by-part", std::vector<std::vector<int>>{})};
  if (const auto history = json.find("history"); history != json.end()) {
    rules.history = {.valid_from = history->at("valid-from"),
                     .valid_to = history->at("valid-to"),
                     .sequence = optional_from<int>(history->at("sequence")),
                     .tracked = history->at("tracked"),
                     .rows_return = history->at("rows-return")};
  }
}

StubWriter::StubWriter(const MergeRules& rules, std::uint64_t seed, const std::function<exec::Array(int)>& column_at) {
  const auto columns_at = [&](const std::vector<int>& places) {
    std::vector<exec::Array> columns;
    for (const int place : places) {
      columns.push_back(column_at(place));
    }
    return columns;
  };
  if (!rules.compared.empty()) {
    contents_ = exec::row_fingerprints(columns_at(rules.compared), seed);
  }
  if (rules.sequence) {
    sequence_ = column_at(*rules.sequence);
  }
  if (rules.identifier.empty()) {
    for (const Fingerprint& content : contents_) {
      hashes_.push_back(content.high);
    }
  } else {
    hashes_ = identifiers_.emplace(columns_at(rules.identifier)).hashes();
  }
}

std::string_view StubWriter::extend(std::int64_t row, std::string_view head) {
  value_.assign(head).append(contents_.empty() ? "" : bytes_of(contents_[row]));
  if (sequence_) {
    exec::append_sortable(value_, *sequence_, row);
  }
  return value_;
}

}  // namespace floeline::data
