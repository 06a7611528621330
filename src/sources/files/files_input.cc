#include "sources/files/files_input.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/row_text.h"
#include "exec/batch_ops.h"
#include "formats/json/name_index.h"
#include "sources/columns.h"
#include "sources/files/file_columns.h"
#include "sources/files/file_intake.h"
#include "sources/table/table_offset.h"

namespace floeline::sources {
namespace {

/// Whether the snapshots that survive show rows written by anyone but the pipeline.
bool has_had_other_writers(const iceberg::TableMetadata& metadata, const std::string& pipeline) {
  return std::ranges::any_of(metadata.ancestry(metadata.head()), [&](const iceberg::Snapshot* snapshot) {
    const commit::TableState state = commit::read_state(metadata, snapshot);
    const commit::PipelineState* own = state.find(pipeline);
    return own == nullptr ? commit::may_hold_rows(snapshot) : own->is_stale || own->is_unchecked;
  });
}

exec::RowSourcePtr deletes_among(const exec::RowSourcePtr& rows) {
  return exec::map_rows(rows, rows->schema(), [](const exec::Batch& batch) {
    const exec::Array types = batch->GetColumnByName(data::kChangeTypeColumn);
    std::vector<std::int32_t> others;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      std::string type;
      data::append_text(type, *types, row);
      if (!equals_ignoring_case(type, data::to_string(data::ChangeType::Delete))) {
        others.push_back(row);
      }
    }
    return exec::drop(batch, others);
  });
}

class FilesInput final : public Input {
 public:
  FilesInput(ReadContext& reading, const FilesSource& source, TargetInfoPtr target)
      : Input(source, std::move(target)), reading_(reading), files_(source), settings_(source.settings) {
    refuse_untraceable_rows();
  }

  Takes* takes() const override { return intake_.get(); }
  bool can_give_again() const override { return true; }
  std::vector<std::string> origins_read_again() const override { return intake_->retaken(); }

  bool can_replay(const std::string& origin) const override {
    return std::ranges::contains(intake_->changes().to_read, origin, &formats::FoundFile::location);
  }

  std::optional<std::string> why_cannot_continue(const commit::Offset* stored) const override {
    return intake_at(stored).ledger().why_lost();
  }

  /// The same files under a new name would be appended again.
  bool could_own(const commit::Offset& other) const override {
    return !target_->mode.replaces_rows && !TableOffset::parse(&other);
  }

  bool can_start_from(const commit::Offset* adopted) const override { return !why_cannot_continue(adopted); }

  void start_from(const commit::PipelineState* previous) override {
    if (const commit::Offset* stored = commit::find_offset(previous, name())) {
      since_ = *stored;
    }
    intake_at(since_ ? &*since_ : nullptr);
    owned_table_ = previous != nullptr && previous->owns_table;
    if (!owned_table_ && (since_ ? previous->is_stale || previous->is_unchecked : target_->holds_rows())) {
      intake_->note_other_rows();
    }
  }

  void find_new() override {
    const formats::FileOptions options = file_options();
    if (reading_.as_of.contains(name()) || reading_.replayed != nullptr) {
      intake_->find([](const auto& /*visit*/) {}, {}, options, false);
      if (!options.only_records.empty()) {
        intake_->take_again(
            files_.finder(reading_.context, *options.storage),
            [&](const std::string& location, const Take& /*take*/) { return options.only_records.contains(location); });
      }
      return;
    }
    const bool starts_afresh = target_->keeping && target_->keeping->starts_afresh;
    // The released `sync` followed the files that were there.
    const bool may_give_up = reading_.is_full || (owned_table_ && !intake_->ledger().offset().released_list.empty());
    // The identifier of an aggregate says nothing of the files' rows.
    const bool aggregates = target_->keeping && target_->query->aggregates(relation());
    const TakeRules rules{.on_rewrite = on_rewrite(),
                          .assumes_replace = assumes_replace(),
                          .needs_same_inode = assumes_replace() && aggregates,
                          .withdraws_gone = settings_.removes_gone || (starts_afresh && may_give_up),
                          .follows_renames = !settings_.removes_gone || !target_->names.mentions(formats::kFileColumn),
                          .takes_again = must_read_again(),
                          .orders_by_arrival = has_identifier() && !aggregates && !target_->config.sequence_by};
    const bool removes_rows = !target_->mode.replaces_rows || settings_.on_rewrite == OnRewrite::Replace;
    look_for_other_rows(rules.takes_again);
    intake_->find(files_.finder(reading_.context, *options.storage), rules, options, removes_rows);
    if (const FileChanges& found = intake_->changes();
        settings_.removes_gone && found.gone > 0 && found.unchanged == 0 && found.to_read.empty()) {
      files_.refuse_vanished_prefix(*options.storage);
    }
    if (starts_afresh && since_ && !may_give_up) {
      refuse_to_lose_rows();
    }
    tell_of_gone_files(rules);
  }

