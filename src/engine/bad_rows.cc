#include "engine/bad_rows.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"

namespace floeline::engine {
namespace {

/// Rows that the driver set aside are only in its memory, so their task spec holds the rows themselves.
class CarriedRows final : public exec::RowSource {
 public:
  explicit CarriedRows(std::shared_ptr<exec::RowBuckets> rows) : rows_(std::move(rows)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return rows_->schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return 1; }
  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    return rows_->open(split, columns);
  }

 private:
  [[nodiscard]] Json describe(std::size_t /*first*/, std::size_t /*count*/) const override {
    return {{"op", "batch"}, {"batch", exec::batch_to_json(rows_->whole(0))}};
  }

  std::shared_ptr<exec::RowBuckets> rows_;
};

}  // namespace

exec::SchemaPtr BadRows::schema() {
  return arrow::schema(
      {{"source", arrow::utf8()}, {"line", arrow::int64()}, {"reason", arrow::utf8()}, {"raw", arrow::binary()}});
}

BadRows::BadRows(const Context& context) : own_(std::make_shared<exec::RowBuckets>(context, schema(), 1)) {}

void BadRows::add(exec::RowSourcePtr rows, const std::string& example) {
  if (is_closed_) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  example_ = count_ == 0 ? example : example_;
  count_ += rows->estimated_rows();
  others_.push_back(std::move(rows));
}

void BadRows::add(formats::BadRow row) {
  constexpr std::size_t kBatchBytes = std::size_t{4} << 20;
  if (is_closed_) {
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (count_++ == 0) {
    example_ = row.file != kAuditSource ? fmt::format("{}:{}: {}", row.file, row.line, row.reason)
                                        : fmt::format("{}: {}", row.reason, printable(row.bytes, 200));
  }
  pending_bytes_ += sizeof row + row.reason.size() + row.bytes.size();
  pending_.push_back(std::move(row));
  if (pending_bytes_ >= kBatchBytes) {
    flush();
  }
}

void BadRows::flush() {
  arrow::StringBuilder sources;
  arrow::Int64Builder lines;
  arrow::StringBuilder reasons;
  arrow::BinaryBuilder raw;
  for (const formats::BadRow& row : pending_) {
    exec::check(sources.Append(printable(row.file, SIZE_MAX)));
    exec::check(row.file != kAuditSource ? lines.Append(row.line) : lines.AppendNull());
    exec::check(reasons.Append(printable(row.reason, SIZE_MAX)));
    exec::check(raw.Append(row.bytes));
  }
  own_->add(0, arrow::RecordBatch::Make(own_->schema(), std::ssize(pending_),
                                        {exec::unwrap(sources.Finish()), exec::unwrap(lines.Finish()),
                                         exec::unwrap(reasons.Finish()), exec::unwrap(raw.Finish())}));
  pending_.clear();
  pending_bytes_ = 0;
}

exec::RowSourcePtr BadRows::rows() {
  const std::scoped_lock lock(mutex_);
  flush();
  std::vector<exec::RowSourcePtr> all = others_;
  if (own_->estimated_rows() > 0) {
    all.push_back(std::make_shared<CarriedRows>(own_));
  }
  return exec::concatenate(schema(), std::move(all));
}

}  // namespace floeline::engine
