#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/bad_rows.h"
#include "exec/exchange/row_marks.h"
#include "sql/session.h"

namespace floeline::engine {

/// The rows that a change writes, as audits name them. For a row audit they end with an ordinal.
inline const sql::RelationName kWrittenRows{.qualifier = "changes", .name = "written"};

/// An audit that quarantines.
struct RowAudit {
  std::string audit;
  /// For errors.
  std::string place;
  /// Selects the rows of kWrittenRows that fail. It judges each row by itself.
  std::string select;
};

/// How many rows a query gave, and the first few, which may be null.
struct Tally {
  std::int64_t rows = 0;
  exec::Batch sample;

  Tally& operator+=(const Tally& other) {
    rows += other.rows;
    sample = sample ? sample : other.sample;
    return *this;
  }
};
constexpr std::int64_t kSampleRows = 5;

struct FailingRows {
  /// One for each row audit.
  std::vector<Tally> tallies;
  std::vector<exec::Ordinal> failing;
};

/// Sets aside the rows of `written` that fail an audit, each once. The caller binds the audits' other relations.
FailingRows quarantine_rows(sql::Session& session, std::span<const RowAudit> audits, exec::RowSourcePtr written,
                            BadRows& set_aside);

}  // namespace floeline::engine
