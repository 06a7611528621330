#include "data/merge/merge.h"

#include "data/merge/merge_probe.h"
#include "data/merge/merge_write.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

TableScan rows_to_probe(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* base,
                        const ChangeSet& changes, const Ownership& ownership, RowLocator* locator) {
  ScanOptions options{.filter = probe_filter(changes.rules(), changes.identifier_filter(), ownership)};
  std::vector<iceberg::LiveFile> files;
  if (options.filter.op != iceberg::Expression::Op::False) {
    files = iceberg::plan_scan(context, table, base, changes.schema(), options.filter);
  }
  if (locator != nullptr && !files.empty() && ownership.is_empty() && !changes.rules().identifier.empty() &&
      changes.row_count() <= RowLocator::kMostKeys) {
    std::vector<std::uint64_t> hashes;
    for (std::size_t bucket = 0; bucket < changes.keys().bucket_count(); ++bucket) {
      changes.keys().for_each(bucket, [&](const exec::Record& record) { hashes.push_back(record.hash); });
    }
    options.only = locator->narrow(table, changes.identifier_fields(), std::move(hashes), files);
  }
  return {context, table, changes.schema(), std::move(files), std::move(options)};
}

/// A change set's rows: all of them or, given a resolution, only those that are to be written.
class ChangeSetRows final : public exec::RowSource {
 public:
  ChangeSetRows(const ChangeSet& changes, const Resolution* resolution) : changes_(changes), resolution_(resolution) {
    for (const auto& [key, partition] : changes.partitions()) {
      for (const auto& [first, stored] : partition.batches) {
        batches_.push_back(&stored);
      }
    }
  }

  [[nodiscard]] exec::SchemaPtr schema() const override { return changes_.store().schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override {
    return resolution_ == nullptr ? changes_.row_count() : resolution_->counts.inserted + resolution_->counts.updated;
  }
  [[nodiscard]] std::size_t split_count() const override { return batches_.size(); }
  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    const exec::Batch batch = changes_.store().get(*batches_[split]);
    const exec::Batch selected = exec::select_columns(batch, columns);
    return exec::stream_of(resolution_ == nullptr ? selected
                                                  : exec::keep(selected, resolution_->written_rows_of(batch)));
  }

 private:
  const ChangeSet& changes_;
  const Resolution* resolution_;
  std::vector<const exec::StoredBatch*> batches_;
};

std::optional<DiscriminatingColumn> find_discriminating_column(const Context& context, const TableScan& stored,
                                                               const ChangeSet& changes, const Ownership& ownership) {
  const MergeRules& rules = changes.rules();
  // When the whole table is recomputed most rows are unchanged, so a discriminating column would rule out few.
  if (rules.identifier.empty() || rules.compared.size() != changes.schema().fields.size() || ownership.whole_table ||
      !DiscriminatingColumn::is_worth_finding(context, changes.row_count(), stored.estimated_rows())) {
    return std::nullopt;
  }
  return DiscriminatingColumn::find(context, stored, ChangeSetRows(changes, nullptr), rules.identifier);
}

}  // namespace

Merge::Merge(const Context& context, iceberg::Table table, const iceberg::Snapshot* base, const ChangeSet& changes,
             const Ownership& ownership, const exec::RowMarks& withheld, RowLocator* locator)
    : context_(context),
      table_(std::move(table)),
      changes_(changes),
      stored_(rows_to_probe(context, table_, base, changes, ownership, locator)),
      deletions_(context, stored_.files().size()),
      resolution_(decide(ownership, withheld)) {}

Resolution Merge::decide(const Ownership& ownership, const exec::RowMarks& withheld) {
  const bool has_row_ids = table_.metadata->format_version >= 3;
  exec::HashExchange candidates(context_, changes_.keys().bucket_count());
  const std::optional<DiscriminatingColumn> discriminating =
      find_discriminating_column(context_, stored_, changes_, ownership);
  probe(context_, stored_, has_row_ids, changes_, ownership, discriminating ? &*discriminating : nullptr, candidates,
        deletions_);
  return resolve(context_, changes_, !ownership.is_empty(), withheld, has_row_ids, candidates, deletions_);
}

exec::RowSourcePtr Merge::rows_to_write() const { return std::make_shared<ChangeSetRows>(changes_, &resolution_); }

iceberg::FileChanges Merge::write(WriteLog* log) const {
  return write_merge(context_, table_, changes_, resolution_, stored_, deletions_, log);
}

}  // namespace floeline::data
