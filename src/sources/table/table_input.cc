#include "sources/table/table_input.h"

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "iceberg/planning/change_plan.h"
#include "iceberg/planning/scan_size.h"
#include "maintenance/indexes/indexes.h"
#include "sources/table/pins.h"

namespace floeline::sources {
namespace {

class TableInput final : public VersionedInput {
 public:
  TableInput(ReadContext& reading, TableReader& reader, TargetInfoPtr target, Use use)
      : VersionedInput(reader.source(), std::move(target), use),
        reading_(reading),
        reader_(reader),
        is_read_whole_(reader.source().settings.is_read_whole),
        since_(reader.offset_at(nullptr)) {
    if (use.reads_changes && is_read_whole_) {
      throw Error(ErrorKind::Config, "The query reads changes.{0}, but the source {0} has mode: full", name())
          .with_hint("Use mode: net_changes.");
    }
    if (use.reads_changes && target_->mode.applies_changes && target_->query->aggregates(changes_relation())) {
      throw Error(ErrorKind::Config,
                  "The query aggregates changes.{}, which holds only a part of each group, so an upsert "
                  "would replace a group's row with that part",
                  name())
          .with_hint("Aggregate {} itself: a sync target recomputes just the groups that changed.", name());
    }
    if (needs_old_snapshot()) {
      reader.renew_head(reading);
    }
  }

  std::optional<std::string> why_cannot_continue(const commit::Offset* stored) const override {
    if (const std::optional<TableOffset> offset = TableOffset::parse(stored)) {
      return needs_old_snapshot() ? reader_.why_unreadable(*offset) : std::nullopt;
    }
    // Starting such a source from nothing would append the whole result again.
    return is_followed && !target_->mode.replaces_rows && !use.reads_changes
               ? std::optional("it has no offset for the source " + name())
               : std::nullopt;
  }

  bool could_own(const commit::Offset& other) const override {
    const std::optional<TableOffset> offset = TableOffset::parse(&other);
    return is_followed && offset && offset->table_uuid == table().metadata->uuid;
  }

  std::optional<commit::Offset> adopt(std::string_view place, const commit::Offset* /*stored*/) const override {
    const iceberg::Snapshot* snapshot = table().metadata->snapshot(parse_integer(place));
    if (snapshot == nullptr) {
      throw Error(ErrorKind::NotFound, "{} has no snapshot {}", table().name, place)
          .with_hint("Choose one that has not expired, or use --adopt recompute.");
    }
    return reader_.offset_when_made(*snapshot).stored();
  }

  bool can_start_from(const commit::Offset* adopted) const override {
    const std::optional<TableOffset> offset = TableOffset::parse(adopted);
    return !is_followed || (offset && !reader_.why_unreadable(*offset));
  }

  void start_from(const commit::PipelineState* previous) override {
    const commit::Offset* stored = commit::find_offset(previous, name());
    is_new_ = stored == nullptr;
    since_ = TableOffset::parse(stored).value_or(since_);
  }

  bool has_moved() const override { return is_followed && since_ != reader_.offset(); }
  bool has_changes() const override { return is_followed && reader_.may_have_changed(since_); }
  bool has_same_schema() const override { return since_.schema_id == schema().id; }
  bool has_only_erased() const override {
    bool has_erased = false;
    for (const iceberg::Snapshot* snapshot : table().metadata->ancestry(reader_.snapshot())) {
      const bool is_erasure = snapshot->summary.contains(commit::kErasureKey);
      if (snapshot->id == since_.snapshot_id ||
          !(is_erasure || snapshot->operation() == "append" || snapshot->operation() == "replace")) {
        return has_erased && snapshot->id == since_.snapshot_id;
      }
      has_erased |= is_erasure;
    }
    return false;
  }

  bool goes_back() const override { return is_followed && since_.sequence_number > reader_.offset().sequence_number; }

  bool is_retyped_since(const commit::Offset* stored) const override {
    const std::optional<TableOffset> offset = TableOffset::parse(stored);
    return offset && reader_.is_retyped_since(*offset);
  }

  std::optional<Obstacle> why_recompute() const override {
    if (is_new_) {
      return Obstacle{fmt::format("the source {} is new", name())};
    }
    if (const auto reason = reader_.why_unreadable(since_)) {
      return Obstacle{*reason};
    }
    return has_same_schema() ? std::nullopt
                             : std::optional(Obstacle{fmt::format("the schema of {} changed", table().name)});
  }

  std::optional<Obstacle> why_not_by_changes() const override {
    return is_read_whole_
               ? std::optional(Obstacle{fmt::format("the source {} has mode: full", name()), "Use mode: net_changes."})
               : std::nullopt;
  }

  void explain(Extent extent, Explanation& explanation) const override {
    const Context& context = reading_.context;
    explanation.to_snapshot = commit::id_of(reader_.snapshot());
    if (extent != Extent::Everything && has_changes()) {
      explanation.read = "changes";
      explanation.from_snapshot = since_.snapshot_id;
      for (const iceberg::ChangedFile& changed : iceberg::plan_changes(
               context, table(), table().metadata->snapshot(since_.snapshot_id), reader_.snapshot())) {
        ++explanation.files;
        explanation.bytes += changed.file.size_bytes;
      }
    } else if (use.reads_rows && extent >= Extent::Changes) {
      explanation.read = "whole";
      const iceberg::ScanSize size = iceberg::measure_scan(context, table(), reader_.snapshot(), schema(),
                                                           target_->query->filter_on(relation(), schema()));
      explanation.files = size.files;
      explanation.bytes = size.bytes;
    }
  }

