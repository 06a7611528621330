#include "maintenance/compaction/repartition.h"

#include <algorithm>
#include <set>

#include "commit/state.h"
#include "iceberg/manifests/manifest_list.h"
#include "maintenance/file_rewrite.h"

namespace floeline::maintenance {
namespace {

std::string partition_of(const iceberg::LiveFile& live) {
  return iceberg::partition_key(live.file.spec_id, live.file.partition);
}

bool is_outdated(const iceberg::TableMetadata& metadata, int spec_id) {
  const iceberg::PartitionSpec& spec = metadata.spec(spec_id);
  return spec.fields != metadata.spec().fields && !(spec.is_unpartitioned() && metadata.spec().is_unpartitioned()) &&
         iceberg::has_known_partition_types(metadata, spec);
}

std::vector<iceberg::LiveFile> files_to_move(const Context& context, const iceberg::Table& table,
                                             const CompactionOptions& options) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const auto has_some = [&](const iceberg::ManifestFile& manifest) {
    return manifest.content == iceberg::ManifestContent::Data && manifest.may_hold_live_files() &&
           is_outdated(metadata, manifest.spec_id);
  };
  if (metadata.specs.size() == 1 ||
      std::ranges::none_of(iceberg::read_manifest_list(context, table, metadata.head()), has_some)) {
    return {};
  }
  std::vector<iceberg::LiveFile> files =
      iceberg::plan_scan(context, table, metadata.head(), metadata.schema(), options.filter);
  std::set<std::string> partitions;
  std::erase_if(files, [&](const iceberg::LiveFile& live) {
    if (!is_outdated(metadata, live.file.spec_id) || live.file.format == iceberg::FileFormat::Orc) {
      return true;
    }
    if (std::ssize(partitions) < options.top) {
      partitions.insert(partition_of(live));
    }
    return !partitions.contains(partition_of(live));
  });
  // Neighbours in the old partitioning are likely to be so in the new.
  std::ranges::stable_sort(
      files, {}, [](const iceberg::LiveFile& live) { return std::tie(live.file.spec_id, live.file.partition); });
  return files;
}

}  // namespace

CompactionResult repartition(const Context& context, Subject& subject, const CompactionOptions& options) {
  const iceberg::Table start = subject.table;
  CompactionResult result;
  std::set<std::string> partitions;
  // While main is here, nobody else has committed since the files were planned.
  std::optional<iceberg::SnapshotId> undisturbed = commit::id_of(start.metadata->head());
  for (const std::vector<iceberg::LiveFile>& group :
       in_groups(*start.metadata, files_to_move(context, start, options))) {
    const iceberg::FileChanges files =
        options.is_dry_run ? iceberg::FileChanges{} : rewrite_files(context, start, group);
    const auto propose = [&](const iceberg::Table& table) -> std::optional<Replacement> {
      const iceberg::TableMetadata& now = *table.metadata;
      undisturbed = commit::id_of(now.head()) == undisturbed ? undisturbed : std::nullopt;
      const bool holds =
          now.uuid == start.metadata->uuid && now.format_version == start.metadata->format_version &&
          now.property(commit::kErasureKey, "") == start.metadata->property(commit::kErasureKey, "") &&
          (undisturbed || are_unchanged(group, iceberg::plan_scan(context, table, now.head(), now.schema())));
      return holds ? std::optional(Replacement{.files = files}) : std::nullopt;
    };
    if (!options.is_dry_run && !commit_replacement(context, subject, propose)) {
      continue;
    }
    if (const iceberg::Snapshot* head = subject.table.metadata->head(); undisturbed && head->parent_id == undisturbed) {
      undisturbed = head->id;
    }
    ++result.commits;
    for (const iceberg::LiveFile& live : group) {
      partitions.insert(partition_of(live));
      ++result.data_files_removed;
      result.bytes_removed += live.file.size_bytes;
    }
    for (const iceberg::DataFile& file : files.added) {
      ++result.data_files_added;
      result.bytes_added += file.size_bytes;
    }
  }
  result.partitions = std::ssize(partitions);
  return result;
}

}  // namespace floeline::maintenance
