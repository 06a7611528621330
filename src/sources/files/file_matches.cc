#include "sources/files/file_matches.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "formats/file_bytes.h"
#include "formats/find_files.h"
#include "formats/folder_columns.h"

namespace floeline::sources {
namespace {

using formats::FoundFile;

bool looks_the_same(const FoundFile& file, const Take& take) {
  return file.size == take.size && (file.etag.empty() ? file.modified_ns == take.modified_ns : file.etag == take.etag);
}

/// Whatever stands at the path of a file that was seen to be gone is another file, unless it shows that it came back.
bool may_be_the_same(const FoundFile& file, const Take& take) {
  return take.status != Take::Status::Gone || file.modified_ns == take.modified_ns ||
         (file.inode != 0 && file.inode == take.inode);
}

bool have_same_folder_values(const std::string& one, const std::string& other) {
  const auto value = [](const formats::FolderColumn& column) { return std::tie(column.name, column.value); };
  return std::ranges::equal(formats::folder_columns(one, {}, {}), formats::folder_columns(other, {}, {}), {}, value,
                            value);
}

class FileMatcher {
 public:
  FileMatcher(const Context& context, FileLedger& ledger, const TakeRules& rules, io::Storage& storage)
      : context_(context), ledger_(ledger), rules_(rules), storage_(storage), is_there_(ledger.takes.size()) {}

  FileMatches match(const FileFinder& find) {
    find([this](FoundFile file, std::string path) { look_at(std::move(file), std::move(path)); });
    if (!rules_.keeps_order) {
      std::ranges::sort(candidates_, {}, [](const Candidate& one) { return std::tie(one.file.modified_ns, one.path); });
    }
    hash_candidates();
    if (!rules_.ignores_ledger) {
      if (rules_.follows_renames) {
        find_renames();
      }
      find_released();
    }
    // The writer of a file that has no bytes now has only just begun it again, so it is not gone.
    std::ranges::for_each(emptied_, [this](const Take* take) { is_there_[place_of(take)] = true; });
    matches_.candidates = std::move(candidates_);
    matches_.is_there = std::move(is_there_);
    return std::move(matches_);
  }

 private:
  [[nodiscard]] std::size_t place_of(const Take* take) const { return take - ledger_.takes.data(); }
  [[nodiscard]] std::string hash_of(const FoundFile& file, std::int64_t length) const {
    return formats::content_fingerprint(context_, storage_, file, length).hex();
  }
  [[nodiscard]] bool has_grown_from(const FoundFile& file, const Take& take) const {
    return file.size > take.size && take.size > 0 && hash_of(file, take.size) == take.hash;
  }

  void look_at(FoundFile file, std::string path) {
    Take* known = ledger_.at(path);
    if (known != nullptr && !rules_.ignores_ledger && known->status != Take::Status::Gone &&
        looks_the_same(file, *known)) {
      is_there_[place_of(known)] = true;
      ++matches_.unchanged_count;
      if (rules_.takes_again) {
        matches_.unchanged.emplace_back(known, std::move(file));
      }
    } else if (file.size > 0 || rules_.are_named) {
      candidates_.push_back({.file = std::move(file), .path = std::move(path), .at_path = known});
    } else if (known != nullptr && (rules_.on_rewrite != OnRewrite::Replace || age_ms(context_, file) < kQuietMs)) {
      emptied_.push_back(known);
    } else if (known != nullptr) {
      matches_.replaced_by_nothing.push_back(known);
    }
  }

  /// A second write within one tick of the file system's clock leaves the time as it was. So a file is hashed only
  /// once that tick is over, and its time then stands for its content.
  void wait_for_tick() const {
    constexpr std::int64_t kTickMs = 20;
    constexpr std::int64_t kCoarseTickMs = 2'000;
    std::int64_t wait_ms = 0;
    for (const Candidate& candidate : candidates_) {
      const bool is_coarse = candidate.file.modified_ns % 1'000'000'000 == 0;
      if (const std::int64_t age = age_ms(context_, candidate.file); is_local(candidate.file) && age >= 0) {
        wait_ms = std::max(wait_ms, (is_coarse ? kCoarseTickMs : kTickMs) - age);
      }
    }
    if (wait_ms > 0) {
      context_.sleep(wait_ms);
    }
  }

