#include "iceberg/metadata/partition.h"

#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "base/error.h"
#include "iceberg/types/calendar.h"
#include "iceberg/types/value_text.h"

namespace floeline::iceberg {
namespace {

// A name and a value together stay well below the 255 bytes that a folder's name may have.
constexpr std::size_t kMaxPathNameBytes = 80;
constexpr std::size_t kMaxPathValueBytes = 120;

// Escapes text as Java's URLEncoder does, and stops once it has `max_bytes`.
std::string form_encode(std::string_view text, std::size_t max_bytes) {
  std::string out;
  for (const char c : text) {
    if (out.size() >= max_bytes) {
      break;
    }
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
        std::string_view(".-*_").contains(c)) {
      out += c;
    } else {
      out += c == ' ' ? "+" : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return out;
}

std::string display_partition_value(const Transform& transform, const Type& type, const Value& value) {
  if (const auto* count = std::get_if<std::int64_t>(&value)) {
    switch (transform.kind) {
      case Transform::Kind::Year:
        return format_year(kEpochYear + *count);
      case Transform::Kind::Month:
        return fmt::format("{}-{:02}", format_year(kEpochYear + floor_div(*count, 12)), floor_mod(*count, 12) + 1);
      case Transform::Kind::Hour:
        return fmt::format("{}-{:02}", to_display({.id = TypeId::Date}, floor_div(*count, 24)), floor_mod(*count, 24));
      default:
        break;
    }
  }
  return to_display(type, value);
}

}  // namespace

bool PartitionSpec::is_unpartitioned() const {
  return std::ranges::all_of(fields,
                             [](const PartitionField& field) { return field.transform.kind == Transform::Kind::Void; });
}

std::string partition_key(int spec_id, const Partition& partition) {
  std::string key(bytes_of(spec_id));
  for (const Value& value : partition) {
    key += static_cast<char>(value.index());
    std::visit(
        [&]<typename T>(const T& held) {
          if constexpr (std::is_same_v<T, std::string>) {
            key.append(bytes_of(held.size())).append(held);
          } else if constexpr (std::is_same_v<T, double>) {
            key += bytes_of(std::isnan(held) ? double{NAN} : held);
          } else if constexpr (!std::is_same_v<T, std::monostate>) {
            key += bytes_of(held);
          }
        },
        value);
  }
  return key;
}

std::string partition_path(const PartitionSpec& spec, std::span<const Type> types, const Partition& partition) {
  ensure(types.size() == spec.fields.size() && partition.size() == types.size(), "a partition matches its spec");
  std::string path;
  for (std::size_t i = 0; i < partition.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    path +=
        fmt::format("{}{}={}", i == 0 ? "" : "/", form_encode(field.name, kMaxPathNameBytes),
                    form_encode(display_partition_value(field.transform, types[i], partition[i]), kMaxPathValueBytes));
  }
  return path;
}

}  // namespace floeline::iceberg
