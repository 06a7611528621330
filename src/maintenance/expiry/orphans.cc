#include "maintenance/expiry/orphans.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>
#include <regex>
#include <unordered_map>

#include "base/hash.h"
#include "base/text.h"
#include "commit/state.h"
#include "data/index/table_indexes.h"
#include "exec/stage.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/metadata_text.h"
#include "maintenance/expiry/old_metadata.h"
#include "maintenance/expiry/own_files.h"
#include "maintenance/expiry/reachable_files.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/locations.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

constexpr std::size_t kOrphanExamples = 20;

bool is_metadata_json(std::string_view location) {
  return location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz");
}

/// As in Java, a name that starts with `_` or `.` is hidden, unless it is a partition's folder. So is a version hint.
bool is_hidden_path(std::string_view relative) {
  const std::vector<std::string> parts = split(relative, '/');
  return parts.back() == "version-hint.text" || std::ranges::any_of(parts, [&](const std::string& part) {
           return (part.starts_with('_') || part.starts_with('.')) && (&part == &parts.back() || !part.contains('='));
         });
}

/// As Java, PyIceberg and Floeline name theirs.
bool is_named_as_table_file(std::string_view relative) {
  static const std::string kUuid = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
  static const std::regex kData(R"(\d{5}-\d+-)" + kUuid + R"(.*\.(parquet|puffin|avro|orc))");
  static const std::regex kMetadata(R"((snap-\d+-\d+-|\d+-)?)" + kUuid + R"(.*\.(avro|json|json\.gz|stats|puffin))");
  const std::string name(file_name_of(relative));
  return relative.starts_with("data/") ? std::regex_match(name, kData)
                                       : relative.starts_with("metadata/") && std::regex_match(name, kMetadata);
}

class OrphanSearch {
 public:
  OrphanSearch(const Context& context, Subject& subject, const OrphanOptions& options)
      : context_(context),
        subject_(subject),
        options_(options),
        folder_(iceberg::join_location(metadata().location, "")),
        reachable_(context, [this](std::string_view location) { add_reached(location); }) {}

  std::vector<io::ListedFile> find() {
    const std::int64_t old_before_ms = context_.clock.now_ms() - kOrphanAgeMs;
    bool has_young = false;
    walk_table();
    subject_.table.storage->list(folder_, [&](const io::ListedFile& file) {
      context_.throw_if_stopped();
      if (is_reached(file) || !may_be_orphan(file)) {
        return;
      }
      const bool is_old = file.modified_ms < old_before_ms;
      if (is_old || is_metadata_json(file.location) || options_.takes_all) {
        suspects_.push_back(file);
      } else if (options_.fence && is_written_by_floeline(*subject_.table.storage, file, relative(file))) {
        suspects_.push_back(file);
        has_young = true;
      }
    });
    if (has_young) {
      options_.fence();
    }
    // A commit during the listing may have added files of any age to the table.
    reload(subject_);
    walk_table();
    std::erase_if(suspects_,
                  [&](const io::ListedFile& file) { return is_reached(file) || is_named_by_property(file); });
    spare_history();
    spare_current_metadata();
    spare_other_tables();
    std::erase_if(suspects_, [&](const io::ListedFile& file) {
      const bool takes_young =
          !shares_folder() && (options_.takes_all || (has_young && !is_metadata_json(file.location)));
      return file.modified_ms >= (takes_young ? INT64_MAX : old_before_ms);
    });
    std::ranges::sort(suspects_, {}, &io::ListedFile::location);
    check_spelling();
    return std::move(suspects_);
  }

  [[nodiscard]] std::vector<std::string> other_tables() const {
    return {std::from_range, latest_of_others_ | std::views::values | std::views::values};
  }

 private:
  [[nodiscard]] bool shares_folder() const { return !others_.empty(); }

