#include "maintenance/relocation.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "catalog/metadata_file.h"
#include "data/scan/position_deletes.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/manifests/manifest_writer.h"
#include "iceberg/metadata/metadata_json.h"
#include "iceberg/puffin/puffin.h"
#include "maintenance/locations.h"
#include "remote/locations.h"

namespace floeline::maintenance {
namespace {

constexpr std::int64_t kMaxSavedJsonBytes = std::int64_t{1} << 30;

/// The files of a table between its old place and its new one.
class MovedFiles {
 public:
  MovedFiles(const Context& context, io::Storage& storage, std::span<const catalog::Move> moves)
      : context_(context), storage_(storage), moves_(moves) {}

  /// The location as it is now. Any other text is returned as it is.
  [[nodiscard]] std::string map(const std::string& location) const {
    if (!location.starts_with('/') && !location.starts_with("file:") && !remote::is_object_location(location)) {
      return location;
    }
    for (const catalog::Move& move : moves_) {
      const catalog::Move normal{.from = normal_location(move.from), .to = normal_location(move.to)};
      if (const auto rest = normal.moved_part(normal_location(location))) {
        return fmt::format("{}{}{}", move.to.starts_with('/') ? "file://" : "", move.to, *rest);
      }
    }
    return location;
  }

  /// Sees that the file is at its new place, whole. False if it is at neither.
  bool bring(const std::string& recorded) {
    const std::string here = map(recorded);
    const auto [known, is_new] = is_here_.try_emplace(here, true);
    if (!is_new || here == recorded) {
      return known->second;
    }
    context_.throw_if_stopped();
    const auto copy = open_if_there(here);
    const auto original = open_if_there(recorded);
    // A copy that was killed, ours or the user's, leaves a file cut short.
    if (original && (!copy || copy->size() < original->size())) {
      storage_.remove(here);
      write_copy(*original, here);
    }
    return known->second = copy || original;
  }

  /// Notes that a new file takes this one's place.
  void supersede(const std::string& recorded) {
    if (map(recorded) != recorded) {
      superseded_.insert(recorded);
    }
  }

  void remove_superseded() {
    for (const std::string& recorded : superseded_) {
      if (const std::string here = map(recorded); !is_one_folder(here, recorded)) {
        storage_.remove(here);
      }
    }
  }

  [[nodiscard]] std::int64_t copied() const { return copied_; }

 private:
  /// A link within the warehouse leads the copy and the original to the same files.
  static bool is_one_folder(const std::string& left, const std::string& right) {
    const auto folder_of = [](const std::string& location) {
      return std::filesystem::path(normal_location(location)).parent_path();
    };
    std::error_code ignored;
    return std::filesystem::equivalent(folder_of(left), folder_of(right), ignored);
  }

  /// Text that looks like a location may be a folder's, and the old place may be another user's.
  std::shared_ptr<io::InputFile> open_if_there(const std::string& location) {
    try {
      return storage_.open(location);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::NotFound && error.kind() != ErrorKind::Config) {
        throw;
      }
      return nullptr;
    }
  }

  void write_copy(const io::InputFile& original, const std::string& location) {
    constexpr std::int64_t kStepBytes = std::int64_t{8} << 20;
    const auto copy = storage_.create(location);
    for (std::int64_t offset = 0; offset < original.size(); offset += kStepBytes) {
      context_.throw_if_stopped();
      copy->write(original.read(offset, std::min(kStepBytes, original.size() - offset)));
    }
    copy->finish();
    ++copied_;
  }

  const Context& context_;
  io::Storage& storage_;
  std::span<const catalog::Move> moves_;
  std::map<std::string, bool> is_here_;
  std::set<std::string> superseded_;
  std::int64_t copied_ = 0;
};

class Relocation {
 public:
  Relocation(const Context& context, const std::shared_ptr<io::Storage>& storage, const catalog::MovedTable& moved)
      : context_(context), moved_(moved), files_(context, *storage, moved.moves) {
    files_.bring(moved.metadata_location);
    metadata_ = iceberg::read_metadata(*storage, files_.map(moved.metadata_location));
    // It shares metadata_, and so writes at the new place as soon as that names it.
    table_ = {.name = moved.name.to_string(),
              .metadata = std::shared_ptr<const iceberg::TableMetadata>(std::shared_ptr<void>(), &metadata_),
              .storage = storage};
  }