  BatchColumns open_batch() override {
    LedgerNote& note = intake_->ledger().note;
    formats::FileOptions options = file_options();
    if (intake_->count() == 0) {
      return open_no_files(options.added_columns);
    }
    if (target_->keeping && intake_->standing().empty()) {
      options.earlier.clear();
    }
    const std::vector<std::string> added = options.added_columns;
    const auto files = formats::open_files(reading_.context, intake_->changes().to_read, std::move(options));
    const formats::Evidence& evidence = files->evidence();
    refuse_guessed_text_sequence(*target_, *files, settings_.format.columns);
    BatchColumns columns{.untyped = evidence.untyped,
                         .lacks_types = evidence.lacks_types,
                         .shown = evidence.shown,
                         .declared = settings_.format.columns,
                         .has_retyped = has_retyped_column(note.columns, evidence.shown),
                         .left_out = evidence.left_out,
                         .is_everything = intake_->is_everything()};
    batch_ = evidence.is_empty ? empty_batch(evidence.shown, added, target_->names) : batch_of(files, {});
    if (evidence.is_empty && target_->exists()) {
      intake_->put_off();
    } else {
      const std::vector<iceberg::Field> before = std::exchange(note.columns, evidence.shown);
      // It tells deleted_since() that some file may have had deletes.
      if (const auto types = std::ranges::find(before, data::kChangeTypeColumn, &iceberg::Field::name);
          types != before.end() && !std::ranges::contains(note.columns, types->name, &iceberg::Field::name)) {
        note.columns.push_back(*types);
      }
    }
    note.format = settings_.format.logic();
    return columns;
  }

  bool has_moved() const override { return intake_->has_moved(); }
  bool has_new_rows() const override { return intake_->has_new_rows(); }

  std::optional<std::string> logic() const override { return settings_.format.logic(); }
  std::string fingerprint() const override { return intake_->fingerprint(); }

  void explain(Extent extent, Explanation& explanation) const override {
    for (const formats::FoundFile& file : intake_->changes().to_read) {
      if (extent != Extent::Nothing) {
        explanation.read = "files";
        ++explanation.files;
        explanation.bytes += file.size - file.begin;
      }
    }
  }

  Batch read(bool by_part) const override {
    return batch_ = batch_.rows ? read_once(reading_.engine, batch_, by_part) : batch_;
  }

  std::vector<iceberg::Field> known_columns() const override {
    std::vector<iceberg::Field> known = remembered_columns();
    std::ranges::for_each(known, [](iceberg::Field& field) { field.type = with_text_for_unknown(field.type); });
    return known;
  }

  std::map<std::string, bool> added_columns() const override {
    std::map<std::string, bool> added;
    for (const char* column : {formats::kFileColumn, formats::kModifiedColumn}) {
      if (target_->names.mentions(column)) {
        added[column] = target_->names.selects(column);
      }
    }
    return added;
  }

  std::optional<Records> records() const override {
    return batch_.rows->schema()->GetFieldIndex(data::kChangeTypeColumn) >= 0 && target_->uses(data::kChangeTypeColumn)
               ? std::optional(Records{.may_delete = true, .has_before_images = true})
               : std::nullopt;
  }

  std::optional<exec::RowSourcePtr> deleted_since(const commit::Offset* earlier) const override {
    const bool may_delete = std::ranges::contains(remembered_columns(), data::kChangeTypeColumn, &iceberg::Field::name);
    if (!may_delete || (earlier != nullptr && *earlier == since_)) {
      return nullptr;
    }
    formats::FileOptions options = file_options();
    options.only_records.clear();
    options.earlier = remembered_columns();
    options.on_bad_row = [](const formats::BadRow& /*row*/) {};
    const auto later = earlier == nullptr ? std::nullopt : files_since(*earlier, options);
    return later.transform([&](const std::vector<formats::FoundFile>& files) {
      return files.empty() ? nullptr : deletes_among(formats::open_files(reading_.context, files, options));
    });
  }

  /// An identifier of groups says nothing of the files' rows. So where the new content lacks whole groups, it may well
  /// be the next export, and replacing would lose the last.
  void check_deletes(std::int64_t deleted) const override {
    const std::string& rewritten = intake_->changes().rewritten_example;
    if (deleted > 0 && target_->keeping && !rewritten.empty() && assumes_replace()) {
      throw rewrite_error(rewritten, 0);
    }
  }

