#include "sources/files/released_list.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace floeline::sources {
namespace {

using iceberg::Field;
using iceberg::TypeId;

std::optional<std::vector<Field>> fields_from(const Json& list, int depth);

std::optional<iceberg::Type> type_from(const Json& entry, int depth) {
  const std::string name = entry.at("type");
  if (!entry.contains("fields")) {
    return iceberg::parse_primitive_type(name);
  }
  auto fields = fields_from(entry.at("fields"), depth + 1);
  if (!fields) {
    return std::nullopt;
  }
  if (name == "map" && fields->size() == 2) {
    fields->front().required = true;
    return iceberg::Type{.id = TypeId::Map, .fields = std::move(*fields)};
  }
  if (name == "struct" || (name == "list" && fields->size() == 1)) {
    return iceberg::Type{.id = name == "list" ? TypeId::List : TypeId::Struct, .fields = std::move(*fields)};
  }
  return std::nullopt;
}

std::optional<std::vector<Field>> fields_from(const Json& list, int depth) {
  if (!list.is_array() || depth > iceberg::kMaxTypeDepth) {
    return std::nullopt;
  }
  std::vector<Field> fields;
  for (const Json& entry : list) {
    auto type = type_from(entry, depth);
    if (!type) {
      return std::nullopt;
    }
    fields.push_back({.name = entry.at("name").get<std::string>(), .type = std::move(*type)});
  }
  return fields;
}

std::optional<std::vector<Field>> parse_columns(const std::string& line) {
  try {
    return fields_from(Json::parse(line), 0);
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

/// A header, the columns as JSON, one hash a line, and a last line that shows the list is whole.
ReleasedList ReleasedList::read(const iceberg::Table& target, const std::string& location) {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 30;
  const std::vector<std::string> lines = split(trim(target.storage->read(location, kMaxBytes)), '\n');
  auto columns = lines.size() < 3 ? std::nullopt : parse_columns(lines[1]);
  if (!columns || lines.front() != "floeline-files 2" || lines.back() != "end") {
    throw Error(ErrorKind::Corrupt, "{} is damaged", location);
  }
  return {.hashes = {lines.begin() + 2, lines.end() - 1}, .columns = std::move(*columns)};
}

}  // namespace floeline::sources
