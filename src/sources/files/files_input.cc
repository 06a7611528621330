#include "sources/files/files_input.h"

#include <algorithm>
#include <filesystem>

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "exec/reshape.h"
#include "sources/files/file_columns.h"
#include "sources/files/file_ledger.h"
#include "sources/table/table_offset.h"

namespace floeline::sources {
namespace {

constexpr const char* kFileColumn = "_file";

class FilesInput final : public Input {
 public:
  FilesInput(ReadContext& reading, const FilesSource& source, TargetInfoPtr target)
      : Input(source, std::move(target)),
        reading_(reading),
        files_(source),
        reads_all_(target_->mode.owns_table),
        taken_(target_->table, nullptr),
        ledger_(taken_) {}

  /// The same files under a new name would be appended again.
  bool could_own(const commit::Offset& other) const override {
    return !target_->mode.replaces_rows && !TableOffset::parse(&other);
  }

  void start_from(const commit::PipelineState* previous) override {
    if (const commit::Offset* stored = commit::find_offset(previous, name())) {
      since_ = *stored;
    }
  }

  void find_new() override {
    taken_ = FileLedger(target_->table, since_ ? &*since_ : nullptr);
    if (!reads_all_) {
      ledger_ = taken_;
    }
    paths_ = ledger_.take(reading_.context, files_.matching_files());
    has_changes_ = !ledger_.has_same_files(taken_);
    if (!has_changes_) {
      ledger_ = taken_;
    }
  }

  BatchColumns open_batch() override {
    const formats::Evidence evidence = open_rows();
    if (evidence.is_empty && !reads_all_ && target_->exists()) {
      // They are not worth a commit, and are taken with the next files that have rows.
      paths_.clear();
      ledger_ = taken_;
      has_changes_ = false;
    }
    taken_ = FileLedger(target_->table, nullptr);
    return {.untyped = evidence.untyped, .lacks_types = evidence.lacks_types};
  }

  bool has_moved() const override { return has_changes_; }

  std::optional<std::string> logic() const override { return files_.format.logic(); }
  std::string fingerprint() const override { return join(paths_, "\n") + ledger_.fingerprint(); }

  void explain(Extent extent, Explanation& explanation) const override {
    for (const std::string& path : extent == Extent::Nothing ? std::span<const std::string>() : paths_) {
      std::error_code vanished;
      const auto size = std::filesystem::file_size(path, vanished);
      explanation.read = "files";
      ++explanation.files;
      explanation.bytes += vanished ? 0 : static_cast<std::int64_t>(size);
    }
  }

  /// The files are read once, whatever the query does with them, so that every bad row is found, and found once.
  Batch read(bool by_part) const override {
    if (!by_part) {
      return batch_ = {.rows = reading_.engine.keep("Reading files", batch_.rows)};
    }
    std::vector<exec::RowSourcePtr> rows;
    for (Batch::Part& part : batch_.parts) {
      rows.push_back(part.rows = reading_.engine.keep("Reading files", part.rows));
    }
    batch_.rows = exec::concatenate(batch_.rows->schema(), std::move(rows));
    return batch_;
  }

  std::vector<iceberg::Field> known_columns() const override {
    iceberg::Schema known{.fields = ledger_.columns()};
    std::ranges::copy_if(files_.format.columns, std::back_inserter(known.fields),
                         [&](const iceberg::Field& field) { return known.find_ignoring_case(field.name) == nullptr; });
    return known.fields;
  }

  std::map<std::string, bool> added_columns() const override {
    if (target_->config.processor) {
      return {};
    }
    return {{kFileColumn, target_->names.selects(kFileColumn)}};
  }

  std::optional<Records> records() const override {
    return batch_.rows->schema()->GetFieldIndex(data::kChangeTypeColumn) >= 0
               ? std::optional(Records{.may_delete = true, .has_before_images = true})
               : std::nullopt;
  }

  std::optional<exec::RowSourcePtr> deleted_since(const commit::Offset* earlier) const override {
    const bool may_delete = std::ranges::contains(ledger_.columns(), data::kChangeTypeColumn, &iceberg::Field::name);
    return !may_delete || (earlier != nullptr && *earlier == since_) ? std::optional<exec::RowSourcePtr>(nullptr)
                                                                     : std::nullopt;
  }