  /// A reachable file. Only hashes are kept, since there may be millions. A collision can only spare a file.
  struct Reached {
    std::uint64_t name = 0;
    bool is_listed = false;
  };

  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *subject_.table.metadata; }

  [[nodiscard]] std::string_view relative(const io::ListedFile& file) const {
    return std::string_view(file.location).substr(folder_.size());
  }

  void add_reached(std::string_view location) {
    reached_.try_emplace(hash_key(normal_location(location)), Reached{.name = hash_key(file_name_of(location))});
  }

  void walk(const iceberg::Table& table, ReachableFiles& reachable) {
    for (const iceberg::MetadataLogEntry& entry : table.metadata->metadata_log) {
      add_reached(entry.location);
    }
    for (const data::ListedSegment& segment : data::list_segments(*table.metadata)) {
      add_reached(segment.location(*table.metadata));
    }
    reachable.visit_metadata_files(table);
    reachable.visit_content_files(table);
  }

  void walk_table() {
    if (!options_.takes_all) {
      walk(subject_.table, reachable_);
    }
  }

  /// A table that had this name before may have been renamed and be in use, so all that any version of it reached
  /// stays.
  void spare_other_tables() {
    auto own = std::exchange(reached_, {});
    ReachableFiles reachable(
        context_, [this](std::string_view location) { add_reached(location); }, /*passes_over_missing=*/true);
    for (const std::string& location : others_) {
      iceberg::Table other = subject_.table;
      other.metadata = std::make_shared<iceberg::TableMetadata>(iceberg::read_metadata(*other.storage, location));
      walk(other, reachable);
    }
    std::erase_if(suspects_, [&](const io::ListedFile& file) {
      return is_reached(file) || (shares_folder() && relative(file).starts_with(kOwnFolder) &&
                                  !relative(file).starts_with(data::kIndexFolder));
    });
    reached_ = std::move(own);
  }

  bool is_reached(const io::ListedFile& file) {
    const auto found = reached_.find(hash_key(normal_location(file.location)));
    if (found != reached_.end()) {
      found->second.is_listed = true;
    }
    return found != reached_.end();
  }

  [[nodiscard]] bool may_be_orphan(const io::ListedFile& file) const {
    ensure(file.location.starts_with(folder_), "a listing stays within its folder");
    std::string_view path = relative(file);
    if (path.contains("_delta_log/") || path.contains(".hoodie/")) {
      throw other_table(file.location);
    }
    if (path.starts_with(data::kIndexFolder)) {
      return !path.ends_with('/');
    }
    if (path.starts_with(kOwnFolder)) {
      path.remove_prefix(kOwnFolder.size());
      return !path.contains('/') || path.starts_with("runs/") || path.starts_with("tasks/") ||
             path.starts_with(kHistoryFolder);
    }
    // Any metadata file is looked at, since it may show another table.
    if (options_.is_automatic && !is_named_as_table_file(path) && !is_metadata_json(path)) {
      return false;
    }
    // Object stores list the markers of folders too.
    return !path.empty() && !path.ends_with('/') && !is_hidden_path(path);
  }

  [[nodiscard]] bool is_named_by_property(const io::ListedFile& file) const {
    // The rows of a staged run are named by their folder.
    const std::string_view path = relative(file);
    const bool is_staged = path.starts_with(fmt::format("{}runs/staged-", kOwnFolder));
    const std::string_view name = is_staged ? path.substr(0, path.rfind('/')) : file_name_of(path);
    return !options_.takes_all && ((is_staged && !options_.fence) || path == fmt::format("{}{}", kOwnFolder, name)) &&
           std::ranges::any_of(metadata().properties, [&](const auto& entry) { return entry.second.contains(name); });
  }

  /// A run's records stay for as long as the state in a snapshot or in the table's properties names the run.
  void spare_history() {
    const std::string history = fmt::format("{}{}", kOwnFolder, kHistoryFolder);
    const auto is_record = [&](const io::ListedFile& file) { return relative(file).starts_with(history); };
    if (options_.takes_all || std::ranges::none_of(suspects_, is_record)) {
      return;
    }
    std::unordered_set<std::string> run_ids;
    for (const iceberg::Snapshot& snapshot : metadata().snapshots) {
      if (snapshot.summary.contains(commit::kStateKey) || &snapshot == metadata().head()) {
        for (const auto& [name, state] : commit::read_state(metadata(), &snapshot).pipelines) {
          run_ids.insert(state.run_id);
        }
      }
    }
    std::erase_if(suspects_, [&](const io::ListedFile& file) {
      const std::string_view name = file_name_of(file.location);
      return is_record(file) && run_ids.contains(std::string(name.substr(0, name.find_first_of("-."))));
    });
  }

  [[nodiscard]] Error other_table(std::string_view evidence) const {
    return Error(ErrorKind::Unsupported, "The folder of {} holds another table too, as {} shows", subject_.table.name,
                 printable(evidence, 500))
        .with_hint("No orphan was removed. Move that table, or if it was dropped, delete its metadata files.");
  }

  /// Metadata does not name its own file, so a metadata file is removed only if it proves to be an earlier version.
  void spare_current_metadata() {
    std::unordered_set<std::string> superseded;
    for (const std::string& location : superseded_metadata_files(context_, subject_.table)) {
      superseded.insert(normal_location(location));
    }
    context_.pool.for_each(suspects_.size(), [&](std::size_t i) {
      const std::string& location = suspects_[i].location;
      if (is_metadata_json(location) && !superseded.contains(normal_location(location)) && !is_leftover(location)) {
        suspects_[i].modified_ms = INT64_MAX;
      }
    });
  }

  [[nodiscard]] bool is_leftover(const std::string& location) {
    context_.throw_if_stopped();
    const bool is_beside_ours =
        normal_location(location) == normal_location(metadata().metadata_location(file_name_of(location)));
    iceberg::TableMetadata other;
    try {
      other = iceberg::read_metadata(*subject_.table.storage, location);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::NotFound || (error.kind() == ErrorKind::Corrupt && is_beside_ours)) {
        return error.kind() == ErrorKind::Corrupt && !iceberg::is_view_metadata(*subject_.table.storage, location);
      }
      throw error.kind() == ErrorKind::Corrupt || error.kind() == ErrorKind::Unsupported ? other_table(location)
                                                                                         : error;
    }
    if (other.uuid == metadata().uuid &&
        (is_beside_ours || normal_location(other.location) == normal_location(metadata().location))) {
      return other.last_updated_ms < metadata().last_updated_ms;
    }
    // An attempt to create the table that lost a race leaves such a file, and no data.
    if (is_beside_ours && other.snapshots.empty()) {
      return false;
    }
    if (!is_beside_ours || normal_location(other.location) != normal_location(metadata().location)) {
      throw other_table(location);
    }
    const std::scoped_lock lock(mutex_);
    others_.push_back(location);
    auto& latest = latest_of_others_[other.uuid];
    latest = std::max(latest, {other.last_updated_ms, location});
    return false;
  }

  /// Throws if an orphan has the name of a file that the table needs but the listing lacks. Through a link, a mount or
  /// another host name, the two may be one file.
  void check_spelling() const {
    std::unordered_set<std::uint64_t> unlisted_names;
    for (const auto& [place, reached] : reached_) {
      if (!reached.is_listed) {
        unlisted_names.insert(reached.name);
      }
    }
    for (const io::ListedFile& file : suspects_) {
      if (unlisted_names.contains(hash_key(file_name_of(file.location)))) {
        throw Error(ErrorKind::Unsupported,
                    "The locations of {} are spelled inconsistently: its folder lists {}, and its metadata has a file "
                    "of that name at another location",
                    subject_.table.name, printable(file.location, 500))
            .with_hint("No orphan was removed, since they may be one file. Leave out this step with --only.");
      }
    }
  }

  const Context& context_;
  Subject& subject_;
  const OrphanOptions& options_;
  std::string folder_;
  ReachableFiles reachable_;
  std::unordered_map<std::uint64_t, Reached> reached_;
  std::vector<io::ListedFile> suspects_;
  std::mutex mutex_;
  /// The metadata files of other tables that have the same folder.
  std::vector<std::string> others_;
  /// By UUID: a time and a location.
  std::map<std::string, std::pair<std::int64_t, std::string>> latest_of_others_;
};

}  // namespace

OrphanResult remove_orphans(const Context& context, Subject& subject, const OrphanOptions& options) {
  OrphanSearch search(context, subject, options);
  const std::vector<io::ListedFile> orphans = search.find();
  OrphanResult result{.files = std::ssize(orphans), .other_tables = search.other_tables()};
  for (const io::ListedFile& file : orphans) {
    result.bytes += file.size_bytes;
    if (result.examples.size() < kOrphanExamples) {
      result.examples.push_back(file.location);
    }
  }
  if (!options.is_dry_run) {
    exec::run_stage(context, "Deleting orphans", orphans.size(),
                    [&](std::size_t i) { subject.table.storage->remove(orphans[i].location); });
  }
  return result;
}

}  // namespace floeline::maintenance
