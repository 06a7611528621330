#include "sinks/row_json.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>

#include "base/json/json_string.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "iceberg/types/calendar.h"
#include "remote/base64.h"

namespace floeline::sinks {
namespace {

using iceberg::Type;
using iceberg::TypeId;

/// More than any number, date or time takes.
constexpr std::size_t kShortValueBytes = 48;

/// `write` is given room for a short value, and returns where it ended.
template <typename Write>
void append_short(Buffer& out, const Write& write) {
  out.end_at(write(out.room_for(kShortValueBytes)));
}

char* put_digits(char* out, std::uint32_t number, int width) {
  for (int place = width - 1; place >= 0; --place, number /= 10) {
    out[place] = static_cast<char>('0' + (number % 10));
  }
  return out + width;
}

char* put_after(char separator, char* out, std::uint32_t number, int width) {
  *out = separator;
  return put_digits(out + 1, number, width);
}

char* put_date(char* out, std::int64_t days) {
  const iceberg::CivilDate date = iceberg::civil_from_days(static_cast<std::int32_t>(days));
  const bool is_usual = date.year >= 0 && date.year <= 9999;
  out = is_usual ? put_digits(out, date.year, 4) : fmt::format_to(out, "{:+05}", date.year);
  return put_after('-', put_after('-', out, date.month, 2), date.day, 2);
}

char* put_timestamp(char* out, TypeId id, std::int64_t ticks) {
  const std::int64_t unit = iceberg::ticks_per_second(id);
  const std::int64_t seconds = iceberg::floor_div(ticks, unit);
  const std::int64_t of_day = iceberg::floor_mod(seconds, iceberg::kSecondsPerDay);
  out = put_date(out, iceberg::floor_div(seconds, iceberg::kSecondsPerDay));
  out = put_after('T', out, of_day / iceberg::kSecondsPerHour, 2);
  out = put_after(':', put_after(':', out, of_day / 60 % 60, 2), of_day % 60, 2);
  if (const std::int64_t fraction = iceberg::floor_mod(ticks, unit); fraction != 0) {
    out = put_after('.', out, fraction, iceberg::counts_nanoseconds(id) ? 9 : 6);
  }
  return iceberg::has_time_zone(id) ? std::ranges::copy(std::string_view("+00:00"), out).out : out;
}

template <typename Number>
char* put_number(char* out, Number number) {
  char* end = std::to_chars(out, out + kShortValueBytes, number).ptr;
  // Without the point, a reader would take the column for integers.
  if (std::is_floating_point_v<Number> && std::none_of(out, end, [](char c) { return c == '.' || c == 'e'; })) {
    return std::ranges::copy(std::string_view(".0"), end).out;
  }
  return end;
}

template <typename Number>
ValueWriter number_writer(const exec::Array& column) {
  return [column, values = column->data()->GetValues<Number>(1)](Buffer& out, std::int64_t row) {
    const Number number = values[row];
    if (std::isfinite(number)) {
      append_short(out, [&](char* next) { return put_number(next, number); });
    } else {
      append_json_string(out, std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    }
  };
}

template <typename Ticks, typename Put>
ValueWriter time_writer(const exec::Array& column, Put put) {
  return [column, put, values = column->data()->GetValues<Ticks>(1)](Buffer& out, std::int64_t row) {
    out.push_back('"');
    append_short(out, [&](char* next) { return put(next, values[row]); });
    out.push_back('"');
  };
}

/// Writes the members between the brackets, each after its label.
ValueWriter members_writer(char open, std::vector<std::pair<std::string, ValueWriter>> members, char close) {
  return [open, members = std::move(members), close](Buffer& out, std::int64_t row) {
    out.push_back(open);
    for (const auto& [label, write] : members) {
      out.append(label);
      write(out, row);
    }
    out.push_back(close);
  };
}

ValueWriter value_writer(const Type& type, const exec::Array& column);

/// JSON's names are strings, whatever a map's keys are.
ValueWriter name_writer(const Type& type, const exec::Array& column) {
  return [write = value_writer(type, column)](Buffer& out, std::int64_t row) {
    Buffer name;
    write(name, row);
    name.view().starts_with('"') ? out.append(name.view()) : append_json_string(out, name.view());
    out.push_back(':');
  };
}

ValueWriter entries_writer(const Type& type, const exec::Array& column) {
  const auto lists = std::static_pointer_cast<arrow::ListArray>(column);
  const auto maps = std::dynamic_pointer_cast<arrow::MapArray>(column);
  return [lists, name = maps ? name_writer(type.fields.front().type, maps->keys()) : nullptr,
          value = value_writer(type.fields.back().type, maps ? maps->items() : lists->values())](Buffer& out,
                                                                                                 std::int64_t row) {
    out.push_back(name ? '{' : '[');
    for (std::int64_t entry = lists->value_offset(row); entry < lists->value_offset(row + 1); ++entry) {
      if (entry > lists->value_offset(row)) {
        out.push_back(',');
      }
      if (name) {
        name(out, entry);
      }
      value(out, entry);
    }
    out.push_back(name ? '}' : ']');
  };
}

/// For values that are not NULL.
ValueWriter present_writer(const Type& type, const exec::Array& column) {
  switch (type.id) {
    case TypeId::Int:
      return number_writer<std::int32_t>(column);
    case TypeId::Long:
      return number_writer<std::int64_t>(column);
    case TypeId::Float:
      return number_writer<float>(column);
    case TypeId::Double:
      return number_writer<double>(column);
    case TypeId::String:
      return [strings = std::static_pointer_cast<arrow::StringArray>(column)](Buffer& out, std::int64_t row) {
        append_json_string(out, strings->GetView(row));
      };
    case TypeId::Date:
      return time_writer<std::int32_t>(column, put_date);
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return time_writer<std::int64_t>(
          column, [id = type.id](char* out, std::int64_t ticks) { return put_timestamp(out, id, ticks); });
    case TypeId::Boolean:
    case TypeId::Decimal:
      return [type, column](Buffer& out, std::int64_t row) {
        out.append(iceberg::to_display(type, data::value_at(*column, row)));
      };
    case TypeId::Time:
    case TypeId::Uuid:
      return [type, column](Buffer& out, std::int64_t row) {
        append_json_string(out, iceberg::to_display(type, data::value_at(*column, row)));
      };
    case TypeId::Fixed:
    case TypeId::Binary:
    case TypeId::Geometry:
    case TypeId::Geography:
      return [column](Buffer& out, std::int64_t row) {
        append_json_string(out, remote::to_base64(std::get<std::string>(data::value_at(*column, row))));
      };
    case TypeId::Unknown:
      return [](Buffer& out, std::int64_t) { out.append("null"); };
    case TypeId::Variant:
    case TypeId::Struct:
      return object_writer(type.id == TypeId::Struct ? type.fields : data::variant_members(),
                           static_cast<const arrow::StructArray&>(*column).fields());
    case TypeId::List:
    case TypeId::Map:
      return entries_writer(type, column);
  }
  std::unreachable();
}

ValueWriter value_writer(const Type& type, const exec::Array& column) {
  ValueWriter present = present_writer(type, column);
  if (column->null_count() == 0) {
    return present;
  }
  return [column, present = std::move(present)](Buffer& out, std::int64_t row) {
    column->IsNull(row) ? out.append("null") : present(out, row);
  };
}

/// A single value as Kafka's StringSerializer would have it: without JSON's quotes and escapes.
ValueWriter text_writer(const Type& type, const exec::Array& column) {
  if (type.id == TypeId::String) {
    return [strings = std::static_pointer_cast<arrow::StringArray>(column)](Buffer& out, std::int64_t row) {
      out.append(strings->GetView(row));
    };
  }
  return [write = present_writer(type, column)](Buffer& out, std::int64_t row) {
    Buffer json;
    write(json, row);
    const std::string_view text = json.view();
    out.append(text.starts_with('"') ? text.substr(1, text.size() - 2) : text);
  };
}

}  // namespace

ValueWriter object_writer(std::span<const iceberg::Field> fields, std::span<const exec::Array> columns) {
  std::vector<std::pair<std::string, ValueWriter>> members;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    Buffer name;
    append_json_string(name, fields[i].name);
    members.emplace_back(fmt::format("{}{}:", i > 0 ? "," : "", name.view()), value_writer(fields[i].type, columns[i]));
  }
  return members_writer('{', std::move(members), '}');
}

ValueWriter key_writer(Encoding::Key style, std::span<const iceberg::Field> fields,
                       std::span<const exec::Array> columns) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (columns[i]->null_count() > 0) {
      throw Error(ErrorKind::Input, "A row has no key, as its '{}' is NULL", printable(fields[i].name))
          .with_hint("Another writer must have put it in the table. Remove it, and run with --resync.");
    }
  }
  if (style != Encoding::Key::Object && fields.size() == 1) {
    return text_writer(fields[0].type, columns[0]);
  }
  if (style != Encoding::Key::TextOrArray) {
    return object_writer(fields, columns);
  }
  std::vector<std::pair<std::string, ValueWriter>> members;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    members.emplace_back(i > 0 ? "," : "", value_writer(fields[i].type, columns[i]));
  }
  return members_writer('[', std::move(members), ']');
}

}  // namespace floeline::sinks