  std::optional<commit::Offset> store_offset(const iceberg::Table& target) const override {
    return ledger_.store(reading_.context, target);
  }

 private:
  [[nodiscard]] formats::FileOptions file_options() const {
    const TargetInfo& target = *target_;
    formats::FileOptions options = target.file_options(files_.format.columns);
    if (!target.config.is_copy()) {
      // The target says nothing of a column that the query computes, nor of NULLs that the query may filter out.
      std::erase_if(options.target, [&](const iceberg::Field& field) {
        return target.computes(field.name) || field.name == kFileColumn;
      });
      std::erase_if(options.not_null, [&](const std::string& column) { return target.computes(column); });
      std::ranges::for_each(options.target, [](iceberg::Field& field) { field.required = false; });
      // A declared column that the query names is no misspelling, so the files need not have it.
      std::ranges::copy_if(options.declared, std::back_inserter(options.earlier),
                           [&](const iceberg::Field& field) { return target.names.mentions(field.name); });
    }
    options.text = files_.format.text;
    options.stored_types_win = target.mode.owns_table && options.may_promote;
    options.added_columns.assign(target.names.mentions(kFileColumn) ? 1 : 0, kFileColumn);
    if (files_.format.quarantine_bad_rows) {
      options.on_bad_row = [bad_rows = target.bad_rows](formats::BadRow row) { bad_rows->add(std::move(row)); };
    }
    return options;
  }

  /// With no new files to read, the query still needs the source's columns, which an old one shows.
  [[nodiscard]] std::vector<std::string> files_to_open() const {
    if (!paths_.empty()) {
      return paths_;
    }
    const std::vector<std::string> found = files_.matching_files();
    return found.empty() ? found : std::vector{found.back()};
  }

  [[nodiscard]] exec::RowSourcePtr declared_rows(formats::FileOptions options) const {
    if (options.declared.empty()) {
      throw Error(ErrorKind::NotFound, "{}: no file matches {}", source_.place, printable(source_.address()))
          .with_hint("Add a file, or declare the source's columns so that it can be empty.");
    }
    if (!options.added_columns.empty()) {
      options.declared.push_back({.name = kFileColumn, .type = {.id = iceberg::TypeId::String}});
    }
    return exec::rows_of(data::to_arrow(options.declared), {});
  }

  void set_one_part(const exec::RowSourcePtr& rows) { batch_ = {.rows = rows, .parts = {{.rows = rows}}}; }

  /// A query over batches sees the columns of earlier ones, so that it binds as it did then.
  formats::Evidence open_rows() {
    formats::FileOptions options = file_options();
    const std::vector<std::string> paths = files_to_open();
    if (paths.empty() && (reads_all_ || taken_.columns().empty())) {
      set_one_part(declared_rows(std::move(options)));
      return {};
    }
    // A target that equals its query depends on the present files alone, as long as they have rows.
    auto files = reads_all_ ? formats::open_files(reading_.context, paths, options) : nullptr;
    if (!files || files->evidence().is_empty) {
      if (!target_->config.is_copy()) {
        options.earlier.insert_range(options.earlier.begin(), taken_.columns());
      }
      files = formats::open_files(reading_.context, paths, std::move(options));
    }
    if (paths_.empty() || files->evidence().is_empty) {
      set_one_part(no_rows_like(*files, target_->names));
    } else {
      batch_ = {.rows = files, .parts = parts_of(files, {})};
    }
    refuse_guessed_text_sequence(*target_, *files, files_.format.columns);
    if (has_changes_) {
      ledger_.remember(files->evidence().typed);
    }
    return files->evidence();
  }

  ReadContext& reading_;
  const FilesSource& files_;
  bool reads_all_;
  std::optional<commit::Offset> since_;
  /// The files that the target had taken, until the batch is open.
  FileLedger taken_;
  /// Those that it has taken after this run.
  FileLedger ledger_;
  /// What the query reads.
  std::vector<std::string> paths_;
  bool has_changes_ = false;
};

}  // namespace

std::unique_ptr<Input> open_files_input(ReadContext& reading, const FilesSource& source, TargetInfoPtr target) {
  return std::make_unique<FilesInput>(reading, source, std::move(target));
}

}  // namespace floeline::sources