  void hash_candidates() {
    wait_for_tick();
    context_.pool.for_each(candidates_.size(), [this](std::size_t i) {
      context_.throw_if_stopped();
      Candidate& candidate = candidates_[i];
      candidate.hash = hash_of(candidate.file, candidate.file.size);
      if (Take* known = rules_.ignores_ledger ? nullptr : candidate.at_path;
          known != nullptr && may_be_the_same(candidate.file, *known) &&
          (known->hash == candidate.hash || has_grown_from(candidate.file, *known))) {
        candidate.continues = known;
      }
    });
    for (const Candidate& candidate : candidates_) {
      if (candidate.continues != nullptr) {
        is_there_[place_of(candidate.continues)] = true;
      }
    }
  }

  /// Of a file that was not found. Named files say nothing of the others, so its path must be looked at.
  [[nodiscard]] bool has_left(const Take& take) const {
    std::error_code is_gone;
    return !rules_.are_named || !std::filesystem::is_regular_file(take.path, is_gone) ||
           !looks_the_same(formats::local_file(take.path), take);
  }

  /// Folders are columns, so a move to others changes the file's rows.
  void note_move(Take& take, Candidate& candidate) {
    if (have_same_folder_values(take.path, candidate.path)) {
      candidate.continues = &take;
      is_there_[place_of(&take)] = true;
    } else if (candidate.at_path == nullptr) {
      candidate.at_path = &take;
    }
  }

  /// A log that is rotated has often grown first, which changes its time. Its inode then shows that it is the same
  /// file.
  void find_renames() {
    std::multimap<std::int64_t, Candidate*> by_time;
    std::map<std::uint64_t, Candidate*> by_inode;
    for (Candidate& candidate : candidates_) {
      if (candidate.continues == nullptr && is_local(candidate.file)) {
        by_time.emplace(candidate.file.modified_ns, &candidate);
        by_inode.emplace(candidate.file.inode, &candidate);
      }
    }
    // Among copies with one time, each goes to the file with its inode before any goes to another.
    for (const bool needs_inode : {true, false}) {
      for (const std::size_t place : by_time.empty() ? std::span<const std::size_t>() : ledger_.files()) {
        Take& take = ledger_.takes[place];
        const auto claim = [&](Candidate& candidate, bool may_have_grown) {
          if (!is_there_[place] && candidate.continues == nullptr &&
              ((candidate.hash == take.hash && candidate.file.modified_ns == take.modified_ns) ||
               (may_have_grown && has_grown_from(candidate.file, take))) &&
              has_left(take)) {
            note_move(take, candidate);
          }
        };
        if (is_there_[place] || !take.has_its_path()) {
          continue;
        }
        if (const auto same = by_inode.find(take.inode); needs_inode && take.inode != 0 && same != by_inode.end()) {
          claim(*same->second, true);
        }
        for (auto [next, end] = by_time.equal_range(take.modified_ns); !needs_inode && next != end; ++next) {
          claim(*next->second, false);
        }
      }
    }
  }

  /// A released list holds only hashes. A folder's first run shows where those files are. Loads show them one by one.
  void find_released() {
    const bool is_first_run = !ledger_.offset().released_list.empty();
    std::unordered_map<std::string_view, Take*> by_hash;
    for (const std::size_t place :
         is_first_run || rules_.are_named ? ledger_.files() : std::span<const std::size_t>()) {
      if (Take& take = ledger_.takes[place]; take.path.empty()) {
        by_hash.emplace(take.hash, &take);
      }
    }
    for (Candidate& candidate : candidates_) {
      const auto found = by_hash.find(candidate.hash);
      if (candidate.continues != nullptr || candidate.at_path != nullptr || found == by_hash.end()) {
        continue;
      }
      if (!is_there_[place_of(found->second)]) {
        candidate.continues = found->second;
        candidate.continues->size = candidate.file.size;
        is_there_[place_of(found->second)] = true;
      } else if (is_first_run) {
        candidate.is_released_copy = true;
      }
    }
  }

  const Context& context_;
  FileLedger& ledger_;
  const TakeRules& rules_;
  io::Storage& storage_;
  std::vector<bool> is_there_;
  std::vector<const Take*> emptied_;
  std::vector<Candidate> candidates_;
  FileMatches matches_;
};

}  // namespace

void refuse_if_changed(const FoundFile& file, const std::function<bool()>& has_only_grown) {
  if (std::error_code is_gone; is_local(file) && std::filesystem::exists(file.location, is_gone) &&
                               formats::local_file(file.location).modified_ns != file.modified_ns &&
                               !has_only_grown()) {
    throw Error(ErrorKind::Transient, "{} changed while it was being read", file.location)
        .with_hint("Run it again once the file is complete.");
  }
}

FileMatches match_files(const Context& context, FileLedger& ledger, const FileFinder& find, const TakeRules& rules,
                        io::Storage& storage) {
  return FileMatcher(context, ledger, rules, storage).match(find);
}

}  // namespace floeline::sources
