#include "sources/erased_rows.h"

#include <algorithm>
#include <atomic>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/scan/table_scan.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"

namespace floeline::sources {
namespace {

using iceberg::Field;

constexpr std::array<std::string_view, 3> kPlaceNames = {"target", "kept-rows", "quarantine"};

Json ids_and_names(std::span<const Field> fields) {
  Json list = Json::array();
  for (const Field& field : fields) {
    list.push_back({field.id, field.name});
  }
  return list;
}

std::vector<Field> fields_named_in(const Json& list) {
  std::vector<Field> fields;
  for (const Json& field : list) {
    fields.push_back({.id = field.at(0), .name = field.at(1)});
  }
  return fields;
}

std::string description_of(const ErasedGroup& group) {
  return dump_json(
      {{"place", kPlaceNames.at(std::to_underlying(group.place))},
       {"salt", group.salt},
       {"columns", ids_and_names(group.columns)},
       {"sequence", ids_and_names(group.sequence ? std::span(&*group.sequence, 1) : std::span<const Field>())},
       {"in-place-of", ids_and_names(group.in_place_of)}});
}

ErasedGroup group_described_by(const std::string& text) {
  const Json json = Json::parse(text);
  ErasedGroup group{.place = static_cast<ErasedGroup::Place>(
                        std::ranges::find(kPlaceNames, json.at("place").get<std::string>()) - kPlaceNames.begin()),
                    .salt = json.at("salt"),
                    .columns = fields_named_in(json.at("columns")),
                    .in_place_of = fields_named_in(json.at("in-place-of"))};
  for (Field& field : fields_named_in(json.at("sequence"))) {
    group.sequence = std::move(field);
  }
  return group;
}

void raise_to(std::map<Fingerprint, std::string>& up_to, const Fingerprint& hash, const std::string& sequence) {
  std::string& greatest = up_to[hash];
  greatest = std::max(greatest, sequence);
}

/// Nothing if one of them is gone.
std::optional<std::vector<int>> places_among(std::span<const Field> fields, std::span<const Field> wanted) {
  std::vector<int> places;
  for (const Field& field : wanted) {
    auto found = field.id == 0 ? fields.end() : std::ranges::find(fields, field.id, &Field::id);
    if (found == fields.end()) {
      found = std::ranges::find_if(fields,
                                   [&](const Field& other) { return equals_ignoring_case(other.name, field.name); });
    }
    if (found == fields.end()) {
      return std::nullopt;
    }
    places.push_back(static_cast<int>(found - fields.begin()));
  }
  return places;
}

}  // namespace

void ErasedGroup::add(const exec::RowSource& rows) {
  const data::ErasedKeys keys{.columns = exec::leading_columns(columns.size()), .salt = salt};
  exec::for_each_batch(rows, [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; const Fingerprint& hash : keys.hashes_of(batch)) {
      raise_to(up_to, hash, sequence ? data::place_in_sequence(*batch->columns().back(), row++) : "");
    }
  });
}

std::vector<Field> erased_columns() {
  return {{.id = 1, .name = "group", .type = {.id = iceberg::TypeId::String}},
          {.id = 2, .name = "hash", .type = {.id = iceberg::TypeId::Binary}},
          {.id = 3, .name = "up_to", .type = {.id = iceberg::TypeId::Binary}}};
}

exec::RowSourcePtr erased_rows_of(std::span<const ErasedGroup> groups) {
  const std::vector<Field> fields = erased_columns();
  std::vector<exec::Batch> batches;
  for (const ErasedGroup& group : groups) {
    for (const auto& some : group.up_to | std::views::chunk(8192)) {
      std::vector<iceberg::Value> hashes;
      std::vector<iceberg::Value> sequences;
      for (const auto& [hash, sequence] : some) {
        hashes.emplace_back(std::string(bytes_of(hash)));
        sequences.emplace_back(sequence);
      }
      batches.push_back(arrow::RecordBatch::Make(
          data::to_arrow(fields), std::ssize(hashes),
          {exec::repeated_string(description_of(group), std::ssize(hashes)), data::array_of(fields[1].type, hashes),
           data::array_of(fields[2].type, sequences)}));
    }
  }
  return exec::rows_of(data::to_arrow(fields), std::move(batches));
}

std::shared_ptr<const ErasedRows> ErasedRows::read(const Context& context, catalog::Catalog& catalog,
                                                   catalog::TableName name, const iceberg::TableMetadata& metadata) {
  const std::string target = name.to_string();
  name.table += kErasedSuffix;
  const std::optional<iceberg::Table> table =
      metadata.properties.contains(kErasedProperty) ? catalog.find(name) : std::nullopt;
  if (!table) {
    return nullptr;
  }
  if (table->metadata->property(kErasedProperty, "") != kErasedVersion) {
    throw Error(ErrorKind::Unsupported,
                "What was erased from {} belongs in {}, which is another table or a later release's", target,
                table->name)
        .with_hint("Rename that table, or use the release that wrote it.");
  }
  std::map<std::string, ErasedGroup, std::less<>> described;
  exec::for_each_batch(*data::scan_table(context, *table, table->metadata->head(), table->metadata->schema()),
                       [&](const exec::Batch& batch) {
                         for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                           const auto bytes = [&](int column) {
                             return static_cast<const arrow::BinaryArray&>(*batch->column(column)).GetView(row);
                           };
                           auto group = described.find(bytes(0));
                           if (group == described.end()) {
                             group = described.emplace(bytes(0), group_described_by(std::string(bytes(0)))).first;
                           }
                           if (bytes(1).size() != sizeof(Fingerprint)) {
                             throw Error(ErrorKind::Corrupt, "{} is damaged", table->name)
                                 .with_hint("Restore it, or drop it and erase again.");
                           }
                           raise_to(group->second.up_to, load<Fingerprint>(bytes(1).data()), std::string(bytes(2)));
                         }
                       });
  const auto erased = std::make_shared<ErasedRows>();
  erased->groups.assign_range(std::views::as_rvalue(std::views::values(described)));
  erased->tell_of_repeat_ = [&events = context.events, target, has_told = std::make_shared<std::atomic<bool>>()] {
    if (!has_told->exchange(true)) {
      events.warn("Rows that were erased from {0} came again, and are left out. To let them in, drop {0}{1}.", target,
                  kErasedSuffix);
    }
  };
  return erased;
}

exec::RowSourcePtr ErasedRows::leave_out(exec::RowSourcePtr rows, ErasedGroup::Place place,
                                         std::span<const Field> fields) const {
  std::vector<data::ErasedKeys> keys;
  for (const ErasedGroup& group : groups) {
    const auto columns = group.place == place ? places_among(fields, group.columns) : std::nullopt;
    if (columns && (group.in_place_of.empty() || !places_among(fields, group.in_place_of))) {
      const auto sequence = group.sequence ? places_among(fields, {&*group.sequence, 1}) : std::nullopt;
      keys.push_back({.columns = *columns,
                      .salt = group.salt,
                      .sequence = sequence.transform([](const auto& one) { return one.front(); }),
                      .up_to = group.up_to});
    }
  }
  return data::without_erased(std::move(rows), std::move(keys), tell_of_repeat_);
}

}  // namespace floeline::sources
