#include "maintenance/manifests/manifests.h"

#include <algorithm>
#include <set>

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/manifests/manifest_writer.h"
#include "maintenance/file_stage.h"
#include "maintenance/manifests/entry_buffer.h"
#include "maintenance/manifests/manifest_survey.h"
#include "maintenance/manifests/statistics.h"
#include "maintenance/metadata_commit.h"

namespace floeline::maintenance {
namespace {

constexpr const char* kPerPartitionProperty = "floeline.manifest-per-partition";
constexpr const char* kManifestMergeProperty = "commit.manifest-merge.enabled";

void set_manifest_properties(iceberg::TableMetadata& metadata, const ManifestOptions& options) {
  if (options.stats_columns) {
    choose_stats_columns(metadata, *options.stats_columns);
  }
  if (options.is_per_partition == true) {
    metadata.properties[kPerPartitionProperty] = "true";
    // Otherwise another engine's next commit would merge the manifests again.
    metadata.properties[kManifestMergeProperty] = "false";
  } else if (options.is_per_partition == false && metadata.properties.erase(kPerPartitionProperty) > 0) {
    metadata.properties.erase(kManifestMergeProperty);
  }
}

/// A manifest's path, and what its entries inherit from the list.
using ManifestKey = std::tuple<std::string, std::int64_t, std::optional<std::int64_t>>;

ManifestKey key_of_manifest(const iceberg::ManifestFile& manifest) {
  return {manifest.path, manifest.sequence_number, manifest.first_row_id};
}

/// Rewrites the manifests of one spec and kind of content, keeping its work from one commit attempt to the next.
class Regrouping {
 public:
  Regrouping(ManifestSurvey survey, ManifestLayout layout) : survey_(std::move(survey)) {
    for (std::vector<ManifestShare>& shares : layout) {
      for (const ManifestShare& share : shares) {
        sources_.try_emplace(share.manifest);
      }
      outputs_.push_back({.shares = std::move(shares)});
    }
  }

  /// Drops the source manifests that main no longer has. Only the outputs that used them are written again.
  void keep_only(const std::set<ManifestKey>& current) {
    const auto is_gone = [&](const iceberg::ManifestFile& old) { return !current.contains(key_of_manifest(old)); };
    std::erase_if(survey_.empty_manifests, is_gone);
    std::erase_if(sources_, [&](const auto& source) { return is_gone(survey_.manifests[source.first]); });
    for (Output& output : outputs_) {
      if (std::erase_if(output.shares, [&](const auto& share) { return !sources_.contains(share.manifest); }) > 0) {
        output.file.reset();
      }
    }
    std::erase_if(outputs_, [](const Output& output) { return output.shares.empty(); });
  }

  void buffer(const Context& context, const iceberg::Table& table, const KeptStatistics& kept, EntryBuffer& buffer) {
    std::vector<std::uint32_t> numbers;
    for (const auto& [number, places] : sources_) {
      numbers.push_back(number);
    }
    const auto location_of = [&](std::size_t i) { return &survey_.manifests[numbers[i]].path; };
    run_file_stage(context, table, "Regrouping manifests", numbers.size(), location_of, [&](std::size_t i) {
      const iceberg::ManifestFile& manifest = survey_.manifests[numbers[i]];
      std::vector<avro::Encoder> lists(survey_.shapes[numbers[i]].shares.size());
      iceberg::ManifestReader reader(context, table, manifest, {.all = true});
      while (iceberg::ManifestEntry* entry = reader.next()) {
        if (entry->status != iceberg::EntryStatus::Deleted) {
          if (kept) {
            strip_statistics(entry->file, *kept);
          }
          const auto partition = survey_.places.at(iceberg::partition_key(manifest.spec_id, entry->file.partition));
          EntryBuffer::encode(*entry, lists[share_number(numbers[i], partition)]);
        }
      }
      sources_.at(numbers[i]) = buffer.store(lists);
    });
  }

  void write(const Context& context, const iceberg::Table& table, const EntryBuffer& buffer) {
    const std::string name = context.random.uuid();
    exec::run_stage(context, "Writing manifests", outputs_.size(), [&](std::size_t i) {
      if (outputs_[i].file) {
        return;
      }
      const iceberg::ManifestFile& like = survey_.manifests.front();
      iceberg::ManifestWriter writer(table, table.metadata->schema(), like.spec_id, like.content,
                                     fmt::format("{}-{}{}", name, i, commit::kArrangedMark));
      writer.never_split();
      iceberg::ManifestEntry entry{.status = iceberg::EntryStatus::Existing, .file = {.spec_id = like.spec_id}};
      for (const ManifestShare& share : outputs_[i].shares) {
        entry.file.partition = survey_.partitions[share.partition];
        buffer.read(sources_.at(share.manifest)[share_number(share.manifest, share.partition)], entry,
                    [&] { writer.add(entry); });
      }
      outputs_[i].file = writer.finish().at(0);
    });
  }

  [[nodiscard]] commit::Manifests removed() const {
    commit::Manifests manifests = survey_.empty_manifests;
    for (const auto& [number, places] : sources_) {
      manifests.push_back(survey_.manifests[number]);
    }
    return manifests;
  }

