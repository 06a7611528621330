#include "sources/files/file_changes.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "formats/file_bytes.h"
#include "formats/find_files.h"
#include "sources/files/file_matches.h"

namespace floeline::sources {
namespace {

using formats::FoundFile;

/// A new take, but for its number.
struct Reading {
  FoundFile file;
  Take take;
};

class ChangeFinder {
 public:
  ChangeFinder(const Context& context, FileLedger& ledger, FileMatches matches, const TakeRules& rules,
               const formats::FileOptions& options)
      : context_(context),
        ledger_(ledger),
        rules_(rules),
        options_(options),
        is_there_(std::move(matches.is_there)),
        candidates_(std::move(matches.candidates)),
        present_(std::move(matches.unchanged)),
        changes_{.unchanged = matches.unchanged_count} {
    for (Take* take : matches.replaced_by_nothing) {
      if (!is_there_[place_of(take)]) {
        changes_.rewritten_example = take->path;
        withdraw_file(*take);
      }
    }
  }

  FileChanges find() {
    note_rewrites();
    std::ranges::for_each(candidates_, [this](Candidate& candidate) { settle(candidate); });
    settle_gone();
    for (Reading& reading : withdraw_to_take_again()) {
      add_take(std::move(reading));
    }
    std::ranges::for_each(readings_, [this](Reading& reading) { add_take(std::move(reading)); });
    return std::move(changes_);
  }

 private:
  [[nodiscard]] std::size_t place_of(const Take* take) const { return take - ledger_.takes.data(); }
  [[nodiscard]] bool is_rewritten(const Candidate& candidate) const {
    return candidate.continues == nullptr && candidate.at_path != nullptr && !is_there_[place_of(candidate.at_path)];
  }

  void note_rewrites() {
    const auto rewritten = [this](const Candidate& candidate) { return is_rewritten(candidate); };
    const auto first = std::ranges::find_if(candidates_, rewritten);
    if (first == candidates_.end()) {
      return;
    }
    changes_.rewritten_example = first->file.location;
    if (rules_.on_rewrite == OnRewrite::Fail) {
      throw rewrite_error(name_in_error(*first), std::ranges::count_if(candidates_, rewritten) - 1);
    }
    for (const Candidate& candidate : candidates_) {
      if (rules_.needs_same_inode && is_rewritten(candidate) &&
          (candidate.at_path->status == Take::Status::Gone || candidate.at_path->inode != candidate.file.inode)) {
        throw rewrite_error(name_in_error(candidate), 0);
      }
    }
  }

  static std::string name_in_error(const Candidate& rewritten) {
    const std::string& old_path = rewritten.at_path->path;
    return rewritten.file.location + (old_path == rewritten.path ? "" : fmt::format(", which was {},", old_path));
  }

  void withdraw_file(Take& last) {
    for (Take* take = &last; take != nullptr; take = take->previous < 0 ? nullptr : &ledger_.takes[take->previous]) {
      take->status = Take::Status::Withdrawn;
      take->edit = Take::Edit::Changed;
    }
  }

  /// Another file has its path now.
  void displace(Take& take, Take::Edit edit) {
    const bool is_by_rename = edit == Take::Edit::Amended;
    if ((rules_.on_rewrite == OnRewrite::Replace && !(is_by_rename && rules_.assumes_replace)) ||
        rules_.withdraws_gone) {
      withdraw_file(take);
    } else {
      take.status = Take::Status::Former;
      take.edit = std::max(take.edit, edit);
    }
  }

  /// The file's size, less what its writer has yet to end: a last line, or all that has no lines. `has_grown` says that
  /// it is being added to.
  std::int64_t finished_size(const FoundFile& file, bool has_grown) {
    const bool is_open = is_local(file) && !rules_.are_named && formats::is_open_for_writing(file);
    const bool is_changing = is_open || (is_local(file) && has_grown && std::abs(age_ms(context_, file)) < kQuietMs);
    const std::int64_t size = is_open && !formats::can_be_cut_at_lines(file, options_) ? 0
                              : is_changing ? formats::whole_records_length(context_, file, options_)
                                            : file.size;
    if (size < file.size) {
      changes_.unfinished.push_back(file.location);
    }
    return size;
  }

