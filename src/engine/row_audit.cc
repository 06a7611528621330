#include "engine/row_audit.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "data/columns/row_text.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::engine {
namespace {

exec::BatchStream rows_failing(sql::Session& session, const RowAudit& row_audit) {
  try {
    return session.query(row_audit.select);
  } catch (const Error& error) {
    throw error.at(row_audit.place);
  }
}

}  // namespace

FailingRows quarantine_rows(sql::Session& session, std::span<const RowAudit> row_audits, exec::RowSourcePtr written,
                            BadRows& set_aside) {
  session.bind(kWrittenRows, std::move(written));
  FailingRows failing_rows;
  for (const RowAudit& row_audit : row_audits) {
    Tally& tally = failing_rows.tallies.emplace_back();
    // A row audit gives a row at most once, so only earlier ones can have set it aside.
    std::ranges::sort(failing_rows.failing);
    const std::size_t earlier = failing_rows.failing.size();
    for (exec::BatchStream failing = rows_failing(session, row_audit); const exec::Batch batch = failing();) {
      const exec::Batch rows = exec::unwrap(batch->RemoveColumn(batch->num_columns() - 1));
      tally += {.rows = rows->num_rows(), .sample = exec::head(*exec::rows_of(rows->schema(), {rows}), kSampleRows)};
      for (std::int64_t row = 0; const exec::Ordinal ordinal : exec::int64_values(batch->columns().back())) {
        if (!std::ranges::binary_search(std::span(failing_rows.failing).first(earlier), ordinal)) {
          failing_rows.failing.push_back(ordinal);
          formats::BadRow bad{.file = BadRows::kAuditSource, .reason = "failed the audit " + row_audit.audit};
          data::append_json(bad.bytes, *rows, row);
          set_aside.add(std::move(bad));
        }
        ++row;
      }
    }
  }
  return failing_rows;
}

}  // namespace floeline::engine
