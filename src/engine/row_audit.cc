#include "engine/row_audit.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "data/columns/row_text.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::engine {
namespace {

exec::BatchStream rows_failing(sql::Session& session, const RowAudit& audit) {
  try {
    return session.query(audit.select);
  } catch (const Error& error) {
    throw error.at(audit.place);
  }
}

}  // namespace

FailingRows quarantine_rows(sql::Session& session, std::span<const RowAudit> audits, exec::RowSourcePtr written,
                            BadRows& set_aside) {
  session.bind(kWrittenRows, std::move(written));
  FailingRows result;
  for (const RowAudit& audit : audits) {
    Tally& tally = result.tallies.emplace_back();
    // An audit gives a row at most once, so only earlier audits can have set it aside.
    std::ranges::sort(result.failing);
    const std::size_t earlier = result.failing.size();
    for (exec::BatchStream stream = rows_failing(session, audit); const exec::Batch batch = stream();) {
      const exec::Batch rows = exec::unwrap(batch->RemoveColumn(batch->num_columns() - 1));
      tally += {.rows = rows->num_rows(), .sample = exec::head(*exec::rows_of(rows->schema(), {rows}), kSampleRows)};
      for (std::int64_t row = 0; const exec::Ordinal ordinal : exec::int64_values(batch->columns().back())) {
        if (!std::ranges::binary_search(std::span(result.failing).first(earlier), ordinal)) {
          result.failing.push_back(ordinal);
          formats::BadRow bad{.file = BadRows::kAuditSource, .reason = "failed the audit " + audit.audit};
          data::append_json(bad.bytes, *rows, row);
          set_aside.add(std::move(bad));
        }
        ++row;
      }
    }
  }
  return result;
}

}  // namespace floeline::engine
