#pragma once

#include <unordered_map>

#include "sources/journal.h"
#include "sources/target_info.h"

namespace floeline::sources {

constexpr const char* kLedgerSuffix = "__files";

/// Bytes `begin` to `size` of a file, as a target took them.
struct Take {
  enum class Status : std::uint8_t {
    /// The latest that is known of its path.
    Current,
    /// Its rows stay, but its path has had other content since, or is not known.
    Former,
    Withdrawn,
    /// As Current, but a run has found no file there.
    Gone,
  };
  /// What this run has done to it.
  enum class Edit : std::uint8_t {
    None,
    /// It has another path or time, which is so whether or not the run publishes.
    Amended,
    Changed,
  };

  std::int64_t number = 0;
  /// The same for the takes of one file as it grows. The last of them speaks for the file.
  std::int64_t version = 0;
  std::string path;
  std::int64_t begin = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::string etag;
  std::uint64_t inode = 0;
  /// Of all the first `size` bytes.
  std::string hash;
  /// Set if the hashes of the rows that it gave are stored: the target's schema at the time.
  std::optional<int> schema_id;
  Status status = Status::Current;

  /// Of its entries, that with the greatest of these holds.
  std::int64_t batch = 0;
  std::int64_t revision = 0;

  /// The place in the ledger of the file's previous take, or -1.
  std::int64_t previous = -1;
  Edit edit = Edit::None;

  [[nodiscard]] bool has_its_path() const { return status == Status::Current || status == Status::Gone; }
};

/// What is known of the files as a whole.
struct LedgerNote {
  std::int64_t next_take = 1;
  /// With `unknown` where no value has shown a type.
  std::vector<iceberg::Field> columns;
  /// FileFormat::logic() when they were last read.
  std::string format;
  /// The target holds rows that no standing take gave: another writer's, or those of a file's earlier content.
  bool has_other_rows = false;
  /// How many of the files were gone.
  std::int64_t gone = 0;
  /// How many rows they have given the target. If it holds just as many, none has taken another's place.
  std::int64_t rows_given = 0;
};

/// Where a target stands in a files source.
struct FilesOffset {
  static constexpr const char* kKey = "files";
  static constexpr const char* kTakesKey = "takes";
  static constexpr const char* kReleasedKey = "ledger";

  JournalOffset journal;
  /// In place of the journal, while there are few and nothing else is to be remembered: the takes, as JSON.
  std::string few_takes;
  /// In place of the journal, the location of a ReleasedList.
  std::string released_list;

  /// The start for null, and for the offset of another kind of source.
  static FilesOffset parse(const commit::Offset* offset);
  [[nodiscard]] commit::Offset stored() const;
};

/// The files that a target has taken from one source. docs/stored-state.md gives the form.
class FileLedger {
 public:
  /// It reads no more than why_lost() needs.
  FileLedger(ReadContext& reading, const config::TableRef& name, const iceberg::Table& target,
             const std::string& source, FilesOffset offset);

  [[nodiscard]] const FilesOffset& offset() const { return offset_; }
  [[nodiscard]] const std::optional<std::string>& why_lost() const { return why_lost_; }
  /// Reads the takes. Throws Config if they are lost.
  void read();

  /// By number. New ones go last, with Edit::Changed.
  std::vector<Take> takes;
  LedgerNote note;
  /// The last take from the file that was at the path when the ledger was read, or null. Adding takes ends its use.
  [[nodiscard]] Take* at(std::string_view path);
  /// The last take of each file that stood then, gone or not.
  [[nodiscard]] const std::vector<std::size_t>& files() const { return files_; }

  /// The lists of row hashes of these takes.
  [[nodiscard]] exec::RowSourcePtr row_hashes(engine::Engine& engine, const data::Intervals& numbers) const;
  /// As Takes::forgotten().
  [[nodiscard]] data::Intervals forgotten() const;

  /// Makes the edits ready for Journal::commit(). `row_hashes` may be null. Unless it `needs_note`, a ledger of a
  /// few takes stays in the offset, so that a single load makes no second table.
  FilesOffset prepare(const exec::RowSourcePtr& row_hashes, bool needs_note);
  /// For a run that does not move the offset: stores the takes that are amended, if any are.
  void amend();
  [[nodiscard]] Journal& journal() { return journal_; }

 private:
  void read_takes();
  void index_takes();
  [[nodiscard]] exec::RowSourcePtr entries(bool only_amended) const;

  ReadContext& reading_;
  iceberg::Table target_;
  std::string source_;
  FilesOffset offset_;
  Journal journal_;
  std::optional<std::string> why_lost_;
  std::vector<std::size_t> files_;
  /// By a hash of the path, since a path may be amended.
  std::unordered_multimap<std::size_t, std::size_t> by_path_;
};

}  // namespace floeline::sources