  static Take take_of(const Candidate& candidate) {
    const FoundFile& file = candidate.file;
    return {.path = candidate.path,
            .begin = file.begin,
            .size = file.size,
            .modified_ns = file.modified_ns,
            .etag = file.etag,
            .inode = file.inode,
            .hash = candidate.hash};
  }

  void read_up_to(Candidate& candidate, std::int64_t size, std::int64_t version) {
    if (std::exchange(candidate.file.size, size) != size) {
      candidate.hash = formats::content_fingerprint(context_, *options_.storage, candidate.file, size).hex();
    }
    Take take = take_of(candidate);
    take.version = version;
    readings_.push_back({std::move(candidate.file), std::move(take)});
  }

  void settle(Candidate& candidate) {
    Take* known = candidate.continues;
    Take* displaced =
        candidate.at_path != nullptr && !is_there_[place_of(candidate.at_path)] ? candidate.at_path : nullptr;
    if (candidate.is_released_copy) {
      // The release took it for the other file with its bytes, and so it has no rows of its own.
      known_copies_.push_back({candidate.file, take_of(candidate)});
      ++changes_.unchanged;
      return;
    }
    if (known == nullptr) {
      settle_new(candidate, displaced);
      return;
    }
    if (displaced != nullptr) {
      displace(*displaced, Take::Edit::Amended);
    }
    changes_.has_renames |= known->path != candidate.path;
    if (known->path != candidate.path || known->size == candidate.file.size || known->status == Take::Status::Gone) {
      amend(*known, candidate);
    }
    if (rules_.takes_again) {
      present_.emplace_back(known, candidate.file);
    }
    known->size == candidate.file.size ? void(++changes_.unchanged) : settle_growth(candidate, *known);
  }

  void settle_new(Candidate& candidate, Take* displaced) {
    const std::int64_t size = finished_size(candidate.file, false);
    if (size == 0 && candidate.file.size > 0) {
      if (displaced != nullptr) {
        is_there_[place_of(displaced)] = true;
      }
      return;
    }
    if (displaced != nullptr) {
      displace(*displaced, Take::Edit::Changed);
    }
    read_up_to(candidate, size, 0);
  }

  static void amend(Take& take, const Candidate& candidate) {
    take.path = candidate.path;
    take.status = Take::Status::Current;
    take.inode = candidate.file.inode;
    if (take.size == candidate.file.size) {
      take.modified_ns = candidate.file.modified_ns;
      take.etag = candidate.file.etag;
    }
    take.edit = std::max(take.edit, Take::Edit::Amended);
  }

  /// If the last line was taken before it was whole, the take that has it is withdrawn, and read again.
  void settle_growth(Candidate& candidate, Take& last) {
    FoundFile& file = candidate.file;
    FoundFile before = file;
    before.begin = last.begin;
    before.size = file.begin = last.size;
    const bool goes_on = formats::continues_last_record(context_, file, options_);
    const bool ends_lines = goes_on || formats::whole_records_length(context_, before, options_) == before.size;
    file.begin = goes_on ? last.begin : last.size;
    const std::int64_t size = finished_size(file, ends_lines);
    if (size <= last.size) {
      return;
    }
    if (goes_on && rules_.takes_again) {
      // It is read again anyway, and keeps its place among the others.
      last.size = size;
      last.hash = formats::content_fingerprint(context_, *options_.storage, file, size).hex();
      last.modified_ns = file.modified_ns;
      last.etag = file.etag;
      return;
    }
    if (goes_on && rules_.withdraws_by_hashes && !last.schema_id) {
      if (rules_.on_rewrite == OnRewrite::Fail) {
        throw rewrite_error(file.location, 0);
      }
      displace(last, Take::Edit::Changed);
      file.begin = 0;
      read_up_to(candidate, size, 0);
      return;
    }
    if (goes_on) {
      last.status = Take::Status::Withdrawn;
      last.edit = Take::Edit::Changed;
    }
    read_up_to(candidate, size, last.version);
  }

