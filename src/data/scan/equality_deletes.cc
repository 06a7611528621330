#include "data/scan/equality_deletes.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include "data/columns/arrow_types.h"
#include "data/scan/position_exchange.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/bloom_filter.h"
#include "exec/exchange/key_set.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using iceberg::DataFile;
using iceberg::Field;

/// The columns that some equality deletes compare. They may be members of structs, or dropped since.
class EqualityColumns {
 public:
  EqualityColumns(const iceberg::TableMetadata& metadata, const DataFile& deletes) : ids_(deletes.equality_ids) {
    std::ranges::sort(ids_);
    if (ids_.empty()) {
      throw Error(ErrorKind::Corrupt, "The equality deletes in {} name no column", deletes.path);
    }
    for (const iceberg::FieldId id : ids_) {
      const iceberg::Schema* schema = metadata.schema_with(id);
      if (schema == nullptr) {
        throw Error(ErrorKind::Corrupt, "The equality deletes in {} compare field {}, which no schema has",
                    deletes.path, id);
      }
      graft(schema->path_to(id), deletes);
    }
  }

  [[nodiscard]] const std::vector<Field>& to_read() const { return projection_.fields; }

  /// The compared columns, in the order of their ids, whatever order a delete file lists them in.
  [[nodiscard]] std::vector<exec::Array> values_in(const exec::Batch& batch) const {
    std::vector<exec::Array> values;
    for (const iceberg::FieldId id : ids_) {
      const auto path = projection_.path_to(id);
      values.push_back(nested_column(batch->column(static_cast<int>(path.front() - projection_.fields.data())), path));
    }
    return values;
  }

 private:
  void graft(const std::vector<const Field*>& path, const DataFile& deletes) {
    std::vector<Field>* level = &projection_.fields;
    for (const Field* field : path) {
      if (field != path.back() && field->type.id != iceberg::TypeId::Struct) {
        throw Error(ErrorKind::Corrupt, "The equality deletes in {} compare a field inside a list or map",
                    deletes.path);
      }
      auto found = std::ranges::find(*level, field->id, &Field::id);
      if (found == level->end()) {
        found = level->insert(found, *field);
        found->required = false;
        if (field != path.back()) {
          found->type.fields.clear();
        }
      }
      level = &found->type.fields;
    }
  }

  std::vector<iceberg::FieldId> ids_;
  iceberg::Schema projection_;
};

/// Delete files, grouped by the columns that they compare and the partition that they apply to. Within a group, a
/// delete removes every equal row that is older, so only the newest delete of a key matters.
struct Groups {
  std::vector<EqualityColumns> columns;
  std::vector<std::pair<const DataFile*, std::uint32_t>> delete_files;
  std::vector<std::pair<std::size_t, std::set<std::uint32_t>>> data_files;
  std::int64_t key_count = 0;
};

Groups group_deletes(const iceberg::TableMetadata& metadata, std::span<const iceberg::LiveFile> files) {
  Groups groups;
  std::unordered_map<std::string, std::uint32_t> by_reach;
  std::unordered_map<std::string_view, std::uint32_t> by_path;
  const auto group_of = [&](const DataFile& deletes) {
    const auto [known, is_new_file] = by_path.try_emplace(deletes.path);
    if (is_new_file) {
      const bool global = metadata.spec(deletes.spec_id).is_unpartitioned();
      const std::string reach = fmt::format("{}/{}", fmt::join(deletes.equality_ids, ","),
                                            global ? "" : iceberg::partition_key(deletes.spec_id, deletes.partition));
      const auto [group, is_new_group] = by_reach.try_emplace(reach, groups.columns.size());
      if (is_new_group) {
        groups.columns.emplace_back(metadata, deletes);
      }
      known->second = group->second;
      groups.delete_files.emplace_back(&deletes, group->second);
      groups.key_count += deletes.record_count;
    }
    return known->second;
  };
  for (std::size_t file = 0; file < files.size(); ++file) {
    std::set<std::uint32_t> applying;
    for (const auto& deletes : files[file].deletes) {
      if (deletes->content == iceberg::FileContent::EqualityDeletes) {
        applying.insert(group_of(*deletes));
      }
    }
    if (!applying.empty()) {
      groups.data_files.emplace_back(file, std::move(applying));
    }
  }
  return groups;
}

/// The keys of one batch, prefixed with their group's number so that equal values in different groups never match.
class GroupKeys {
 public:
  GroupKeys(const Groups& groups, std::uint32_t group, const exec::Batch& batch)
      : group_(group), rows_(groups.columns[group].values_in(batch)), hashes_(rows_.hashes()) {
    const std::uint64_t salt = hash_key(bytes_of(group));
    for (std::uint64_t& hash : hashes_) {
      hash ^= salt;
    }
  }