  RelocationResult run(const std::function<void(const std::string&)>& commit) {
    metadata_.location = files_.map(metadata_.location);
    map_values(metadata_.properties);
    metadata_.other_keys = map_text(metadata_.other_keys);
    std::vector<iceberg::Snapshot> snapshots(std::from_range, metadata_.snapshots);
    for (iceberg::Snapshot& snapshot : snapshots) {
      map_values(snapshot.summary);
      rewrite_list(snapshot);
    }
    metadata_.snapshots = iceberg::Snapshots(std::move(snapshots));
    // Earlier metadata files would lead a reader, or a cleanup, back to the old place.
    files_.supersede(moved_.metadata_location);
    for (const iceberg::MetadataLogEntry& entry : std::exchange(metadata_.metadata_log, {})) {
      files_.supersede(entry.location);
    }
    metadata_.last_updated_ms = std::max(metadata_.last_updated_ms + 1, context_.clock.now_ms());
    catalog::MetadataFile file(context_, *table_.storage, metadata_, moved_.metadata_location);
    file.keep();
    commit(file.location());
    files_.remove_superseded();
    return {.rewritten_files = rewritten_, .copied_files = files_.copied()};
  }

 private:
  struct Puffin {
    std::string location;
    std::int64_t size_bytes = 0;
    std::map<std::int64_t, std::int64_t> offsets;
  };

  /// A fresh name beside the file, since a kill must leave the file itself as it is.
  std::string successor_of(const std::string& recorded, std::string_view stem, std::string_view ending) {
    files_.supersede(recorded);
    ++rewritten_;
    const std::string here = files_.map(recorded);
    const std::string name = fmt::format("{}{}{}", stem, context_.random.uuid(), ending);
    return here == recorded ? metadata_.metadata_location(name) : here.substr(0, here.rfind('/') + 1) + name;
  }

  /// A snapshot that had lost a file stays as it was, and does not keep the others from being read.
  bool bring_or_warn(const std::string& recorded) {
    const bool is_here = files_.bring(recorded);
    if (!is_here && missing_.insert(recorded).second) {
      context_.events.warn("{} needs {}, which is missing at the old place too", table_.name, files_.map(recorded));
    }
    return is_here;
  }

  void map_values(iceberg::Properties& properties) {
    for (auto& [name, value] : properties) {
      value = map_text(value);
    }
  }

  /// A location, or JSON with locations in it, such as the pipelines' state.
  std::string map_text(const std::string& text) {
    if (text.starts_with('{')) {
      const Json before = Json::parse(text, nullptr, false);
      Json after = before;
      map_strings(after);
      return before.is_discarded() || after == before ? text : dump_json(after);
    }
    std::string here = files_.map(text);
    if (here == text || !files_.bring(text) || !here.contains(kOwnFolder) || !here.ends_with(".json")) {
      return here;
    }
    // A staged run's saved rows.
    const std::string location = successor_of(text, "changes-", ".json");
    table_.storage->write(location, map_text(table_.storage->read(here, kMaxSavedJsonBytes)));
    return location;
  }

  void map_strings(Json& json) {
    if (json.is_string()) {
      json = map_text(json.get<std::string>());
    } else if (json.is_structured()) {
      for (Json& part : json) {
        map_strings(part);
      }
    }
  }

  void rewrite_list(iceberg::Snapshot& snapshot) {
    const std::string recorded = std::exchange(snapshot.manifest_list, files_.map(snapshot.manifest_list));
    if (!recorded.empty() && !bring_or_warn(recorded)) {
      return;
    }
    for (std::string& manifest : snapshot.manifests) {
      files_.bring(manifest);
      manifest = files_.map(manifest);
    }
    std::vector<iceberg::ManifestFile> manifests;
    for (const iceberg::ManifestFile& listed : iceberg::read_manifest_list(context_, table_, &snapshot)) {
      const auto [known, is_new] = manifests_.try_emplace(listed.path);
      if (is_new) {
        known->second = rewrite_manifest(listed);
      }
      for (iceberg::ManifestFile manifest : known->second) {
        manifest.sequence_number = listed.sequence_number;
        manifest.min_sequence_number = listed.min_sequence_number;
        manifest.added_snapshot_id = listed.added_snapshot_id;
        manifest.first_row_id = listed.first_row_id;
        manifests.push_back(std::move(manifest));
      }
    }
    snapshot.manifests.clear();
    snapshot.manifest_list = successor_of(recorded, fmt::format("snap-{}-", snapshot.id), ".avro");
    iceberg::write_manifest_list(table_, snapshot, manifests);
  }

