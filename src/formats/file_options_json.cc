#include "base/json/json_optional.h"
#include "formats/files.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::formats {

void to_json(Json& json, const FileOptions& options) {
  json = {{"declared", options.declared},
          {"target", options.target},
          {"may-promote", options.may_promote},
          {"remembered", options.earlier},
          {"identifier", options.identifier},
          {"not-null", options.not_null},
          {"format-version", options.format_version},
          {"added-columns", options.added_columns},
          {"inferred", options.inferred},
          {"keeps-unused", options.keeps_unused},
          {"max-record-bytes", options.max_record_bytes},
          {"other-names", options.other_names},
          {"encoding", options.text.encoding},
          {"separator", json_or_null(options.text.separator)},
          {"header-line", json_or_null(options.text.header_line)},
          {"decimal", json_or_null(options.text.decimal)},
          {"date-order", json_or_null(options.text.date_order)},
          {"null-values", options.text.null_values},
          {"as-is", options.text.as_is}};
}

void from_json(const Json& json, FileOptions& options) {
  options = {.declared = json.at("declared"),
             .target = json.at("target"),
             .may_promote = json.at("may-promote"),
             .earlier = json.at("remembered"),
             .identifier = json.at("identifier"),
             .not_null = json.at("not-null"),
             .format_version = json.at("format-version"),
             .added_columns = json.at("added-columns"),
             .max_record_bytes = json.at("max-record-bytes"),
             .text = {.encoding = json.at("encoding"),
                      .separator = optional_from<char>(json.at("separator")),
                      .header_line = optional_from<std::int64_t>(json.at("header-line")),
                      .decimal = optional_from<io::DecimalMark>(json.at("decimal")),
                      .date_order = optional_from<io::DateOrder>(json.at("date-order")),
                      .null_values = json.at("null-values"),
                      .as_is = json.at("as-is")},
             .other_names = json.at("other-names"),
             .inferred = json.at("inferred"),
             .keeps_unused = json.at("keeps-unused")};
}

}  // namespace floeline::formats
