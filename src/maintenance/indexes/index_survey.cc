#include "maintenance/indexes/index_survey.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "data/index/encoded_keys.h"
#include "data/scan/table_scan.h"

namespace floeline::maintenance {
namespace {

/// False if `read` meets a file that is missing or damaged.
bool can_read(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    // A store that allows no listing says of a missing object that access is denied.
    if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted ||
        error.kind() == ErrorKind::Internal) {
      throw;
    }
    return false;
  }
}

std::vector<data::IndexKey> keys_to_index(const data::IndexSettings& settings, const iceberg::Snapshot* snapshot,
                                          const iceberg::Schema& schema, const data::IndexFindings& findings,
                                          std::span<const data::ListedSegment> listed) {
  std::vector<data::IndexKey> keys;
  const auto add = [&](const std::optional<data::IndexKey>& key) {
    if (key && settings.allows(*key) && !std::ranges::contains(keys, *key)) {
      keys.push_back(*key);
    }
  };
  if (snapshot != nullptr && data::recorded_row_count(*snapshot) >= settings.least_rows()) {
    std::ranges::for_each(settings.declared(schema), add);
    for (const std::vector<iceberg::FieldId>& ids : findings.wanted) {
      add(data::IndexKey::of(schema, ids));
    }
  }
  for (const data::ListedSegment& segment : listed) {
    add(data::IndexKey::parse(schema, segment.key));
  }
  return keys;
}

void survey_index(const Context& context, const iceberg::Table& table, const data::IndexKey& key,
                  std::span<const data::ListedSegment> listed, std::span<const iceberg::LiveFile> files,
                  IndexSurvey& survey) {
  std::vector<std::shared_ptr<const data::Segment>> opened(listed.size());
  context.pool.for_each(listed.size(), [&](std::size_t i) {
    can_read([&] { opened[i] = std::make_shared<data::Segment>(context, table, listed[i]); });
  });
  std::map<Fingerprint, const iceberg::DataFile*> uncovered;
  for (const iceberg::LiveFile& live : files) {
    uncovered.emplace(data::indexed_id_of(*table.metadata, live.file), &live.file);
  }
  SurveyedIndex& index = survey.indexes.emplace_back(key);
  for (std::size_t i = 0; i < listed.size(); ++i) {
    if (!opened[i]) {
      survey.unreadable.push_back(listed[i]);
      continue;
    }
    SurveyedSegment segment{{.segment = opened[i]}};
    for (const data::SegmentFooter::File& file : opened[i]->files()) {
      segment.keeps.push_back(uncovered.erase(file.id) > 0);
      segment.live_rows += segment.keeps.back() ? file.rows : 0;
    }
    std::ranges::contains(segment.keeps, true) ? index.segments.push_back(std::move(segment))
                                               : survey.useless.push_back(listed[i]);
  }
  for (const auto& [id, file] : uncovered) {
    if (file->record_count >= 0 && file->format != iceberg::FileFormat::Orc) {
      index.uncovered.push_back(*file);
    }
  }
  std::ranges::stable_sort(index.uncovered, {}, &iceberg::DataFile::record_count);
}

/// Bounds find the keys of a table that is clustered by its identifier, so that index waits until a lookup or a
/// property asks for it. The first rows of the largest file decide.
bool can_wait(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
              const data::IndexFindings& findings, const SurveyedIndex& index) {
  const data::IndexSettings settings(*table.metadata);
  const auto is_this_key = [&](const auto& ids) { return data::IndexKey::of(schema, ids) == index.key; };
  if (!index.segments.empty() || index.uncovered.empty() || settings.least_rows() == 0 ||
      !is_this_key(schema.identifier_ids) || std::ranges::any_of(findings.wanted, is_this_key) ||
      settings.choice_for(index.key)) {
    return false;
  }
  exec::Batch first;
  can_read([&] {
    const data::FileReader reader(context, table, {.fields = index.key.fields()});
    first = reader.read(index.uncovered.back(), index.key.fields(), {.in_small_batches = true})();
  });
  return first && data::EncodedKeys(first->columns()).are_clustered();
}

}  // namespace

std::int64_t SurveyedIndex::uncovered_rows() const {
  return std::ranges::fold_left(uncovered, std::int64_t{0}, [](std::int64_t sum, const iceberg::DataFile& file) {
    return sum + file.record_count;
  });
}

IndexSurvey survey_indexes(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                           const iceberg::Schema& schema, const data::IndexFindings& findings) {
  IndexSurvey survey;
  const std::vector<data::ListedSegment> listed = data::list_segments(*table.metadata);
  const std::vector<data::IndexKey> keys =
      keys_to_index(data::IndexSettings(*table.metadata), snapshot, schema, findings, listed);
  std::vector<std::vector<data::ListedSegment>> by_key(keys.size());
  for (const data::ListedSegment& segment : listed) {
    const auto key = std::ranges::find(keys, segment.key, &data::IndexKey::signature);
    (segment.retired_ms                        ? survey.retired
     : findings.damaged.contains(segment.name) ? survey.unreadable
     : key == keys.end()                       ? survey.useless
                                               : by_key[key - keys.begin()])
        .push_back(segment);
  }
  const std::vector<iceberg::LiveFile> files =
      iceberg::plan_scan(context, table, keys.empty() ? nullptr : snapshot, schema);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    survey_index(context, table, keys[i], by_key[i], files, survey);
  }
  std::erase_if(survey.indexes, [&](const auto& index) { return can_wait(context, table, schema, findings, index); });
  return survey;
}

std::set<std::string> find_damaged_pages(const Context& context, const IndexSurvey& survey, std::int64_t most_bytes) {
  std::vector<const data::Segment*> segments;
  for (const SurveyedIndex& index : survey.indexes) {
    for (const SurveyedSegment& surveyed : index.segments) {
      segments.push_back(surveyed.segment.get());
    }
  }
  std::set<std::string> damaged;
  for (const data::Segment* segment : segments) {
    const std::size_t first = context.random.below(segment->bucket_count());
    std::atomic<std::int64_t> bytes_left = most_bytes / std::ssize(segments);
    const auto verify = [&](std::size_t i) {
      bytes_left -= bytes_left > 0 ? segment->verify((first + i) % segment->bucket_count()) : 0;
    };
    if (!can_read([&] { context.pool.for_each(segment->bucket_count(), verify); })) {
      damaged.insert(segment->listed().name);
    }
  }
  return damaged;
}

}  // namespace floeline::maintenance
