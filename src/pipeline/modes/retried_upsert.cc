#include "pipeline/modes/retried_upsert.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/audits/waiting_list.h"
#include "pipeline/publish/publication.h"

namespace floeline::pipeline {
namespace {

exec::RowSourcePtr deletes_in(const exec::RowSourcePtr& changes) {
  return exec::map_rows(changes, changes->schema(), [](const exec::Batch& batch) {
    const auto& types = static_cast<const arrow::BinaryArray&>(*batch->columns().back());
    std::vector<std::int32_t> deletes;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      if (types.GetView(row) == data::to_string(data::ChangeType::Delete)) {
        deletes.push_back(row);
      }
    }
    return exec::keep(batch, deletes);
  });
}

class RetriedUpsert final : public engine::Changes {
 public:
  RetriedUpsert(const Environment& environment, const TargetTable& target, data::MergeRules rules,
                std::function<exec::Batch()> waiting)
      : environment_(environment), target_(target), rules_(std::move(rules)), waiting_(std::move(waiting)) {}

  [[nodiscard]] const data::MergeRules& rules() const override { return all_ ? all_->rules() : rules_; }

  void add(const exec::RowSourcePtr& rows) override {
    const exec::RowSourcePtr kept = environment_.engine->keep("Querying", rows);
    if (kept->estimated_rows() > 0) {
      const bool has_change_types = kept->schema()->num_fields() > width() + (has_parts() ? 1 : 0);
      row_count_ += kept->estimated_rows();
      added_.push_back(has_change_types ? kept : data::all_as(data::ChangeType::Insert, kept));
    }
  }

  [[nodiscard]] std::int64_t row_count() const override { return all_ ? all_->row_count() : row_count_; }

  void finish() override {
    exec::Batch waiting = waiting_();
    // A patch, or a row that lacks columns, is laid over the waiting row. So may a record be that wins by coming later.
    const bool folds = rules_.rows_are_partial || !rules_.lacked_by_part.empty();
    if (!rules_.later_wins || rules_.deletes_yield) {
      for (const exec::RowSourcePtr& later : added_) {
        waiting = without_superseded(waiting, target_, folds ? deletes_in(later) : later);
      }
    }
    // The waiting rows are whole, and so a part of their own.
    data::MergeRules rules = rules_;
    if (!rules.lacked_by_part.empty()) {
      rules.lacked_by_part.emplace(rules.lacked_by_part.begin());
    }
    all_ = new_changes(environment_, target_, std::move(rules), row_count_ + waiting->num_rows());
    all_->add(as_part(0, data::all_as(data::ChangeType::Insert, environment_.engine->share(source_of(waiting)))));
    for (const exec::RowSourcePtr& later : std::exchange(added_, {})) {
      const std::int64_t part = has_parts() ? exec::int64_values(exec::head(*later, 1)->column(width())).front() : 0;
      all_->add(as_part(part + 1, later));
    }
    all_->finish();
  }

  [[nodiscard]] std::int64_t delete_count() const override {
    std::int64_t count = all_ ? all_->delete_count() : 0;
    for (const exec::RowSourcePtr& rows : added_) {
      exec::for_each_batch(*deletes_in(exec::select_columns(rows, {rows->schema()->num_fields() - 1})),
                           [&](const exec::Batch& deletes) { count += deletes->num_rows(); });
    }
    return count;
  }

  engine::SideRows resolve_order(const data::OrderingOptions& terms, const engine::Lookups& lookups) override {
    return all().resolve_order(terms, lookups);
  }
  void merge(const iceberg::Table& table, const iceberg::Snapshot* base, const data::Ownership& ownership) override {
    all().merge(table, base, ownership);
  }
  [[nodiscard]] const data::ChangeCounts& counts() const override { return all().counts(); }
  [[nodiscard]] exec::RowSourcePtr rows_to_write() const override { return all().rows_to_write(); }
  std::vector<engine::Tally> quarantine_failing(sql::Session& session, std::span<const engine::RowAudit> row_audits,
                                                engine::BadRows& set_aside) override {
    return all().quarantine_failing(session, row_audits, set_aside);
  }
  [[nodiscard]] bool withholds_rows() const override { return all().withholds_rows(); }
  iceberg::FileChanges write() override { return all().write(); }
  std::optional<iceberg::FileChanges> remap(const data::WrittenChange& change, const iceberg::Table& table,
                                            std::span<const iceberg::FieldId> unique_by) override {
    return all().remap(change, table, unique_by);
  }
  std::string save(const iceberg::Table& table) override { return all().save(table); }

 private:
  [[nodiscard]] int width() const { return static_cast<int>(target_.schema().fields.size()); }
  /// Whether the added rows, each call's of one part, have its number.
  [[nodiscard]] bool has_parts() const { return rules_.lacked_by_part.size() > 1; }

  [[nodiscard]] engine::Changes& all() const {
    ensure(all_ != nullptr, "the change set is finished");
    return *all_;
  }

  /// With the part's number before `_change_type`, if the rules have parts.
  [[nodiscard]] exec::RowSourcePtr as_part(std::int64_t part, exec::RowSourcePtr rows) const {
    if (rules_.lacked_by_part.empty()) {
      return rows;
    }
    const exec::SchemaPtr schema = data::to_arrow(data::with_part_column(target_.schema(), 2).fields);
    std::vector<int> places = exec::leading_columns(width());
    places.insert(places.end(), {rows->schema()->num_fields(), rows->schema()->num_fields() - 1});
    return exec::rearrange(
        std::move(rows), data::with_change_type(schema), std::move(places),
        arrow::RecordBatch::Make(arrow::schema({schema->fields().back()}), 1, {exec::int64_array({part})}));
  }

  const Environment& environment_;
  const TargetTable& target_;
  data::MergeRules rules_;
  std::function<exec::Batch()> waiting_;
  /// Each with `_change_type`.
  std::vector<exec::RowSourcePtr> added_;
  std::int64_t row_count_ = 0;
  std::unique_ptr<engine::Changes> all_;
};

}  // namespace

std::unique_ptr<engine::Changes> upsert_after(const Environment& environment, const TargetTable& target,
                                              data::MergeRules rules, std::function<exec::Batch()> waiting) {
  return std::make_unique<RetriedUpsert>(environment, target, std::move(rules), std::move(waiting));
}

}  // namespace floeline::pipeline
