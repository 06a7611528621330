// Partition specs and sort orders, from the terms that users write.

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/partition.h"
#include "iceberg/types/field_names.h"

namespace floeline::iceberg {
namespace {

using Kind = Transform::Kind;

struct Term {
  NamedField source;
  Transform transform;
};

// As in SQL, each part of a dotted name may be quoted, and a quote within is doubled.
std::string unquote(std::string_view name) {
  std::string plain;
  char quote = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (quote == 0 && (name[i] == '"' || name[i] == '`') && (i == 0 || name[i - 1] == '.')) {
      quote = name[i];
    } else if (quote == 0 || name[i] != quote) {
      plain += name[i];
    } else if (i + 1 < name.size() && name[i + 1] == quote) {
      plain += name[i++];
    } else {
      quote = 0;
    }
  }
  return quote == 0 ? plain : std::string(name);
}

const NamedField* find_column(const std::vector<NamedField>& columns, std::string_view name) {
  const NamedField* similar = nullptr;
  int similar_count = 0;
  for (const NamedField& column : columns) {
    if (column.name == name || column.name == unquote(name)) {
      return &column;
    }
    if (equals_ignoring_case(column.name, unquote(name))) {
      similar = &column;
      ++similar_count;
    }
  }
  return similar_count == 1 ? similar : nullptr;
}

// Takes the number out of "16, id" or "id, 16".
std::optional<std::int64_t> take_number(std::string_view& arguments) {
  const std::size_t first = arguments.find(',');
  if (first == std::string_view::npos) {
    return std::nullopt;
  }
  if (const auto number = parse_integer(trim(arguments.substr(0, first)))) {
    arguments = trim(arguments.substr(first + 1));
    return number;
  }
  const std::size_t last = arguments.rfind(',');
  const auto number = parse_integer(trim(arguments.substr(last + 1)));
  arguments = number ? trim(arguments.substr(0, last)) : arguments;
  return number;
}

// Parses the transform of a term such as "bucket(16, id)", and leaves the column's name in `text`.
Transform take_transform(std::string_view& text) {
  const std::size_t open = text.find('(');
  std::string name = to_lower(trim(text.substr(0, open)));
  text = trim(text.substr(open + 1, text.size() - open - 2));
  if (name == "bucket" || name == "truncate") {
    name += fmt::format("[{}]", take_number(text).value_or(0));
  } else if (name == "years" || name == "months" || name == "days" || name == "hours") {
    name.pop_back();
  }
  constexpr const char* kChoices =
      "Write year(c), month(c), day(c), hour(c), bucket(16, c), truncate(4, c) or a column's name.";
  Transform transform;
  try {
    transform = Transform::parse(name);
  } catch (const Error&) {
    throw Error(ErrorKind::Config, "The transform needs a number from 1 to {}", INT32_MAX).with_hint("{}", kChoices);
  }
  if (transform.kind == Kind::Unknown || transform.kind == Kind::Void) {
    throw Error(ErrorKind::Config, "There is no transform '{}'", printable(name)).with_hint("{}", kChoices);
  }
  return transform;
}

Term parse_term(const Schema& schema, const std::vector<NamedField>& columns, std::string_view text) {
  Transform transform;
  if (find_column(columns, text) == nullptr && text.contains('(') && text.ends_with(')')) {
    transform = take_transform(text);
  }
  const NamedField* column = find_column(columns, text);
  if (column == nullptr) {
    std::vector<std::string> names;
    for (const NamedField& known : columns) {
      names.push_back(known.name);
    }
    throw Error(ErrorKind::Config, "There is no column '{}'", printable(text)).with_hint("{}", suggest(text, names));
  }
  if (!has_one_value_per_row(schema, column->field->id) || !transform.accepts(column->field->type)) {
    throw Error(ErrorKind::Config, "The transform {} does not apply to column '{}' ({})", transform.to_string(),
                printable(column->name), printable(to_string(column->field->type)))
        .with_hint("Choose a column outside any list or map, and a transform that suits its type.");
  }
  return {*column, transform};
}

// The name that Iceberg's Java library gives a partition field by default.
std::string field_name(const Term& term) {
  switch (term.transform.kind) {
    case Kind::Identity:
      return term.source.name;
    case Kind::Bucket:
      return term.source.name + "_bucket";
    case Kind::Truncate:
      return term.source.name + "_trunc";
    default:
      return term.source.name + "_" + term.transform.to_string();
  }
}

// Takes `word` from the end of `text` if it stands there after a space.
bool take_last_word(std::string_view& text, std::string_view word) {
  const std::size_t space = text.find_last_of(" \t");
  if (space == std::string_view::npos || !equals_ignoring_case(text.substr(space + 1), word)) {
    return false;
  }
  text = trim(text.substr(0, space));
  return true;
}

SortField parse_sort_field(const Schema& schema, const std::vector<NamedField>& columns, std::string_view text) {
  std::optional<bool> nulls_first;
  bool descending = false;
  if (find_column(columns, text) == nullptr) {
    for (const std::string_view place : {"first", "last"}) {
      if (std::string_view rest = text; !nulls_first && take_last_word(rest, place) && take_last_word(rest, "nulls")) {
        nulls_first = place == "first";
        text = rest;
      }
    }
    descending = !take_last_word(text, "asc") && take_last_word(text, "desc");
  }
  const Term term = parse_term(schema, columns, text);
  return {term.source.field->id, term.transform, descending, nulls_first.value_or(!descending)};
}

}  // namespace

PartitionSpec parse_partition_spec(const Schema& schema, std::span<const std::string> terms) {
  const std::vector<NamedField> columns = named_fields(schema);
  PartitionSpec spec;
  for (const std::string& text : terms) {
    try {
      const Term term = parse_term(schema, columns, trim(text));
      const std::string name = field_name(term);
      if (std::ranges::contains(spec.fields, name, &PartitionField::name) ||
          (term.transform.kind != Kind::Identity && std::ranges::contains(columns, name, &NamedField::name))) {
        throw Error(ErrorKind::Config, "The name '{}' is taken", printable(name))
            .with_hint("Remove the repeated term, or rename the column of that name.");
      }
      const auto field_id = static_cast<FieldId>(kFirstPartitionFieldId + spec.fields.size());
      spec.fields.push_back({term.source.field->id, field_id, name, term.transform});
    } catch (const Error& error) {
      throw error.at(fmt::format("Cannot partition by '{}'", printable(text)));
    }
  }
  return spec;
}

SortOrder parse_sort_order(const Schema& schema, std::span<const std::string> terms) {
  const std::vector<NamedField> columns = named_fields(schema);
  SortOrder order{.id = terms.empty() ? 0 : 1};
  for (const std::string& text : terms) {
    try {
      order.fields.push_back(parse_sort_field(schema, columns, trim(text)));
    } catch (const Error& error) {
      throw error.at(fmt::format("Cannot sort by '{}'", printable(text)));
    }
  }
  return order;
}

}  // namespace floeline::iceberg
