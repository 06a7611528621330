#include "pipeline/definition/column_types.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "sql/session.h"
#include "sql/syntax/query_text.h"
#include "sql/syntax/tokens.h"

namespace floeline::pipeline {
namespace {

constexpr const char* kColumnTypesProperty = "duckdb.column-types";

/// Then, as the type of a CAST, it can be nothing else.
bool stays_in_its_brackets(std::string_view type) {
  int depth = 0;
  const std::string closed = fmt::format("{})", type);
  const std::vector<std::string_view> tokens = sql::tokens_of(closed);
  for (const std::string_view token : std::span(tokens).first(tokens.size() - 1)) {
    depth += int{token == "("} - int{token == ")"};
    if (depth < 0) {
      return false;
    }
  }
  return depth == 0 && tokens.back() == ")";
}

}  // namespace

std::optional<std::string> with_declared_types(const iceberg::TableMetadata& metadata, const std::string& name) {
  if (!metadata.properties.contains(kColumnTypesProperty)) {
    return std::nullopt;
  }
  const auto unreadable = [&] {
    return Error(ErrorKind::Unsupported, "The property {} of {} cannot be read", kColumnTypesProperty, printable(name))
        .with_hint("Build its model again, or remove the property with floeline alter.");
  };
  Json stored = Json::parse(metadata.properties.at(kColumnTypesProperty), nullptr, /*allow_exceptions=*/false);
  if (!stored.is_object() || stored["version"] != 1) {
    throw unreadable();
  }
  std::vector<std::string> casts;
  for (const auto& [column, type] : stored["columns"].items()) {
    if (!type.is_string() || !stays_in_its_brackets(type.get<std::string>())) {
      throw unreadable();
    }
    if (metadata.schema().find_ignoring_case(column) != nullptr) {
      casts.push_back(fmt::format("CAST({0} AS {1}) AS {0}", sql::quote_identifier(column), type.get<std::string>()));
    }
  }
  if (casts.empty()) {
    return std::nullopt;
  }
  return sql::on_one_line(fmt::format("(SELECT * REPLACE ({}) FROM {})", join(casts), name));
}

}  // namespace floeline::pipeline
