#include "data/index/table_indexes.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "data/index/encoded_keys.h"

namespace floeline::data {
namespace {

constexpr std::string_view kIndexPrefix = "floeline.index.";
constexpr std::string_view kEnabledProperty = "floeline.index.enabled";
constexpr std::string_view kLeastRowsProperty = "floeline.index.min-rows";
constexpr std::string_view kSegmentPrefix = "floeline.index.segment.";
constexpr int kListedVersion = 1;
constexpr std::int64_t kDefaultLeastRows = 500'000;

/// The properties whose names start with `prefix`.
auto properties_under(const iceberg::TableMetadata& metadata, std::string_view prefix) {
  return std::ranges::subrange(metadata.properties.lower_bound(prefix), metadata.properties.end()) |
         std::views::take_while([prefix](const auto& property) { return property.first.starts_with(prefix); });
}

std::optional<ListedSegment> parse_segment(std::string name, const std::string& value) try {
  const Json json = Json::parse(value);
  // The name becomes part of a path that may be deleted.
  if (json.at("version") != kListedVersion || name.find_first_not_of("0123456789abcdef-") != std::string::npos) {
    return std::nullopt;
  }
  return ListedSegment{.name = std::move(name),
                       .key = json.at("key"),
                       .rows = json.at("rows"),
                       .bytes = json.at("bytes"),
                       .written_ms = json.at("written-ms"),
                       .retired_ms = json.contains("retired-ms")
                                         ? std::optional(json.at("retired-ms").get<std::int64_t>())
                                         : std::nullopt};
} catch (const Json::exception&) {
  return std::nullopt;
}

std::optional<IndexKey> key_named(const iceberg::Schema& schema, std::string_view names) {
  if (const iceberg::Field* field = schema.find(names)) {
    return IndexKey::of(schema, {field->id});
  }
  std::vector<iceberg::FieldId> ids;
  for (const std::string& name : split(names, ',')) {
    const iceberg::Field* field =
        schema.find_ignoring_case(schema.find(name) != nullptr ? std::string_view(name) : trim(name));
    ids.push_back(field == nullptr ? -1 : field->id);
  }
  return IndexKey::of(schema, std::move(ids));
}

std::optional<bool> truth_of(std::string_view value) {
  const std::string word = to_lower(trim(value));
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

std::optional<std::int64_t> count_of(std::string_view value) {
  const std::optional<std::int64_t> count = parse_integer(trim(value));
  return count >= 0 ? count : std::nullopt;
}

/// Empty if the property is sound.
std::string_view what_is_wrong(const iceberg::Schema& schema, std::string_view name, std::string_view value) {
  if (name == kLeastRowsProperty) {
    return count_of(value) ? "" : "it is not a count, such as 500000";
  }
  if (name.starts_with(kIndexColumnsPrefix) && !key_named(schema, name.substr(kIndexColumnsPrefix.size()))) {
    return "it does not name top-level columns of whole numbers, decimals, dates, times, text or bytes";
  }
  if (name == kEnabledProperty || name.starts_with(kIndexColumnsPrefix)) {
    return truth_of(value).has_value() ? "" : "it is neither true nor false";
  }
  return name.starts_with(kSegmentPrefix) ? "" : "the names are enabled, min-rows and columns.NAMES";
}

}  // namespace

std::optional<IndexKey> IndexKey::of(const iceberg::Schema& schema, std::vector<iceberg::FieldId> ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  IndexKey key;
  for (const iceberg::FieldId id : ids) {
    const auto field = std::ranges::find(schema.fields, id, &iceberg::Field::id);
    if (field == schema.fields.end() || !can_be_indexed(field->type)) {
      return std::nullopt;
    }
    key.fields_.push_back(*field);
  }
  return ids.empty() ? std::nullopt : std::optional(key);
}

std::optional<IndexKey> IndexKey::parse(const iceberg::Schema& schema, std::string_view signature) {
  std::vector<iceberg::FieldId> ids;
  for (const std::string& part : split(signature, ';')) {
    ids.push_back(static_cast<iceberg::FieldId>(parse_integer(part.substr(0, part.find(':'))).value_or(-1)));
  }
  const std::optional<IndexKey> key = of(schema, std::move(ids));
  return key && key->signature() == signature ? key : std::nullopt;
}

std::vector<std::string> IndexKey::names() const { return iceberg::Schema{.fields = fields_}.names(); }

std::string IndexKey::signature() const {
  std::vector<std::string> parts;
  for (const iceberg::Field& field : fields_) {
    parts.push_back(fmt::format("{}:{}", field.id, iceberg::to_string(field.type)));
  }
  return join(parts, ";");
}

std::string IndexKey::property() const { return fmt::format("{}{}", kIndexColumnsPrefix, join(names(), ",")); }

std::string ListedSegment::location(const iceberg::TableMetadata& metadata) const {
  return iceberg::join_location(metadata.location, fmt::format("{}{}.index", kIndexFolder, name));
}

std::string ListedSegment::property() const { return fmt::format("{}{}", kSegmentPrefix, name); }

std::string ListedSegment::property_value() const {
  Json json = {{"version", kListedVersion}, {"key", key}, {"rows", rows}, {"bytes", bytes}, {"written-ms", written_ms}};
  if (retired_ms) {
    json["retired-ms"] = *retired_ms;
  }
  return dump_json(json);
}

std::vector<ListedSegment> list_segments(const iceberg::TableMetadata& metadata) {
  std::vector<ListedSegment> segments;
  for (const auto& [name, value] : properties_under(metadata, kSegmentPrefix)) {
    if (std::optional<ListedSegment> segment = parse_segment(name.substr(kSegmentPrefix.size()), value)) {
      segments.push_back(std::move(*segment));
    }
  }
  std::ranges::stable_sort(segments, std::greater(), &ListedSegment::rows);
  return segments;
}

IndexSettings::IndexSettings(const iceberg::TableMetadata& metadata)
    : metadata_(metadata),
      is_enabled_(truth_of(metadata.property(kEnabledProperty, "")).value_or(true)),
      least_rows_(count_of(metadata.property(kLeastRowsProperty, "")).value_or(kDefaultLeastRows)) {}

std::vector<std::string> IndexSettings::problems(const iceberg::Schema& schema) const {
  std::vector<std::string> problems;
  for (const auto& [name, value] : properties_under(metadata_, kIndexPrefix)) {
    if (const std::string_view wrong = what_is_wrong(schema, name, value); !wrong.empty()) {
      problems.push_back(fmt::format("The property {}={} is ignored: {}", printable(name), printable(value), wrong));
    }
  }
  return problems;
}

std::optional<bool> IndexSettings::choice_for(const IndexKey& key) const {
  const iceberg::Schema schema{.fields = key.fields()};
  std::optional<bool> choice;
  for (const auto& [name, value] : properties_under(metadata_, kIndexColumnsPrefix)) {
    if (key_named(schema, std::string_view(name).substr(kIndexColumnsPrefix.size())) == key &&
        truth_of(value).has_value()) {
      choice = choice != false && truth_of(value) == true;
    }
  }
  return choice;
}

std::vector<IndexKey> IndexSettings::declared(const iceberg::Schema& schema) const {
  std::vector<IndexKey> keys;
  const auto add = [&](const std::optional<IndexKey>& key) {
    if (key && allows(*key) && !std::ranges::contains(keys, *key)) {
      keys.push_back(*key);
    }
  };
  add(IndexKey::of(schema, schema.identifier_ids));
  for (const auto& [name, value] : properties_under(metadata_, kIndexColumnsPrefix)) {
    add(truth_of(value) == true ? key_named(schema, std::string_view(name).substr(kIndexColumnsPrefix.size()))
                                : std::nullopt);
  }
  return keys;
}

bool IndexSettings::is_worth_a_segment(std::int64_t files, std::int64_t rows) const {
  // An object store opens about this many files at once.
  constexpr std::int64_t kFiles = 32;
  constexpr std::int64_t kSegmentsInSmallestIndex = 8;
  return files >= kFiles || rows > least_rows_ / kSegmentsInSmallestIndex;
}

}  // namespace floeline::data