  /// One manifest, or none if it has no entry.
  std::vector<iceberg::ManifestFile> rewrite_manifest(iceberg::ManifestFile manifest) {
    const std::string recorded = std::exchange(manifest.path, files_.map(manifest.path));
    if (!bring_or_warn(recorded)) {
      return {manifest};
    }
    // Row ids that were inherited must go on being inherited.
    manifest.first_row_id.reset();
    iceberg::ManifestReader reader(context_, table_, manifest, {.all = true});
    iceberg::ManifestWriter writer(table_, metadata_.schema(), manifest.spec_id, manifest.content,
                                   context_.random.uuid());
    writer.never_split();
    while (iceberg::ManifestEntry* entry = reader.next()) {
      const iceberg::DataFile file = std::move(entry->file);
      for (iceberg::DataFile& moved : move_file(file, entry->status != iceberg::EntryStatus::Deleted)) {
        entry->file = std::move(moved);
        entry->file.data_sequence_number = file.data_sequence_number;
        writer.add(*entry);
      }
    }
    files_.supersede(recorded);
    ++rewritten_;
    return writer.finish();
  }

  /// A file that has left the table may have expired since.
  std::vector<iceberg::DataFile> move_file(iceberg::DataFile file, bool is_live) {
    const std::string recorded = std::exchange(file.path, files_.map(file.path));
    const bool is_here = is_live ? bring_or_warn(recorded) : files_.bring(recorded);
    if (file.content != iceberg::FileContent::PositionDeletes) {
      return {file};
    }
    file.referenced_data_file = file.sole_data_file().transform([&](const auto& path) { return files_.map(path); });
    std::erase_if(file.stats, [](const auto& column) { return column.field_id == iceberg::kDeleteFilePathId; });
    if (!is_here) {
      return {file};
    }
    if (file.is_deletion_vector()) {
      const Puffin& puffin = rewrite_puffin(recorded);
      file.path = puffin.location;
      file.size_bytes = puffin.size_bytes;
      if (const auto offset = puffin.offsets.find(file.content_offset.value_or(-1)); offset != puffin.offsets.end()) {
        file.content_offset = offset->second;
      }
      return {file};
    }
    const auto [known, is_new] = position_deletes_.try_emplace(recorded);
    if (is_new) {
      known->second = rewrite_position_deletes(file);
      files_.supersede(recorded);
      ++rewritten_;
    }
    return known->second;
  }

  /// Its footer names the data file of each vector.
  const Puffin& rewrite_puffin(const std::string& recorded) {
    const auto [known, is_new] = puffins_.try_emplace(recorded);
    Puffin& puffin = known->second;
    if (is_new) {
      const auto file = table_.storage->open(files_.map(recorded));
      puffin.location = successor_of(recorded, "", "-deletes.puffin");
      iceberg::PuffinWriter writer(*table_.storage, puffin.location);
      for (iceberg::PuffinBlob& blob : iceberg::read_puffin_footer(*file)) {
        map_values(blob.properties);
        puffin.offsets[blob.offset] = writer.add(blob, file->read(blob.offset, blob.length_bytes));
      }
      puffin.size_bytes = writer.finish();
    }
    return puffin;
  }

  /// One file for each data file that it names.
  std::vector<iceberg::DataFile> rewrite_position_deletes(const iceberg::DataFile& file) {
    // A table that was upgraded to v3 keeps such files, and they must not turn into vectors.
    if (!deletes_table_.metadata) {
      auto metadata = std::make_shared<iceberg::TableMetadata>(metadata_);
      metadata->format_version = 2;
      deletes_table_ = {.name = table_.name, .metadata = std::move(metadata), .storage = table_.storage};
    }
    data::PositionDeleteWriter writer(context_, deletes_table_);
    for (const auto& [path, positions] : data::read_position_deletes(context_, table_, file)) {
      writer.add({.path = files_.map(path), .spec_id = file.spec_id, .partition = file.partition}, positions);
    }
    return writer.finish();
  }

  const Context& context_;
  const catalog::MovedTable& moved_;
  MovedFiles files_;
  iceberg::TableMetadata metadata_;
  iceberg::Table table_;
  iceberg::Table deletes_table_;
  /// By recorded location. Snapshots share these files, and must go on sharing them.
  std::map<std::string, std::vector<iceberg::ManifestFile>> manifests_;
  std::map<std::string, std::vector<iceberg::DataFile>> position_deletes_;
  std::map<std::string, Puffin> puffins_;
  std::set<std::string> missing_;
  std::int64_t rewritten_ = 0;
};

}  // namespace

RelocationResult relocate(const Context& context, const std::shared_ptr<io::Storage>& storage,
                          const catalog::MovedTable& moved, const std::function<void(const std::string&)>& commit) {
  return Relocation(context, storage, moved).run(commit);
}

}  // namespace floeline::maintenance