  void settle_gone() {
    for (const std::size_t place : rules_.are_named ? std::span<const std::size_t>() : ledger_.files()) {
      Take& take = ledger_.takes[place];
      if (is_there_[place] || take.status == Take::Status::Withdrawn) {
        continue;
      }
      if (take.has_its_path() || take.path.empty()) {
        ++changes_.gone;
        changes_.gone_example = take.path.empty() ? changes_.gone_example : take.path;
      }
      if (rules_.withdraws_gone) {
        withdraw_file(take);
      } else if (take.status == Take::Status::Current) {
        take.status = Take::Status::Gone;
        take.edit = std::max(take.edit, Take::Edit::Amended);
      }
    }
  }

  /// What stands of the files that are there, in the order in which it first came.
  std::vector<Reading> withdraw_to_take_again() {
    std::map<std::pair<std::int64_t, std::int64_t>, Reading> by_arrival;
    for (const auto& [last, file] : present_) {
      Reading* later = nullptr;
      for (auto place = static_cast<std::int64_t>(place_of(last)); place >= 0; place = ledger_.takes[place].previous) {
        Take& take = ledger_.takes[place];
        if (take.status == Take::Status::Withdrawn || last->status == Take::Status::Former) {
          continue;
        }
        if (later == nullptr || rules_.tells_takes_apart) {
          // A released list is in no order, so the files' times must tell.
          const bool is_released = !ledger_.offset().released_list.empty();
          later = &(by_arrival[{is_released ? file.modified_ns : 0, take.number}] = {file, take});
          later->file.size = take.size;
          later->take.path = last->path;
        }
        later->file.begin = later->take.begin = take.begin;
        take.status = Take::Status::Withdrawn;
        take.edit = Take::Edit::Changed;
      }
    }
    for (Reading& copy : known_copies_) {
      if (rules_.takes_again) {
        by_arrival[{copy.file.modified_ns, -std::ssize(by_arrival)}] = std::move(copy);
      } else {
        number(copy.take);
      }
    }
    return {std::from_range, by_arrival | std::views::values | std::views::as_rvalue};
  }

  std::int64_t number(Take& take) {
    take.number = ledger_.note.next_take++;
    take.version = take.version == 0 ? take.number : take.version;
    take.status = Take::Status::Current;
    take.schema_id.reset();
    take.revision = 0;
    take.edit = Take::Edit::Changed;
    return ledger_.takes.emplace_back(std::move(take)).number;
  }

  void add_take(Reading reading) {
    reading.file.take = number(reading.take);
    changes_.to_read.push_back(std::move(reading.file));
  }

  const Context& context_;
  FileLedger& ledger_;
  const TakeRules& rules_;
  const formats::FileOptions& options_;
  /// By place in the ledger, for the last take of each file.
  std::vector<bool> is_there_;
  std::vector<Candidate> candidates_;
  /// Only if they are to be taken again.
  std::vector<std::pair<const Take*, FoundFile>> present_;
  std::vector<Reading> known_copies_;
  std::vector<Reading> readings_;
  FileChanges changes_;
};

}  // namespace

Error rewrite_error(const std::string& location, std::int64_t others) {
  return Error(ErrorKind::Input,
               "{} has changed since it was taken{}, and could be a correction or the next export. Nothing was "
               "published.",
               location, others > 0 ? fmt::format(", like {}", format_count(others, "other file")) : "")
      .with_hint(
          "Say which on the source: on_rewrite: replace puts its rows in place of those that it gave before, and "
          "on_rewrite: append adds them.");
}

FileChanges take_changes(const Context& context, FileLedger& ledger, const FileFinder& find, const TakeRules& rules,
                         const formats::FileOptions& options) {
  return ChangeFinder(context, ledger, match_files(context, ledger, find, rules, *options.storage), rules, options)
      .find();
}

}  // namespace floeline::sources
