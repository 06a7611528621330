#include "sources/files/file_intake.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "formats/file_bytes.h"
#include "sources/files/file_matches.h"

namespace floeline::sources {

FileIntake::FileIntake(ReadContext& reading, TargetInfoPtr target, const std::string& source, FilesOffset offset)
    : reading_(reading),
      target_(std::move(target)),
      ledger_(reading, target_->config.table, target_->table, source, std::move(offset)) {}

void FileIntake::find(const FileFinder& find, TakeRules rules, const formats::FileOptions& options, bool removes_rows) {
  rules.tells_takes_apart = target_->mode.replaces_rows && !target_->identifier.empty();
  rules.withdraws_by_hashes = !target_->keeping && !target_->mode.replaces_rows;
  rules_ = rules;
  storage_ = options.storage;
  removes_rows_ = removes_rows;
  ledger_.read();
  earlier_count_ = ledger_.takes.size();
  changes_ = take_changes(reading_.context, ledger_, find, rules, options);
  for (const Take& take : std::span(ledger_.takes).subspan(earlier_count_)) {
    if (take.version != take.number) {
      read_again_.insert(take.version);
    }
  }
  for (const Take& take : earlier_takes()) {
    if (take.status == Take::Status::Withdrawn && take.edit != Take::Edit::None) {
      withdrawn_.push_back(&take);
      ledger_.note.has_other_rows |= !removes_rows && !target_->mode.owns_table && !read_again_.contains(take.version);
    }
  }
  refuse_to_reorder();
  if (!target_->keeping && !reading_.is_preview) {
    choose_what_to_hash(options);
  }
  for (const std::string& location : changes_.unfinished) {
    if (!reading_.is_preview && reading_.streams.is_first_mention("unfinished " + location)) {
      reading_.context.events.info("{} is still being written, so what has no end yet waits", location);
    }
  }
}

void FileIntake::take_again(const FileFinder& find,
                            const std::function<bool(const std::string&, const Take&)>& is_wanted) {
  find([&](formats::FoundFile file, const std::string& path) {
    const Take* take = ledger_.at(path);
    if (take != nullptr && is_wanted(file.location, *take) && take->size <= file.size &&
        formats::content_fingerprint(reading_.context, *storage_, file, take->size).hex() == take->hash) {
      file.size = take->size;
      file.take = take->number;
      changes_.to_read.push_back(std::move(file));
    }
  });
  std::ranges::sort(changes_.to_read, {}, &formats::FoundFile::take);
  for (const formats::FoundFile& file : changes_.to_read) {
    if (take_of(file).schema_id) {
      data::append_number(to_hash_, file.take);
    }
  }
}

std::vector<std::string> FileIntake::retaken() const {
  const std::set<std::string> paths(std::from_range, withdrawn_ | std::views::transform(&Take::path));
  std::vector<std::string> locations;
  for (const formats::FoundFile& file : changes_.to_read) {
    if (file.begin == 0 && paths.contains(file.name)) {
      locations.push_back(file.location);
    }
  }
  return locations;
}

/// What is read again comes last, so its rows would win against those of later files that are not read again.
void FileIntake::refuse_to_reorder() const {
  const auto again =
      std::ranges::find_if(withdrawn_, [&](const Take* take) { return read_again_.contains(take->version); });
  if (again == withdrawn_.end() || !rules_.orders_by_arrival || has_every_row_given()) {
    return;
  }
  for (const Take& later : earlier_takes()) {
    if (later.number < (*again)->number || later.status == Take::Status::Withdrawn || later.path.empty()) {
      continue;
    }
    if (!rules_.takes_again) {
      throw Error(ErrorKind::Config,
                  "The last line of {} was taken before it was whole, and putting it right could undo rows that {} has "
                  "given {} since",
                  (*again)->path, later.path, target_->name())
          .with_hint("Run it with --full, which takes the files again in their order.");
    }
    throw Error(ErrorKind::Config, "Taking {} again could undo rows that {} gave {} later, and that file is gone",
                (*again)->path, later.path, target_->name())
        .with_hint(
            "Put it back, or move the earlier files away too. Or make the table from the files that are there, with "
            "write: sync and on_delete: remove.");
  }
}

bool FileIntake::has_every_row_given() const {
  const iceberg::Snapshot* head = target_->head();
  const auto total_is = [&](const char* key, std::int64_t value) {
    return head->summary.contains(key) && head->summary.at(key) == std::to_string(value);
  };
  return head == nullptr || (!ledger_.note.has_other_rows && total_is("total-delete-files", 0) &&
                             total_is("total-records", ledger_.note.rows_given));
}

void FileIntake::count_given_rows(std::int64_t rows) {
  ledger_.note.rows_given = rows + (is_everything() ? 0 : ledger_.note.rows_given);
}

/// A fresh file whose last line has no end may be one that is still being written.
void FileIntake::choose_what_to_hash(const formats::FileOptions& options) {
  constexpr std::int64_t kLongestPauseMs = 3'600'000;
  const bool hashes_all = removes_rows_ && (rules_.on_rewrite != OnRewrite::Append || rules_.withdraws_gone);
  const std::vector<formats::FoundFile>& files = changes_.to_read;
  std::vector<char> may_go_on(files.size());
  reading_.context.pool.for_each(hashes_all ? 0 : files.size(), [&](std::size_t i) {
    may_go_on[i] =
        static_cast<char>(is_local(files[i]) && age_ms(reading_.context, files[i]) < kLongestPauseMs &&
                          formats::whole_records_length(reading_.context, files[i], options) < files[i].size);
  });
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (hashes_all || may_go_on[i] != 0) {
      data::append_number(to_hash_, files[i].take);
    }
  }
}

