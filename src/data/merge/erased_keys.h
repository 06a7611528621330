#pragma once

#include <map>

#include "base/hash.h"
#include "base/json/json.h"
#include "exec/rows.h"

namespace floeline::data {

/// The salted hashes of some columns of rows that were erased, by which those are told if they come again.
struct ErasedKeys {
  std::vector<int> columns;
  std::string salt;
  /// A row whose value here is greater than an erased one's is a later row, and no repeat.
  std::optional<int> sequence;
  /// For each hash the greatest such value, as place_in_sequence() gives it. Empty if every row is a repeat.
  std::map<Fingerprint, std::string> up_to;

  /// They are stored, so they must never change.
  [[nodiscard]] std::vector<Fingerprint> hashes_of(const exec::Batch& rows) const;
};

/// Bytes that sort as the values do, and stay the same when an int becomes a long. Empty for NULL.
std::string place_in_sequence(const arrow::Array& column, std::int64_t row);

void to_json(Json& json, const ErasedKeys& keys);
void from_json(const Json& json, ErasedKeys& keys);

/// `on_repeat`, if set, is called from any thread for each batch that loses rows.
exec::RowSourcePtr without_erased(exec::RowSourcePtr rows, std::vector<ErasedKeys> erased,
                                  std::function<void()> on_repeat = {});

}  // namespace floeline::data
