#pragma once

// Hashes by which a row is found again in its table. They are stored, so they must never change. A row keeps its hash
// when a column or a member is added, and when a type widens.

#include "base/hash.h"
#include "exec/rows.h"

namespace floeline::data {

constexpr const char* kRowHashColumn = "_floeline_hash";
/// The other half of the hash, which is not stored. It tells apart two rows whose first halves collide.
constexpr const char* kRowCheckColumn = "_floeline_check";
constexpr const char* kRowHashesColumn = "row_hashes";

/// `names` has a name for each of the leading columns, under which it is hashed, or "" to leave it out.
std::vector<Fingerprint> row_hashes(const exec::Batch& rows, std::span<const std::string> names);

/// The rows, with kRowHashColumn and kRowCheckColumn last.
exec::RowSourcePtr with_row_hashes(const exec::RowSourcePtr& rows, const std::vector<std::string>& names);

/// Two columns: `group`, which is a column of type long, and in kRowHashesColumn a list of hashes of rows that have
/// that value there. A value may come several times.
exec::RowSourcePtr row_hashes_by(const exec::RowSourcePtr& rows, const std::vector<std::string>& names, int group);

}  // namespace floeline::data