  /// The new manifests. Those not written yet are blank placeholders.
  [[nodiscard]] commit::Manifests added() const {
    commit::Manifests manifests;
    for (const Output& output : outputs_) {
      manifests.push_back(output.file.value_or(iceberg::ManifestFile{}));
    }
    return manifests;
  }

 private:
  struct Output {
    std::vector<ManifestShare> shares;
    std::optional<iceberg::ManifestFile> file;
  };

  [[nodiscard]] std::size_t share_number(std::uint32_t manifest, std::uint32_t partition) const {
    const std::vector<ManifestShare>& shares = survey_.shapes[manifest].shares;
    return std::ranges::lower_bound(shares, partition, {}, &ManifestShare::partition) - shares.begin();
  }

  ManifestSurvey survey_;
  /// The manifests to replace, by number, and where the EntryBuffer holds each of their shares.
  std::map<std::uint32_t, std::vector<EntryBuffer::Place>> sources_;
  std::vector<Output> outputs_;
};

struct ManifestPlan {
  KeptStatistics kept;
  std::vector<Regrouping> groups;
  std::int64_t manifests_in_main = 0;

  ManifestPlan(const Context& context, const iceberg::Table& table, const ManifestOptions& options) {
    iceberg::TableMetadata wanted = *table.metadata;
    set_manifest_properties(wanted, options);
    if (options.stats_columns) {
      kept = stats_column_ids(wanted);
    }
    const commit::Manifests manifests = iceberg::read_manifest_list(context, table, wanted.head());
    manifests_in_main = std::ssize(manifests);
    for (ManifestSurvey& survey : survey_manifests(context, table, manifests, kept)) {
      ManifestLayout layout = wanted.boolean_property(kPerPartitionProperty, false)
                                  ? one_manifest_per_partition(survey.shapes)
                                  : clustered_manifests(survey.shapes, iceberg::manifest_target_size_bytes(wanted));
      groups.emplace_back(std::move(survey), std::move(layout));
    }
  }

  [[nodiscard]] ManifestResult result() const {
    ManifestResult result;
    for (const Regrouping& group : groups) {
      for (const iceberg::ManifestFile& manifest : group.removed()) {
        ++result.manifests_removed;
        result.bytes_removed += manifest.length_bytes;
      }
      for (const iceberg::ManifestFile& manifest : group.added()) {
        ++result.manifests_added;
        result.bytes_added += manifest.length_bytes;
      }
    }
    result.manifests_kept = manifests_in_main - result.manifests_removed;
    return result;
  }

  [[nodiscard]] commit::Manifests arrange(const commit::Draft& draft, commit::Manifests manifests) const {
    for (const Regrouping& group : groups) {
      std::set<ManifestKey> removed;
      std::ranges::transform(group.removed(), std::inserter(removed, removed.end()), key_of_manifest);
      std::erase_if(manifests, [&](const auto& manifest) { return removed.contains(key_of_manifest(manifest)); });
      for (iceberg::ManifestFile& manifest : group.added()) {
        iceberg::assign_to(draft.snapshot, manifest);
        manifests.push_back(std::move(manifest));
      }
    }
    return manifests;
  }
};

}  // namespace

bool record_manifest_options(const Context& context, Subject& subject, const ManifestOptions& options) {
  const auto edit = [&](iceberg::TableMetadata& metadata) { set_manifest_properties(metadata, options); };
  if (!options.is_dry_run) {
    return edit_properties(context, subject, edit);
  }
  iceberg::TableMetadata wanted = *subject.table.metadata;
  edit(wanted);
  return wanted.properties != subject.table.metadata->properties;
}

ManifestResult plan_manifests(const Context& context, const iceberg::Table& table, const ManifestOptions& options) {
  return ManifestPlan(context, table, options).result();
}

ManifestResult rewrite_manifests(const Context& context, Subject& subject, const ManifestOptions& options) {
  ManifestPlan plan(context, subject.table, options);
  if (const ManifestResult planned = plan.result(); options.is_dry_run || planned.manifests_removed == 0) {
    return planned;
  }
  EntryBuffer buffer(context);
  for (Regrouping& group : plan.groups) {
    group.buffer(context, subject.table, plan.kept, buffer);
  }
  const bool is_published = commit_replacement(context, subject, [&](const iceberg::Table& table) {
    std::set<ManifestKey> current;
    for (const iceberg::ManifestFile& manifest : iceberg::read_manifest_list(context, table, table.metadata->head())) {
      current.insert(key_of_manifest(manifest));
    }
    plan.manifests_in_main = std::ssize(current);
    for (Regrouping& group : plan.groups) {
      group.keep_only(current);
      group.write(context, table, buffer);
    }
    const Replacement replacement{.rewrite = {.arrange_manifests = std::bind_front(&ManifestPlan::arrange, &plan)}};
    return plan.result().manifests_removed > 0 ? std::optional(replacement) : std::nullopt;
  });
  if (!is_published && plan.result().manifests_removed > 0) {
    throw Error(ErrorKind::Transient, "{} was altered while its manifests were rewritten", subject.table.name)
        .with_hint("Run it again.");
  }
  return plan.result();
}

}  // namespace floeline::maintenance
