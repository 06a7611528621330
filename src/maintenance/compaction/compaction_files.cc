#include "maintenance/compaction/compaction_files.h"

#include <algorithm>

#include "base/hash.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/delete_index.h"
#include "io/lookahead.h"

namespace floeline::maintenance::compacting {

using iceberg::DataFile;
using iceberg::ManifestContent;
using iceberg::ManifestFile;

GroupFiles::GroupFiles(const Context& context, iceberg::Table table, std::span<const Candidate> candidates)
    : context_(context),
      first_table_(std::move(table)),
      partitions_(*first_table_.metadata),
      portion_(candidates.front().portion ? &*candidates.front().portion : nullptr) {
  for (const Candidate& candidate : candidates) {
    ensure(!candidate.portion || candidates.size() == 1, "a portion of a partition is alone in its group");
    partitions_.add(candidate.as_file());
  }
}

bool GroupFiles::is_in_portion(const std::string& data_path) const {
  return portion_ == nullptr || std::ranges::binary_search(*portion_, hash_key(data_path));
}

GroupFiles::Part GroupFiles::read_deletes(const iceberg::Table& table, const ManifestFile& manifest) const {
  const auto keep = [&](const DataFile& file) {
    return iceberg::is_global_delete(*table.metadata, file) ||
           (partitions_.contains(file) && (!file.referenced_data_file || is_in_portion(*file.referenced_data_file)));
  };
  return {manifest, iceberg::read_delete_files(context_, table, {&manifest, 1}, keep)};
}

GroupFiles::Part GroupFiles::read_data(const iceberg::Table& table, const ManifestFile& manifest,
                                       const std::vector<iceberg::FieldId>& stats_ids) const {
  Part part{manifest};
  iceberg::ManifestReader reader(context_, table, manifest, {.ids = stats_ids});
  while (iceberg::ManifestEntry* entry = reader.next()) {
    if (entry->status == iceberg::EntryStatus::Deleted || !partitions_.contains(entry->file)) {
      continue;
    }
    if (is_in_portion(entry->file.path)) {
      part.files.push_back(std::move(entry->file));
    } else {
      part.oldest_left_out = std::min(part.oldest_left_out, entry->file.data_sequence_number);
    }
  }
  part.files.shrink_to_fit();
  return part;
}

GroupFiles::Live GroupFiles::read(const iceberg::Table& table, std::span<const ManifestFile> manifests) {
  auto earlier = std::exchange(by_path_, {});
  Live live;
  std::vector<iceberg::FieldId> stats_ids;
  for (const ManifestContent content : {ManifestContent::Deletes, ManifestContent::Data}) {
    const bool is_data = content == ManifestContent::Data;
    std::vector<Part*> parts;
    std::vector<Part*> unread;
    std::vector<const ManifestFile*> unread_manifests;
    for (const ManifestFile& manifest : manifests) {
      const bool may_be_global = !is_data && table.metadata->spec(manifest.spec_id).is_unpartitioned();
      if (manifest.content != content || !manifest.may_hold_live_files() ||
          !(may_be_global || partitions_.may_overlap(manifest))) {
        continue;
      }
      by_path_.insert(earlier.extract(manifest.path));
      Part* part = parts.emplace_back(&by_path_[manifest.path]);
      if (part->manifest != manifest) {
        unread_manifests.push_back(&manifest);
        unread.push_back(part);
      }
    }
    context_.pool.for_each(unread.size(), [&](std::size_t i) {
      io::look_ahead(*table.storage, context_.pool.threads(), i, unread.size(),
                     [&](std::size_t later) { return &unread_manifests[later]->path; });
      *unread[i] =
          is_data ? read_data(table, *unread_manifests[i], stats_ids) : read_deletes(table, *unread_manifests[i]);
    });
    std::set<iceberg::FieldId> compared;
    for (const Part* part : parts) {
      live.oldest_left_out = std::min(live.oldest_left_out, part->oldest_left_out);
      for (const DataFile& file : part->files) {
        (is_data ? live.data : live.deletes).push_back(&file);
        compared.insert(file.equality_ids.begin(), file.equality_ids.end());
      }
    }
    stats_ids.assign(compared.begin(), compared.end());
  }
  return live;
}

}  // namespace floeline::maintenance::compacting