  std::optional<commit::Offset> store_offset(const iceberg::Table& /*target*/) const override {
    return intake_->store_offset();
  }
  bool before_publishing(const iceberg::Table& /*target*/) const override { return intake_->before_publishing(); }
  void after_publishing(const iceberg::Table& /*target*/) const override { intake_->after_publishing(); }

 private:
  FileIntake& intake_at(const commit::Offset* stored) const {
    const FilesOffset offset = FilesOffset::parse(stored);
    if (!intake_ || intake_->ledger().offset().stored() != offset.stored()) {
      intake_ = std::make_unique<FileIntake>(reading_, target_, name(), offset);
    }
    return *intake_;
  }

  /// The files that were taken after an earlier offset. Nothing unless they are all new since, and still as they were.
  [[nodiscard]] std::optional<std::vector<formats::FoundFile>> files_since(const commit::Offset& earlier,
                                                                           const formats::FileOptions& options) const {
    FileIntake then(reading_, target_, name(), FilesOffset::parse(&earlier));
    if (then.ledger().why_lost()) {
      return std::nullopt;
    }
    then.ledger().read();
    const std::int64_t last = then.ledger().takes.empty() ? 0 : then.ledger().takes.back().number;
    FileIntake now(reading_, target_, name(), FilesOffset::parse(since_ ? &*since_ : nullptr));
    now.find([](const auto& /*visit*/) {}, {}, options, false);
    now.take_again(files_.finder(reading_.context, *options.storage),
                   [&](const std::string& /*location*/, const Take& take) { return take.version > last; });
    std::set<std::int64_t> versions;
    for (const Take& take : now.ledger().takes) {
      if (take.number > last) {
        versions.insert(take.version);
      }
    }
    return versions.size() == now.count() ? std::optional(now.changes().to_read) : std::nullopt;
  }

  [[nodiscard]] bool has_identifier() const { return target_->mode.replaces_rows && !target_->identifier.empty(); }
  /// Each of these says that the target is to follow the files as they are.
  [[nodiscard]] bool implies_replace() const { return is_told_to_sync() || settings_.removes_gone || reading_.is_full; }
  /// An identifier suggests which rows the new content takes the place of.
  [[nodiscard]] bool assumes_replace() const { return !settings_.on_rewrite && !implies_replace() && has_identifier(); }

  [[nodiscard]] OnRewrite on_rewrite() const {
    return settings_.on_rewrite.value_or(implies_replace() || has_identifier() ? OnRewrite::Replace : OnRewrite::Fail);
  }

  /// Kept rows stand in for the files, so they follow the options that the files are read with.
  [[nodiscard]] bool must_read_again() const {
    return reading_.is_full || (target_->keeping && (target_->keeping->starts_afresh ||
                                                     intake_->ledger().note.format != settings_.format.logic()));
  }

  /// Released state does not say whether there are any, and a run that only retried waiting rows did not note it.
  void look_for_other_rows(bool takes_again) {
    const bool is_released = !intake_->ledger().offset().released_list.empty();
    if (owned_table_ || target_->head() == nullptr || !(takes_again || is_released)) {
      return;
    }
    const iceberg::TableMetadata& metadata = *target_->table.metadata;
    const bool hides_history =
        is_released && !target_->keeping && metadata.ancestry(metadata.head()).back()->sequence_number > 1;
    if (hides_history || has_had_other_writers(metadata, reading_.pipeline)) {
      intake_->note_other_rows();
    }
  }

  /// For a query that has come to need the rows of all files.
  void refuse_to_lose_rows() const {
    const std::string gone = intake_->changes().gone_example;
    if (!intake_->standing().empty()) {
      throw Error(ErrorKind::Config,
                  "The query for {} needs the rows of all the files that it has taken from {}, and some were not kept "
                  "and are gone or changed{}",
                  target_->name(), name(), gone.empty() ? "" : ", such as " + gone)
          .with_hint(
              "Put them back. Or run it with --full, to go on with the files that are there; with write: upsert, the "
              "table then keeps its other rows.");
    }
    if (target_->mode.owns_table && !owned_table_ && intake_->ledger().note.has_other_rows) {
      throw Error(ErrorKind::Config,
                  "{} is to equal its query over all the files, and would lose rows that none of them gives",
                  target_->name())
          .with_hint("Keep them with write: upsert, or give them up with --full.");
    }
  }