void FileIntake::note_other_rows() { has_news_to_note_ |= !std::exchange(ledger_.note.has_other_rows, true); }

void FileIntake::put_off() {
  if (!withdrawn_.empty() || !ledger_.offset().released_list.empty()) {
    return;
  }
  changes_.to_read.clear();
  to_hash_.clear();
  ledger_.takes.resize(earlier_count_);
  for (Take& take : ledger_.takes) {
    take.edit = take.edit == Take::Edit::Changed ? Take::Edit::None : take.edit;
  }
}

bool FileIntake::has_moved() const {
  // Only a journal can note a new path without a commit to the target.
  return has_new_rows() || !ledger_.offset().released_list.empty() ||
         (changes_.has_renames && ledger_.offset().journal.batch == 0);
}

std::string FileIntake::fingerprint() const {
  Fingerprinter all;
  for (const Take& take : ledger_.takes) {
    if (take.edit == Take::Edit::Changed) {
      all.add(fmt::format("{} {} {} {} {} {}\n", take.number, take.path, take.begin, take.hash, take.modified_ns,
                          std::to_underlying(take.status)));
    }
  }
  return all.result().hex();
}

Take& FileIntake::take_of(const formats::FoundFile& file) {
  return *std::ranges::lower_bound(ledger_.takes, file.take, {}, &Take::number);
}

/// The rows must be those of the bytes that were hashed.
void FileIntake::check_unchanged() {
  reading_.context.pool.for_each(changes_.to_read.size(), [&](std::size_t i) {
    const formats::FoundFile& file = changes_.to_read[i];
    refuse_if_changed(file, [&] {
      return formats::content_fingerprint(reading_.context, *storage_, file, file.size).hex() == take_of(file).hash;
    });
  });
}

commit::Offset FileIntake::store_offset() {
  if (!has_moved() && !has_news_to_note_) {
    return ledger_.offset().stored();
  }
  check_unchanged();
  is_stored_ = true;
  return ledger_.prepare(hashes_, /*needs_note=*/!rules_.are_named).stored();
}

void FileIntake::after_publishing() {
  if (!is_stored_) {
    ledger_.amend();
  }
  ledger_.journal().maintain_if_due();
}

bool FileIntake::is_everything() const {
  return rules_.takes_again && !target_->mode.keeps_versions && !ledger_.note.has_other_rows && standing().empty();
}

data::Intervals FileIntake::standing() const {
  data::Intervals numbers;
  for (const Take& take : earlier_takes()) {
    if (take.status != Take::Status::Withdrawn) {
      data::append_number(numbers, take.number);
    }
  }
  return numbers;
}

data::Intervals FileIntake::withdrawn() const {
  data::Intervals numbers;
  std::ranges::for_each(withdrawn_, [&](const Take* take) { data::append_number(numbers, take->number); });
  return numbers;
}

void FileIntake::remember_hashes(const exec::RowSourcePtr& hashes, int schema_id) {
  hashes_ = hashes;
  for (const formats::FoundFile& file : changes_.to_read) {
    if (data::holds_number(to_hash_, file.take)) {
      take_of(file).schema_id = schema_id;
    }
  }
}

std::map<int, exec::RowSourcePtr> FileIntake::hashes_to_remove(engine::Engine& engine) const {
  std::map<int, data::Intervals> by_schema;
  for (const Take* take : withdrawn_) {
    const bool is_read_again = read_again_.contains(take->version);
    if (take->schema_id && (removes_rows_ || is_read_again)) {
      data::append_number(by_schema[*take->schema_id], take->number);
    } else if (rules_.withdraws_by_hashes) {
      throw Error(ErrorKind::Config, "There is no telling which rows of {} came from {}, so they cannot be replaced",
                  target_->name(), take->path.empty() ? "a file that is gone" : take->path)
          .with_hint(
              "{}",
              rules_.takes_again
                  ? "The table also has rows that the files no longer give. To make it from the files that are there, "
                    "say write: sync."
                  : "Run it with --full, which builds the table again if all its files are there.");
    } else if (removes_rows_ && !is_read_again) {
      reading_.context.events.warn(
          "{} was taken before its rows had to be replaceable, so those that have left it stay", take->path);
    }
  }
  std::map<int, exec::RowSourcePtr> hashes;
  for (const auto& [schema_id, numbers] : by_schema) {
    hashes[schema_id] = ledger_.row_hashes(engine, numbers);
  }
  return hashes;
}

exec::RowSourcePtr FileIntake::standing_hashes(engine::Engine& engine) const {
  return ledger_.row_hashes(engine, standing());
}

}  // namespace floeline::sources
