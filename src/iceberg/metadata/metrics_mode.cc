#include "iceberg/metadata/metrics_mode.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/field_names.h"
#include "iceberg/types/utf8.h"

namespace floeline::iceberg {
namespace {

// Returns nothing for an invalid mode, so that the caller falls back to the default, as Java does.
std::optional<MetricsMode> parse_mode(std::string_view property) {
  const std::string text = to_lower(trim(property));
  for (const auto& [name, kind] : {std::pair{"none", MetricsMode::Kind::None},
                                   {"counts", MetricsMode::Kind::Counts},
                                   {"full", MetricsMode::Kind::Full}}) {
    if (text == name) {
      return MetricsMode{.kind = kind};
    }
  }
  constexpr std::string_view kPrefix = "truncate(";
  if (text.starts_with(kPrefix) && text.ends_with(')')) {
    const auto length = parse_integer(text.substr(kPrefix.size(), text.size() - kPrefix.size() - 1));
    if (length && *length > 0 && *length <= INT32_MAX) {
      return MetricsMode{.length = static_cast<int>(*length)};
    }
  }
  return std::nullopt;
}

// A struct's own primitives come before those nested in it.
void collect_primitives(const std::vector<Field>& fields, std::vector<FieldId>& ids) {
  for (const Field& field : fields) {
    if (!field.type.is_nested()) {
      ids.push_back(field.id);
    }
  }
  for (const Field& field : fields) {
    collect_primitives(field.type.fields, ids);
  }
}

// The code point after `character`, or nothing after the last one. It works on the bytes: each continuation byte is a
// digit in base 64.
std::optional<std::string> next_code_point(std::string character) {
  constexpr std::pair<std::string_view, std::string_view> kJumps[] = {
      {"\x7F", "\u0080"}, {"\u07FF", "\u0800"}, {"\uD7FF", "\uE000"}, {"\uFFFF", "\U00010000"}};
  for (const auto& [last, next] : kJumps) {
    if (character == last) {
      return std::string(next);
    }
  }
  if (character >= "\U0010FFFF") {
    return std::nullopt;
  }
  std::size_t i = character.size() - 1;
  for (; i > 0 && character[i] == '\xBF'; --i) {
    character[i] = '\x80';
  }
  ++character[i];
  return character;
}

// The smallest string, no longer than `prefix` in characters, that is above every string starting with `prefix`.
std::optional<std::string> round_text_up(std::string_view prefix) {
  while (!prefix.empty()) {
    std::size_t start = prefix.size() - 1;
    while (start > 0 && is_utf8_continuation(prefix[start])) {
      --start;
    }
    const auto next = next_code_point(std::string(prefix.substr(start)));
    prefix = prefix.substr(0, start);
    if (next) {
      return std::string(prefix) + *next;
    }
  }
  return std::nullopt;
}

std::optional<std::string> round_bytes_up(std::string_view prefix) {
  const std::size_t last = prefix.find_last_not_of('\xFF');
  if (last == std::string_view::npos) {
    return std::nullopt;
  }
  std::string bytes(prefix.substr(0, last + 1));
  ++bytes.back();
  return bytes;
}

std::optional<std::string> exact_bound(const Type& type, const Value& value) {
  const auto* real = std::get_if<double>(&value);
  if (is_null(value) || (real != nullptr && std::isnan(*real))) {
    return std::nullopt;
  }
  return to_bytes(type, value);
}

}  // namespace

std::map<FieldId, MetricsMode> metrics_modes(const TableMetadata& metadata, const Schema& schema) {
  const std::string configured = metadata.property(kDefaultMetricsProperty, "");
  const MetricsMode usual = parse_mode(configured).value_or(MetricsMode{});
  const std::int64_t limit = configured.empty() ? metadata.integer_property(kInferredMetricsProperty, 100) : -1;

  std::vector<FieldId> ids;
  collect_primitives(schema.fields, ids);
  std::map<FieldId, MetricsMode> modes;
  for (const FieldId id : ids) {
    modes.emplace(id, limit < 0 || std::ssize(modes) < limit ? usual : MetricsMode{.kind = MetricsMode::Kind::None});
  }
  // Sorting by a column is of little use without its bounds.
  for (const SortField& field : metadata.sort_order().fields) {
    const auto mode = modes.find(field.source_id);
    const Transform::Kind kind = field.transform.kind;
    const bool keeps_order =
        kind != Transform::Kind::Bucket && kind != Transform::Kind::Void && kind != Transform::Kind::Unknown;
    if (keeps_order && mode != modes.end() && mode->second.kind <= MetricsMode::Kind::Counts) {
      mode->second = {};
    }
  }
  for (const auto& [name, field] : named_fields(schema)) {
    const auto mode = parse_mode(metadata.property(kColumnMetricsPrefix + name, ""));
    if (mode && !field->type.is_nested()) {
      modes[field->id] = *mode;
    }
  }
  return modes;
}

Properties metrics_only_for(const Schema& schema, std::span<const std::string> columns) {
  const std::vector<NamedField> fields = named_fields(schema);
  std::vector<FieldId> ids;
  for (const std::string& column : columns) {
    const auto exact = std::ranges::find(fields, column, &NamedField::name);
    const Field* field = exact != fields.end() ? exact->field : schema.find_ignoring_case(column);
    if (field == nullptr) {
      throw Error(ErrorKind::Config, "The stats column '{}' is not in the table", printable(column))
          .with_hint("{}", suggest(column, schema.names()));
    }
    collect_primitives({*field}, ids);
  }
  std::ranges::sort(ids);
  Properties properties = {{kDefaultMetricsProperty, "none"}};
  for (const auto& [name, field] : fields) {
    if (std::ranges::binary_search(ids, field->id)) {
      properties[kColumnMetricsPrefix + name] = "truncate(16)";
    }
  }
  return properties;
}

std::vector<std::string> layout_columns(const TableMetadata& metadata) {
  std::set<FieldId> ids(metadata.schema().identifier_ids.begin(), metadata.schema().identifier_ids.end());
  for (const PartitionField& field : metadata.spec().fields) {
    ids.insert(field.source_id);
  }
  for (const SortField& field : metadata.sort_order().fields) {
    ids.insert(field.source_id);
  }
  std::vector<std::string> names;
  for (const auto& [name, field] : named_fields(metadata.schema())) {
    if (ids.contains(field->id)) {
      names.push_back(name);
    }
  }
  return names;
}

bool bounds_mislead_java(const Type& type, const Value& least, const Value& greatest) {
  const auto* low = std::get_if<std::string>(&least);
  const auto* high = std::get_if<std::string>(&greatest);
  if (type.id != TypeId::Uuid || low == nullptr || high == nullptr) {
    return false;
  }
  const auto differ_in_sign = [&](std::size_t byte) { return ((low->at(byte) ^ high->at(byte)) & 0x80) != 0; };
  return differ_in_sign(0) || differ_in_sign(sizeof(std::int64_t));
}

void set_bounds(ColumnStats& stats, const Type& type, MetricsMode mode, const Value& least, const Value& greatest) {
  stats.lower_bound.reset();
  stats.upper_bound.reset();
  if (mode.kind <= MetricsMode::Kind::Counts || !Transform().accepts(type) ||
      bounds_mislead_java(type, least, greatest)) {
    return;
  }
  stats.lower_bound = exact_bound(type, least);
  stats.upper_bound = exact_bound(type, greatest);
  const bool is_text = type.id == TypeId::String;
  if (mode.kind == MetricsMode::Kind::Full || (!is_text && type.id != TypeId::Binary)) {
    return;
  }
  const auto prefix_of = [&](std::string_view bytes) {
    return is_text ? utf8_prefix(bytes, mode.length) : bytes.substr(0, mode.length);
  };
  if (stats.lower_bound) {
    stats.lower_bound = std::string(prefix_of(*stats.lower_bound));
  }
  if (stats.upper_bound) {
    if (const std::string_view prefix = prefix_of(*stats.upper_bound); prefix.size() < stats.upper_bound->size()) {
      stats.upper_bound = is_text ? round_text_up(prefix) : round_bytes_up(prefix);
    }
  }
}

}  // namespace floeline::iceberg
