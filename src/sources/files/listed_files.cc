#include "sources/files/listed_files.h"

#include <filesystem>

#include "base/text.h"
#include "formats/file_bytes.h"
#include "formats/find_files.h"
#include "io/local_storage.h"
#include "sources/files/file_columns.h"
#include "sources/files/file_ledger.h"

namespace floeline::sources {
namespace {

struct FileList {
  std::vector<std::string> paths;
  FileFormat format;
  bool again = false;
};

class ListedFilesInput final : public Input {
 public:
  ListedFilesInput(const Context& context, const Source& source, const FileList& list, TargetInfoPtr target)
      : Input(source, std::move(target)), context_(context), list_(list), paths_(list.paths) {}

  void start_from(const commit::PipelineState* previous) override {
    if (const commit::Offset* stored = commit::find_offset(previous, name())) {
      since_ = *stored;
    }
    is_doubtful_ = previous != nullptr && previous->is_doubtful;
  }

  void find_new() override {
    if (target_->mode.replaces_rows) {
      return;
    }
    const std::vector<std::string> fresh =
        ledger_.emplace(target_->table, since_ ? &*since_ : nullptr).take(context_, list_.paths);
    if (list_.again) {
      return;
    }
    if (is_doubtful_ && fresh.size() < FileLedger(target_->table, nullptr).take(context_, list_.paths).size()) {
      throw Error(ErrorKind::Config,
                  "Some of these files were appended to {} before, but its history was rolled back or has expired "
                  "since, so there is no telling whether it still holds them",
                  target_->name())
          .with_hint("If it does, skip them with --adopt mirror. If not, append them with --again.");
    }
    if (fresh.size() < paths_.size()) {
      context_.events.info("Skipping {} with content that was appended before (--again appends it anyway)",
                           format_count(std::ssize(paths_) - std::ssize(fresh), "file"));
    }
    paths_ = fresh;
  }

  BatchColumns open_batch() override {
    const auto files = formats::open_files(context_, paths_, file_options());
    const formats::Evidence& evidence = files->evidence();
    // Files with no rows can still empty a table, or give it declared columns.
    if (target_->exists() && evidence.is_empty && !target_->mode.owns_table &&
        (evidence.lacks_types || list_.format.columns.empty())) {
      paths_.clear();
    }
    refuse_guessed_text_sequence(*target_, *files, list_.format.columns);
    batch_ = {.rows = evidence.is_empty ? no_rows_like(*files, target_->names) : files,
              .parts = parts_of(files, target_->stored_fields())};
    return {.untyped = evidence.untyped, .lacks_types = evidence.lacks_types};
  }

  bool has_moved() const override { return !paths_.empty(); }
  std::optional<std::string> logic() const override { return list_.format.logic(); }

  std::string fingerprint() const override {
    std::vector<std::string> contents(paths_.size());
    context_.pool.for_each(paths_.size(), [&](std::size_t i) {
      io::LocalStorage storage;
      const formats::FoundFile file = formats::local_file(paths_[i]);
      contents[i] = ledger_ ? ledger_->content_of(paths_[i])
                            : formats::content_fingerprint(context_, storage, file, file.size).hex();
    });
    return join(contents);
  }

  /// The files were read in the target's types, so those stand.
  std::vector<iceberg::Field> typed_columns() const override { return {}; }

  std::optional<commit::Offset> store_offset(const iceberg::Table& target) const override {
    if (ledger_) {
      return ledger_->store(context_, target);
    }
    // A sync removes what was appended, which may then be appended again.
    return target_->mode.owns_table ? std::nullopt : since_;
  }

 private:
  [[nodiscard]] formats::FileOptions file_options() const {
    formats::FileOptions options = target_->file_options(list_.format.columns);
    options.text = list_.format.text;
    options.stored_types_win = target_->mode.owns_table && options.may_promote;
    if (list_.format.quarantine_bad_rows) {
      options.on_bad_row = [bad_rows = target_->bad_rows](formats::BadRow row) { bad_rows->add(std::move(row)); };
      // A record is quarantined once, however the path of its file is spelt.
      for (const std::string& path : paths_) {
        std::error_code failure;
        const std::string resolved = std::filesystem::canonical(path, failure);
        options.bad_row_names[path] = failure ? path : resolved;
      }
    }
    return options;
  }

  const Context& context_;
  const FileList& list_;
  /// Those that are to be read.
  std::vector<std::string> paths_;
  std::optional<commit::Offset> since_;
  bool is_doubtful_ = false;
  std::optional<FileLedger> ledger_;
};

class ListedFiles final : public Source {
 public:
  explicit ListedFiles(FileList list)
      : Source(
            {.kind = "files", .unit = "file", .gives_batches = true, .can_give_all = true, .copies_without_sql = true},
            "files", ""),
        list_(std::move(list)) {}

  std::string address() const override { return join(list_.paths); }

  std::vector<Dataset> lineage() const override {
    std::vector<Dataset> datasets;
    for (const std::string& path : list_.paths) {
      datasets.push_back({"file", std::filesystem::absolute(path).lexically_normal()});
    }
    return datasets;
  }

  std::unique_ptr<Input> open(ReadContext& reading, TargetInfoPtr target, Use /*use*/) const override {
    return std::make_unique<ListedFilesInput>(reading.context, *this, list_, std::move(target));
  }

 private:
  FileList list_;
};

}  // namespace

SourcePtr listed_files(std::vector<std::string> paths, FileFormat format, bool again) {
  return std::make_shared<ListedFiles>(FileList{std::move(paths), std::move(format), again});
}

}  // namespace floeline::sources