  [[nodiscard]] std::span<const std::uint64_t> hashes() const { return hashes_; }

  /// The row's exchange record. Its key is valid until the next call.
  exec::Record record(std::int64_t row, std::string_view value) {
    key_.assign(bytes_of(group_)).append(rows_[row]);
    return {.hash = hashes_[row], .key = key_, .value = value};
  }

 private:
  std::uint32_t group_;
  exec::EncodedRows rows_;
  std::vector<std::uint64_t> hashes_;
  std::string key_;
};

void read_deleted_keys(const Context& context, const FileReader& reader, const Groups& groups,
                       exec::HashExchange& keys) {
  exec::run_stage(context, "Reading equality deletes", groups.delete_files.size(), [&](std::size_t task) {
    const auto [file, group] = groups.delete_files[task];
    exec::HashExchange::Writer writer(keys);
    exec::BatchStream stream = reader.read(*file, groups.columns[group].to_read());
    while (const exec::Batch batch = stream()) {
      GroupKeys deleted(groups, group, batch);
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        writer.add(deleted.record(row, bytes_of(file->data_sequence_number)));
      }
    }
  });
  keys.finish();
}

void probe_files(const Context& context, const FileReader& reader, std::span<const iceberg::LiveFile> files,
                 const Groups& groups, const exec::BloomFilter& filter, exec::HashExchange& candidates) {
  exec::run_stage(context, "Matching equality deletes", groups.data_files.size(), [&](std::size_t task) {
    const auto& [file, applying] = groups.data_files[task];
    exec::HashExchange::Writer writer(candidates);
    for (const std::uint32_t group : applying) {
      exec::BatchStream stream = reader.read(files[file].file, groups.columns[group].to_read());
      std::int64_t first_position = 0;
      while (const exec::Batch batch = stream()) {
        context.throw_if_stopped();
        GroupKeys stored(groups, group, batch);
        for (const std::int32_t row : filter.select(stored.hashes())) {
          writer.add(stored.record(row, bytes_of(RowAddress{.file = file, .position = first_position + row})));
        }
        first_position += batch->num_rows();
      }
    }
  });
  candidates.finish();
}

void match_bucket(const exec::HashExchange& keys, const exec::HashExchange& candidates, std::size_t bucket,
                  std::span<const iceberg::LiveFile> files, PositionExchange& deleted) {
  exec::KeySet index(keys.mean_bucket_size());
  std::vector<std::int64_t> newest;
  keys.for_each(bucket, [&](const exec::Record& record) {
    const std::uint32_t key = index.insert(record.hash, record.key);
    std::int64_t& sequence_number = key == newest.size() ? newest.emplace_back() : newest[key];
    sequence_number = std::max(sequence_number, load<std::int64_t>(record.value.data()));
  });
  PositionExchange::Writer writer(deleted);
  candidates.for_each(bucket, [&](const exec::Record& record) {
    const auto row = load<RowAddress>(record.value.data());
    const auto key = index.find(record.hash, record.key);
    if (key && newest[*key] > files[row.file].file.data_sequence_number) {
      writer.add(row);
    }
  });
}

}  // namespace

std::map<std::size_t, iceberg::PositionSet> resolve_equality_deletes(const Context& context,
                                                                     const iceberg::TableMetadata& metadata,
                                                                     const FileReader& reader,
                                                                     std::span<const iceberg::LiveFile> files) {
  const Groups groups = group_deletes(metadata, files);
  if (groups.data_files.empty()) {
    return {};
  }
  exec::HashExchange keys(context, exec::HashExchange::bucket_count_for(context, groups.key_count));
  read_deleted_keys(context, reader, groups, keys);
  exec::HashExchange candidates(context, keys.bucket_count());
  probe_files(context, reader, files, groups, exec::BloomFilter(context, keys), candidates);

  PositionExchange deleted(context, files.size());
  context.pool.for_each(keys.bucket_count(),
                        [&](std::size_t bucket) { match_bucket(keys, candidates, bucket, files, deleted); });
  deleted.finish();
  std::map<std::size_t, iceberg::PositionSet> by_file;
  for (std::size_t bucket = 0; bucket < deleted.bucket_count(); ++bucket) {
    deleted.for_each_file(bucket,
                          [&](std::size_t file, iceberg::PositionSet rows) { by_file.emplace(file, std::move(rows)); });
  }
  return by_file;
}

}  // namespace floeline::data