  void bind(sql::Session& session, const sql::Query& query, const Batch& /*batch*/) const override {
    if (use.reads_rows) {
      session.bind(relation(), reader_.whole(query.filter_on(relation(), schema())));
    }
    if (use.reads_changes) {
      session.bind(changes_relation(), exec::lazy_rows(data::with_change_type(data::to_arrow(schema().fields)), 0,
                                                       [this] { return VersionedInput::changes().all(); }));
    }
  }

  bool is_clustered_by(iceberg::FieldId field) const override {
    return std::ranges::contains(table().metadata->spec().fields, field, &iceberg::PartitionField::source_id) ||
           std::ranges::contains(table().metadata->sort_order().fields, field, &iceberg::SortField::source_id);
  }

  const iceberg::Schema& schema() const override { return reader_.schema(); }
  std::vector<std::string> identifier() const override { return reader_.identifier_names(); }
  std::vector<iceberg::FieldId> unique_by() const override { return reader_.unique_by(since_); }
  std::vector<iceberg::Field> known_columns() const override { return schema().fields; }
  std::vector<iceberg::Field> typed_columns() const override { return schema().fields; }
  exec::RowSourcePtr whole_before() const override { return reader_.whole_at(since_); }

  SourceSize size(const iceberg::Expression& filter, std::span<const int> columns) const override {
    return reader_.size(why_recompute() ? reader_.offset() : since_, filter, columns);
  }

  exec::RowSourcePtr whole(const iceberg::Expression& filter,
                           const std::optional<engine::KeyMatch>& match) const override {
    return reader_.whole(filter, match);
  }

  const data::RowDiff& changes(const std::vector<int>& columns, const std::vector<int>& key) const override {
    return reader_.changes(since_, columns, key);
  }

  void check_result(const arrow::Schema& result) const override {
    if (use.reads_changes && target_->mode.applies_changes && result.GetFieldIndex(data::kChangeTypeColumn) < 0) {
      throw Error(ErrorKind::Config,
                  "The query reads changes.* but does not pass {} on, so deleted rows would be written back",
                  data::kChangeTypeColumn)
          .with_hint("Add {} to the select list.", data::kChangeTypeColumn);
    }
  }

  std::optional<exec::RowSourcePtr> deleted_since(const commit::Offset* earlier) const override {
    const std::optional<TableOffset> then = TableOffset::parse(earlier);
    if (!use.reads_changes || then == since_) {
      return nullptr;
    }
    const iceberg::Snapshot* from = then ? table().metadata->snapshot(then->snapshot_id) : nullptr;
    const iceberg::Snapshot* to = table().metadata->snapshot(since_.snapshot_id);
    if (from == nullptr || to == nullptr) {
      return std::nullopt;
    }
    const data::RowDiff diff = reading_.engine.local().net_changes(table(), from, to, schema(), {}, {});
    return diff.counts.deleted == 0 ? nullptr : diff.removed;
  }

  std::optional<commit::Offset> store_offset(const iceberg::Table& /*target*/) const override {
    return is_followed ? std::optional(reader_.offset().stored()) : std::nullopt;
  }

  void before_reading(const iceberg::Table& target) const override {
    if (needs_old_snapshot() && !reading_.is_preview) {
      pin_before_long_read(reading_, owner(target), reader_, since_.snapshot_id);
    }
  }

  bool before_publishing(const iceberg::Table& target) const override {
    if (needs_old_snapshot()) {
      set_pin(reading_, owner(target), reader_);
    }
    return true;
  }

  void after_publishing(const iceberg::Table& target) const override {
    if (needs_old_snapshot()) {
      remove_old_pins(reading_, owner(target), reader_);
    }
    const config::TableRef& name = reader_.source().settings.table;
    maintenance::report_to_table(reading_.context,
                                 {.catalog = &reading_.catalogs.of(name), .name = name.name, .table = table()},
                                 reading_.engine.index_notes().take(*table().metadata));
  }

 private:
  [[nodiscard]] const iceberg::Table& table() const { return reader_.table(); }

  /// Whether the next run reads the snapshot that this one stops at. An append subtracts the result that it gave.
  [[nodiscard]] bool needs_old_snapshot() const {
    return is_followed && (!is_read_whole_ || !target_->mode.replaces_rows);
  }

  [[nodiscard]] PinOwner owner(const iceberg::Table& target) const {
    return {.table = target, .name = target_->name(), .is_new = !target_->exists()};
  }

  ReadContext& reading_;
  TableReader& reader_;
  bool is_read_whole_;
  TableOffset since_;
  /// The target has no offset for it.
  bool is_new_ = false;
};

}  // namespace

std::unique_ptr<Input> open_table_input(ReadContext& reading, TableReader& reader, TargetInfoPtr target, Use use) {
  return std::make_unique<TableInput>(reading, reader, std::move(target), use);
}

}  // namespace floeline::sources