  void tell_of_gone_files(const TakeRules& rules) const {
    const std::int64_t gone = intake_->changes().gone;
    const bool are_more = gone > std::exchange(intake_->ledger().note.gone, gone);
    // Whoever says `write: sync` may expect the table to follow the folder.
    const bool may_surprise = are_more && has_moved() && is_told_to_sync() && !rules.withdraws_gone;
    if (gone > 0 && (reading_.is_full || may_surprise)) {
      reading_.context.events.warn(
          "{} that {} took from {} before {} gone, and the rows {}", format_count(gone, "file"), target_->name(),
          name(), gone == 1 ? "is" : "are",
          rules.withdraws_gone ? "are given up" : "stay (on_delete: remove would remove them)");
    }
  }

  [[nodiscard]] bool is_told_to_sync() const { return target_->mode.owns_table && target_->config.write; }

  /// Rows leave by their hashes, which takes running the query twice to the same effect.
  void refuse_untraceable_rows() const {
    const TargetInfo& target = *target_;
    const bool cannot_hash = target.config.processor || target.config.patches || target.query->volatility();
    if (!target.keeping && ((settings_.removes_gone && (cannot_hash || target.mode.replaces_rows)) ||
                            (settings_.on_rewrite == OnRewrite::Replace && cannot_hash))) {
      throw Error(ErrorKind::Config, "{} cannot tell which of its rows each file of {} gave, as {} needs",
                  target.name(), name(), settings_.removes_gone ? "on_delete: remove" : "on_rewrite: replace")
          .with_hint("Use write: sync, which keeps the files' rows.");
    }
  }

  [[nodiscard]] formats::FileOptions file_options() const {
    const TargetInfo& target = *target_;
    formats::FileOptions options = file_options_for(reading_, target, settings_.format);
    for (const formats::BadRow& record :
         reading_.replayed == nullptr ? std::span<const formats::BadRow>() : *reading_.replayed) {
      options.only_records[record.file][record.line] = record.bytes;
    }
    for (const char* column : {formats::kModifiedColumn, formats::kFileColumn}) {
      if (target.keeping || target.names.mentions(column)) {
        options.added_columns.insert(options.added_columns.begin(), column);
      }
    }
    if (target.config.is_copy()) {
      return options;
    }
    // The target says nothing of a column that the query computes, nor of NULLs that the query may filter out.
    std::erase_if(options.target, [&](const iceberg::Field& field) {
      return target.computes(field.name) || std::ranges::contains(options.added_columns, field.name);
    });
    std::erase_if(options.not_null, [&](const std::string& column) {
      return target.computes(column) || std::ranges::contains(options.added_columns, column);
    });
    std::ranges::for_each(options.target, [](iceberg::Field& field) { field.required = false; });
    // A query over batches sees the columns of earlier ones, so that it binds as it did then.
    if (!target.keeping) {
      options.earlier = intake_->ledger().note.columns;
      // Under `SELECT *`, the rows of a file without it are inserts.
      std::erase_if(options.earlier, [&](const iceberg::Field& field) {
        return field.name == data::kChangeTypeColumn && target.mode.applies_changes &&
               !target.names.mentions(field.name);
      });
    }
    // A declared column that the query names is no misspelling, so the files need not have it.
    std::ranges::copy_if(options.declared, std::back_inserter(options.earlier),
                         [&](const iceberg::Field& field) { return target.names.mentions(field.name); });
    if (target.config.sql) {
      options.is_used = [target = target_](const std::string& column) { return target->uses(column); };
      options.keeps_unused = target.keeping.has_value();
    }
    return options;
  }

  [[nodiscard]] std::vector<iceberg::Field> remembered_columns() const {
    std::vector<iceberg::Field> known = intake_->ledger().note.columns;
    for (const iceberg::Field& declared : settings_.format.columns) {
      const iceberg::Field* same = formats::find_field(known, declared.name);
      (same == nullptr ? known.emplace_back() : known[same - known.data()]) = declared;
    }
    return known;
  }

  BatchColumns open_no_files(std::span<const std::string> added) {
    BatchColumns columns{.shown = remembered_columns(), .declared = settings_.format.columns};
    if (columns.shown.empty()) {
      throw Error(ErrorKind::NotFound, "{}: no file matches {}", source_.place, printable(source_.address()))
          .with_hint("Add a file, or declare the source's columns so that it can be empty.");
    }
    batch_ = empty_batch(columns.shown, added, target_->names);
    return columns;
  }

  ReadContext& reading_;
  const FilesSource& files_;
  const FilesSettings& settings_;
  std::optional<commit::Offset> since_;
  /// Whether the last run was a sync.
  bool owned_table_ = false;
  /// Opened by whichever call first names an offset.
  mutable std::unique_ptr<FileIntake> intake_;
};

}  // namespace

std::unique_ptr<Input> open_files_input(ReadContext& reading, const FilesSource& source, TargetInfoPtr target) {
  return std::make_unique<FilesInput>(reading, source, std::move(target));
}

}  // namespace floeline::sources
