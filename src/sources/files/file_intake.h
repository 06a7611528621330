#pragma once

#include "sources/files/file_changes.h"
#include "sources/takes.h"

namespace floeline::sources {

/// What one run takes from a source of files for one target, from finding it to recording it in the ledger.
class FileIntake final : public Takes {
 public:
  FileIntake(ReadContext& reading, TargetInfoPtr target, const std::string& source, FilesOffset offset);

  [[nodiscard]] FileLedger& ledger() { return ledger_; }

  /// If it `removes_rows`, those of any file may have to leave the target one day.
  void find(const FileFinder& find, TakeRules rules, const formats::FileOptions& options, bool removes_rows);
  /// After a find() that found nothing: reads again, under their old takes, those of the files that are as they were.
  void take_again(const FileFinder& find,
                  const std::function<bool(const std::string& location, const Take&)>& is_wanted);
  /// The locations of the files whose earlier takes this run withdraws, and that it reads from their start.
  [[nodiscard]] std::vector<std::string> retaken() const;
  [[nodiscard]] const FileChanges& changes() const { return changes_; }
  /// The target has rows from elsewhere, which must be remembered.
  void note_other_rows();
  /// Files without rows are not worth a commit, and are taken with the next ones that have some.
  void put_off();

  [[nodiscard]] bool has_new_rows() const { return !changes_.to_read.empty() || !withdrawn_.empty(); }
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] std::string fingerprint() const;

  /// Once the files have been read. Throws Transient if one was changed meanwhile.
  commit::Offset store_offset();
  [[nodiscard]] bool before_publishing() { return ledger_.journal().commit(); }
  void after_publishing();

  [[nodiscard]] std::size_t count() const override { return changes_.to_read.size(); }
  [[nodiscard]] bool is_everything() const override;
  [[nodiscard]] data::Intervals standing() const override;
  [[nodiscard]] data::Intervals withdrawn() const override;
  [[nodiscard]] data::Intervals forgotten() const override { return ledger_.forgotten(); }
  void count_given_rows(std::int64_t rows) override;
  [[nodiscard]] data::Intervals to_hash() const override { return to_hash_; }
  void remember_hashes(const exec::RowSourcePtr& hashes, int schema_id) override;
  [[nodiscard]] std::map<int, exec::RowSourcePtr> hashes_to_remove(engine::Engine& engine) const override;
  [[nodiscard]] exec::RowSourcePtr standing_hashes(engine::Engine& engine) const override;

 private:
  [[nodiscard]] std::span<const Take> earlier_takes() const { return std::span(ledger_.takes).first(earlier_count_); }
  [[nodiscard]] Take& take_of(const formats::FoundFile& file);
  void refuse_to_reorder() const;
  [[nodiscard]] bool has_every_row_given() const;
  void choose_what_to_hash(const formats::FileOptions& options);
  void check_unchanged();

  ReadContext& reading_;
  TargetInfoPtr target_;
  FileLedger ledger_;
  TakeRules rules_;
  std::shared_ptr<io::Storage> storage_;
  bool removes_rows_ = false;
  std::size_t earlier_count_ = 0;
  FileChanges changes_;
  std::vector<const Take*> withdrawn_;
  /// The files that are read again, in whole or in part.
  std::set<std::int64_t> read_again_;
  data::Intervals to_hash_;
  exec::RowSourcePtr hashes_;
  bool has_news_to_note_ = false;
  bool is_stored_ = false;
};

}  // namespace floeline::sources
