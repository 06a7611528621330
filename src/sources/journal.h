#pragma once

// What a source must remember for a target, and a snapshot's summary cannot hold, is kept in an Iceberg table beside
// the target, where no removal of orphan files can take it. A run adds one batch of rows to it just before publishing,
// and the batch counts only once the target's offset names it. So the two need no common commit, a rollback of the
// target takes the journal back too, and no old snapshot of the journal is ever needed.

#include "data/columns/intervals.h"
#include "sources/read_context.h"

namespace floeline::sources {

constexpr const char* kJournalProperty = "floeline.journal";
/// Each batch has one row with a note, and no take.
constexpr const char* kNoteColumn = "_floeline_note";

/// The batches that count: `batch`, and those up to `parent`. Any in between are from runs that did not publish.
struct JournalOffset {
  std::string table_uuid;
  /// 0 if nothing was ever written.
  std::int64_t batch = 0;
  std::int64_t parent = 0;
};

void to_json(Json& json, const JournalOffset& offset);
void from_json(const Json& json, JournalOffset& offset);

class Journal {
 public:
  /// The table's name is the target's with `suffix`. Several sources and pipelines may share it.
  Journal(ReadContext& reading, config::TableRef target, std::string_view suffix, const std::string& source,
          JournalOffset offset);
  ~Journal();

  [[nodiscard]] std::string name() const { return name_.to_string(); }
  /// Set if the offset's batch is no longer there.
  [[nodiscard]] const std::optional<std::string>& why_lost() const { return why_lost_; }
  /// What was noted with that batch, as JSON, or "".
  [[nodiscard]] const std::string& note() const { return note_; }
  /// The batch that a run would add.
  [[nodiscard]] std::int64_t next_batch() const { return last_batch_ + 1; }
  /// Empty if there is no table yet. Beside its writers' columns it has kBatchColumn and formats::kTakeColumn.
  [[nodiscard]] iceberg::Schema schema() const;

  /// The rows that count, of these takes, in these columns of schema(). `filter` and `match` may leave others out.
  [[nodiscard]] exec::RowSourcePtr rows(engine::Engine& engine, std::vector<iceberg::Field> columns,
                                        const data::Intervals& takes, const iceberg::Expression& filter = {},
                                        const std::optional<engine::KeyMatch>& match = std::nullopt) const;

  /// Makes the next batch ready, and gives the offset that names it. Each of `rows` has formats::kTakeColumn and some
  /// of `columns`. The rows of the `forgotten` takes are to be removed.
  JournalOffset prepare(engine::Engine& engine, std::span<const iceberg::Field> columns,
                        std::span<const exec::RowSourcePtr> rows, const std::string& note,
                        const data::Intervals& forgotten, int format_version = 2);
  /// Commits that batch, unless there is none or it is committed already. False if another run came first.
  [[nodiscard]] bool commit();
  /// Adds rows to the offset's own batch. They must hold whatever is published next, and may be lost to another run.
  void amend(std::span<const iceberg::Field> columns, const exec::RowSourcePtr& rows);
  /// Whether the next batch is one of the few in which forgotten takes are worth looking for.
  [[nodiscard]] bool is_clean_up_due() const;
  /// After a commit, keeps the table's files and snapshots few. Failing to is a warning.
  void maintain_if_due();

  static constexpr const char* kBatchColumn = "_floeline_batch";

 private:
  void find_batches();
  [[nodiscard]] iceberg::Field column(std::string_view name) const { return *schema().find(name); }
  void begin(engine::Engine& engine, std::span<const iceberg::Field> columns, std::int64_t expected_rows,
             int format_version);
  void add(const exec::RowSourcePtr& rows, std::int64_t batch);
  void remove_later(std::string_view column, const data::Intervals& values);
  [[nodiscard]] iceberg::FileChanges removals_from(const iceberg::Table& table) const;

  ReadContext& reading_;
  config::TableRef name_;
  std::string writer_;
  std::int64_t writer_key_;
  JournalOffset offset_;
  /// It has no metadata until it is found or prepared.
  iceberg::Table table_;
  bool exists_ = false;
  std::optional<std::string> why_lost_;
  std::string note_;
  std::int64_t last_batch_ = 0;

  iceberg::Schema next_schema_;
  std::unique_ptr<engine::Changes> additions_;
  data::Ownership removals_;
  std::optional<bool> has_committed_;
  /// As that commit left it.
  iceberg::Table committed_;
};

}  // namespace floeline::sources
