#include "sql/duckdb/type_names.h"

#include <map>

#include "base/text.h"
#include "sql/duckdb/column_builder.h"
#include "sql/session.h"

namespace floeline::sql {
namespace {

std::string name_of_owned(duckdb_logical_type type) { return type_name(LogicalType(type).get()); }

std::string struct_name(duckdb_logical_type type) {
  std::vector<std::string> members;
  for (idx_t i = 0; i < duckdb_struct_type_child_count(type); ++i) {
    const std::string name = take_string(duckdb_struct_type_child_name(type, i));
    const std::string member = name_of_owned(duckdb_struct_type_child_type(type, i));
    if (name.empty() || member.empty()) {
      return "";
    }
    members.push_back(quote_identifier(name) + " " + member);
  }
  return fmt::format("STRUCT({})", join(members));
}

}  // namespace

std::string exact_type_name(duckdb_logical_type type) {
  static const std::map<duckdb_type, std::string_view> names = {
      {DUCKDB_TYPE_BOOLEAN, "BOOLEAN"},
      {DUCKDB_TYPE_TINYINT, "TINYINT"},
      {DUCKDB_TYPE_SMALLINT, "SMALLINT"},
      {DUCKDB_TYPE_INTEGER, "INTEGER"},
      {DUCKDB_TYPE_BIGINT, "BIGINT"},
      {DUCKDB_TYPE_HUGEINT, "HUGEINT"},
      {DUCKDB_TYPE_UTINYINT, "UTINYINT"},
      {DUCKDB_TYPE_USMALLINT, "USMALLINT"},
      {DUCKDB_TYPE_UINTEGER, "UINTEGER"},
      {DUCKDB_TYPE_UBIGINT, "UBIGINT"},
      {DUCKDB_TYPE_DATE, "DATE"},
      {DUCKDB_TYPE_TIME, "TIME"},
      {DUCKDB_TYPE_TIMESTAMP, "TIMESTAMP"},
      {DUCKDB_TYPE_TIMESTAMP_NS, "TIMESTAMP_NS"},
      {DUCKDB_TYPE_TIMESTAMP_TZ, "TIMESTAMPTZ"},
      {DUCKDB_TYPE_VARCHAR, "VARCHAR"},
      {DUCKDB_TYPE_BLOB, "BLOB"},
      {DUCKDB_TYPE_UUID, "UUID"},
  };
  const duckdb_type id = duckdb_get_type_id(type);
  if (id == DUCKDB_TYPE_DECIMAL) {
    return fmt::format("DECIMAL({}, {})", duckdb_decimal_width(type), duckdb_decimal_scale(type));
  }
  const auto found = names.find(id);
  const bool plain = found != names.end() && take_string(duckdb_logical_type_get_alias(type)).empty();
  return plain ? std::string(found->second) : "";
}

std::string type_name(duckdb_logical_type type) {
  if (const std::string alias = take_string(duckdb_logical_type_get_alias(type)); !alias.empty()) {
    return alias == "JSON" ? alias : "";
  }
  switch (duckdb_get_type_id(type)) {
    case DUCKDB_TYPE_SQLNULL:
      return "\"NULL\"";
    case DUCKDB_TYPE_FLOAT:
      return "FLOAT";
    case DUCKDB_TYPE_DOUBLE:
      return "DOUBLE";
    case DUCKDB_TYPE_INTERVAL:
      return "INTERVAL";
    case DUCKDB_TYPE_TIMESTAMP_S:
      return "TIMESTAMP_S";
    case DUCKDB_TYPE_TIMESTAMP_MS:
      return "TIMESTAMP_MS";
    case DUCKDB_TYPE_STRUCT:
      return struct_name(type);
    case DUCKDB_TYPE_LIST: {
      const std::string element = name_of_owned(duckdb_list_type_child_type(type));
      return element.empty() ? "" : element + "[]";
    }
    case DUCKDB_TYPE_MAP: {
      const std::string key = name_of_owned(duckdb_map_type_key_type(type));
      const std::string value = name_of_owned(duckdb_map_type_value_type(type));
      return key.empty() || value.empty() ? "" : fmt::format("MAP({}, {})", key, value);
    }
    default:
      return exact_type_name(type);
  }
}

}  // namespace floeline::sql
