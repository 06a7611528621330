#include "data/merge/erased_keys.h"

#include <set>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/json/json_optional.h"
#include "data/columns/row_hashes.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"

namespace floeline::data {

std::vector<Fingerprint> ErasedKeys::hashes_of(const exec::Batch& rows) const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    names.push_back(salt + std::to_string(i));
  }
  return row_hashes(exec::select_columns(rows, columns), names);
}

std::string place_in_sequence(const arrow::Array& column, std::int64_t row) {
  std::string bytes;
  if (column.type_id() == arrow::Type::INT32 && column.IsValid(row)) {
    exec::append_sortable(bytes, *exec::int64_array({static_cast<const arrow::Int32Array&>(column).Value(row)}), 0);
  } else {
    exec::append_sortable(bytes, column, row);
  }
  return bytes;
}

void to_json(Json& json, const ErasedKeys& keys) {
  json = {{"columns", keys.columns}, {"salt", keys.salt}, {"sequence", json_or_null(keys.sequence)}};
  Json& hashes = json["hashes"] = Json::array();
  for (const auto& [hash, sequence] : keys.up_to) {
    hashes.push_back({hash.low, hash.high, std::vector<std::uint8_t>(sequence.begin(), sequence.end())});
  }
}

void from_json(const Json& json, ErasedKeys& keys) {
  keys = {.columns = json.at("columns"), .salt = json.at("salt"), .sequence = optional_from<int>(json.at("sequence"))};
  for (const Json& entry : json.at("hashes")) {
    keys.up_to[{entry.at(0), entry.at(1)}].assign_range(entry.at(2).get<std::vector<std::uint8_t>>());
  }
}

exec::RowSourcePtr without_erased(exec::RowSourcePtr rows, std::vector<ErasedKeys> erased,
                                  std::function<void()> on_repeat) {
  if (erased.empty()) {
    return rows;
  }
  const Json task_spec = {{"op", "without-erased"}, {"erased", erased}};
  const auto leave_out = [erased = std::move(erased), on_repeat = std::move(on_repeat)](const exec::Batch& batch) {
    std::set<std::int32_t> repeats;
    for (const ErasedKeys& keys : erased) {
      for (std::int32_t row = 0; const Fingerprint& hash : keys.hashes_of(batch)) {
        if (const auto found = keys.up_to.find(hash); found != keys.up_to.end()) {
          const bool is_ordered = keys.sequence && !found->second.empty();
          // A delete may have no sequence value, and is then meant for a row that has come since.
          const std::string sequence = is_ordered ? place_in_sequence(*batch->column(*keys.sequence), row) : "";
          if (!is_ordered || (!sequence.empty() && sequence <= found->second)) {
            repeats.insert(row);
          }
        }
        ++row;
      }
    }
    if (!repeats.empty() && on_repeat) {
      on_repeat();
    }
    return exec::drop(batch, std::vector(std::from_range, repeats));
  };
  exec::SchemaPtr schema = rows->schema();
  return exec::map_rows(std::move(rows), std::move(schema), leave_out, task_spec);
}

}  // namespace floeline::data
