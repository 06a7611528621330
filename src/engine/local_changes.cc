#include "engine/local_changes.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "data/merge/key_lookup.h"
#include "data/merge/merge.h"
#include "data/merge/saved_rows.h"
#include "engine/merge_checkpoint.h"

namespace floeline::engine {
namespace {

constexpr int kSavedChangesVersion = 1;

class LocalChanges final : public Changes {
 public:
  LocalChanges(const Context& context, data::IndexNotes& notes, std::unique_ptr<data::ChangeSet> rows,
               Checkpoint* checkpoint, std::vector<exec::Ordinal> withheld)
      : context_(context), notes_(notes), rows_(std::move(rows)), withheld_(std::move(withheld)) {
    if (checkpoint != nullptr) {
      checkpoint_ = std::make_unique<MergeCheckpoint>(context, *checkpoint, *rows_);
    }
  }

  [[nodiscard]] const data::MergeRules& rules() const override { return rows_->rules(); }

  void add(const exec::RowSourcePtr& rows) override { rows_->add(*rows); }

  void add_step(const std::string& step, const std::function<exec::RowSourcePtr()>& rows) override {
    const auto produce = [&] { add(rows()); };
    checkpoint_ ? checkpoint_->add_step(step, produce) : produce();
  }

  [[nodiscard]] std::int64_t row_count() const override { return rows_->row_count(); }
  [[nodiscard]] std::int64_t delete_count() const override { return rows_->delete_count(); }
  void finish() override { rows_->finish(); }

  SideRows resolve_order(const data::OrderingOptions& options, const Lookups& lookups) override {
    data::OrderedChanges ordered = data::resolve_order(context_, *rows_, options, earlier(lookups));
    if (const std::optional<data::Versions>& folded = ordered.versions) {
      return {.incomplete = folded->incomplete, .versions = folded->versions, .events = folded->events};
    }
    if (!ordered.patched) {
      withheld_ = std::move(ordered.outdated);
      return {.tombstones = ordered.tombstones};
    }
    // A checkpoint names files after the rows that arrived, but patched rows depend on the stored ones too.
    checkpoint_.reset();
    rows_ =
        std::make_unique<data::ChangeSet>(context_, data::without_part_column(rows_->schema(), rules()), rows_->spec(),
                                          rules().after_folding(), ordered.patched->rows->estimated_rows());
    rows_->add(*ordered.patched->rows);
    rows_->finish();
    return {.tombstones = ordered.tombstones,
            .sequences = ordered.patched->sequences,
            .incomplete = ordered.patched->incomplete};
  }

  void merge(const iceberg::Table& table, const iceberg::Snapshot* base, const data::Ownership& ownership) override {
    exec::RowMarks withheld(rows_->numbering());
    std::ranges::for_each(withheld_, [&](exec::Ordinal row) { withheld.mark(row); });
    merge_.reset();
    merge_.emplace(context_, table, base, *rows_, ownership, withheld, &notes_);
  }

  [[nodiscard]] const data::ChangeCounts& counts() const override { return merge_->counts(); }
  [[nodiscard]] exec::RowSourcePtr rows_to_write() const override { return merge_->rows_to_write(); }

  std::vector<Tally> quarantine_failing(sql::Session& session, std::span<const RowAudit> audits,
                                        BadRows& set_aside) override {
    FailingRows result = quarantine_rows(session, audits, rows_to_write(), set_aside);
    withheld_.append_range(result.failing);
    return std::move(result.tallies);
  }

  [[nodiscard]] bool withholds_rows() const override { return !withheld_.empty(); }

  iceberg::FileChanges write() override { return merge_->write(checkpoint_.get()); }

  std::optional<iceberg::FileChanges> remap(const data::WrittenChange& change, const iceberg::Table& table,
                                            std::span<const iceberg::FieldId> unique_by) override {
    return data::remap(context_, change, table, rows_->schema(), unique_by);
  }

  /// Once the staged run's property no longer names them, the files are orphans.
  std::string save(const iceberg::Table& table) override {
    const std::string folder =
        fmt::format("{}/_floeline/runs/staged-{}", table.metadata->location, context_.random.uuid());
    const data::SavedRows saved =
        data::save_rows(context_, *rows_, 0, rows_->numbering().split_count(), *table.storage, folder);
    std::string location = folder + "/changes.json";
    table.storage->write(location, dump_json({{"version", kSavedChangesVersion},
                                              {"spec-id", rows_->spec().id},
                                              {"rules", rules()},
                                              {"row-count", row_count()},
                                              {"rows", saved},
                                              {"withheld", withheld_}}));
    return location;
  }

 private:
  [[nodiscard]] data::EarlierRows earlier(const Lookups& lookups) const {
    if (!lookups.tombstones && !lookups.stored && !lookups.kept_events) {
      return {.withheld = withheld_};
    }
    const data::KeyLookup keys(context_, *rows_);
    const auto find = [&](const std::optional<Lookup>& in) {
      return in ? keys.find(in->table, in->schema, in->key, notes_) : nullptr;
    };
    return {.tombstones = find(lookups.tombstones),
            .stored = find(lookups.stored),
            .sequences = find(lookups.sequences),
            .kept_events = find(lookups.kept_events),
            .withheld = withheld_};
  }

  const Context& context_;
  data::IndexNotes& notes_;
  std::unique_ptr<data::ChangeSet> rows_;
  std::unique_ptr<MergeCheckpoint> checkpoint_;
  /// Rows that have been set aside, or that a tombstone outranks.
  std::vector<exec::Ordinal> withheld_;
  std::optional<data::Merge> merge_;
};

}  // namespace

std::unique_ptr<Changes> local_changes(const Context& context, data::IndexNotes& notes,
                                       std::unique_ptr<data::ChangeSet> rows, Checkpoint* checkpoint) {
  return std::make_unique<LocalChanges>(context, notes, std::move(rows), checkpoint, std::vector<exec::Ordinal>{});
}

std::unique_ptr<Changes> restore_local_changes(const Context& context, data::IndexNotes& notes,
                                               const iceberg::Table& table, const iceberg::Schema& schema,
                                               const std::string& location) try {
  constexpr std::int64_t kMaxBytes = std::int64_t{1} << 30;
  const iceberg::PartitionSpec& spec = table.metadata->spec();
  const Json json = parse_json(table.storage->read(location, kMaxBytes));
  if (json.at("version") != kSavedChangesVersion || json.at("spec-id") != spec.id) {
    return nullptr;
  }
  auto rows = std::make_unique<data::ChangeSet>(context, schema, spec, json.at("rules"), json.at("row-count"));
  data::restore_rows(*rows, *table.storage, json.at("rows").get<data::SavedRows>());
  return std::make_unique<LocalChanges>(context, notes, std::move(rows), nullptr, json.at("withheld"));
} catch (const Json::exception& error) {
  throw Error(ErrorKind::Corrupt, "{} is damaged: {}", location, printable(error.what(), 200));
} catch (const Error& error) {
  if (error.kind() != ErrorKind::NotFound) {
    throw;
  }
  return nullptr;
}

}  // namespace floeline::engine
