#include "maintenance/compaction/compaction_remap.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"

namespace floeline::maintenance::compacting {
namespace {

using iceberg::DataFile;
using iceberg::FileContent;
using iceberg::PositionSet;

std::vector<DataFile> position_deletes_among(std::span<const DataFile* const> deletes) {
  std::vector<DataFile> files;
  for (const DataFile* file : deletes) {
    if (file->content == FileContent::PositionDeletes) {
      files.push_back(*file);
    }
  }
  return files;
}

/// The readers of a table that only ever copies on write may not understand delete files.
bool takes_delete_files(const iceberg::TableMetadata& metadata) {
  return std::ranges::any_of(std::array{"write.merge.mode", "write.update.mode", "write.delete.mode"},
                             [&](const char* key) { return to_lower(metadata.property(key, "")) == "merge-on-read"; });
}

PositionSet without(PositionSet positions, const PositionSet& others) {
  positions -= others;
  return positions;
}

/// A fingerprint of the position-delete files among `deletes`, whatever their order.
Fingerprint fingerprint_of_positions(const iceberg::DeleteFiles& deletes) {
  Fingerprint sum;
  for (const auto& file : deletes) {
    if (file->content == FileContent::PositionDeletes) {
      const Fingerprint one = fingerprint(file->identity());
      sum = {sum.low + one.low, sum.high + one.high};
    }
  }
  return sum;
}

}  // namespace

LaterFiles::LaterFiles(const iceberg::TableMetadata& metadata, const GroupFiles::Live& live)
    : positions_(metadata, position_deletes_among(live.deletes)) {
  for (const DataFile* file : live.data) {
    data_[file->path] = file;
  }
  for (const DataFile* file : live.deletes) {
    deletes_[file->identity()] = file;
  }
}

const DataFile* LaterFiles::find_data(const std::string& path) const {
  const auto found = data_.find(path);
  return found == data_.end() ? nullptr : found->second;
}

const DataFile* LaterFiles::find_deletes(const std::string& identity) const {
  const auto found = deletes_.find(identity);
  return found == deletes_.end() ? nullptr : found->second;
}

Remapper::Remapper(const Plan& plan, const Job& job, const JobOutput& output)
    : inputs_(plan.inputs_of(job)),
      output_(output),
      may_mask_(takes_delete_files(*plan.table.metadata)),
      is_given_up_(!output.trace),
      newest_sequence_number_(plan.snapshot().sequence_number),
      mapped_(output.files.size()) {
  std::unordered_set<const DataFile*> known;
  for (const iceberg::LiveFile& input : inputs_) {
    seen_.emplace_back(fingerprint_of_positions(input.deletes));
    for (const auto& file : input.deletes) {
      if (file->content == FileContent::EqualityDeletes && known.insert(file.get()).second) {
        equality_deletes_.push_back(file.get());
      }
    }
  }
}

std::vector<NewDeletes> Remapper::catch_up(const LaterFiles& files, const data::PositionDeleteReader& reader) {
  // If an equality delete that the job applied is gone, the rows that it deleted are live again but not in the output.
  is_given_up_ = is_given_up_ || !std::ranges::all_of(equality_deletes_, [&](const DataFile* file) {
                   return files.find_deletes(file->identity()) != nullptr;
                 });
  std::int64_t removed_rows = 0;
  std::int64_t remaining_rows = 0;
  for (std::size_t input = 0; input < inputs_.size() && !is_given_up_; ++input) {
    is_given_up_ = !follow_input(input, files, reader);
    (seen_[input] ? remaining_rows : removed_rows) += inputs_[input].file.record_count;
  }
  is_given_up_ = is_given_up_ || removed_rows > remaining_rows;
  return !is_given_up_ && std::exchange(has_news_, false) ? map_onto_output() : std::vector<NewDeletes>();
}

bool Remapper::follow_input(std::size_t input, const LaterFiles& files, const data::PositionDeleteReader& reader) {
  const DataFile& started = inputs_[input].file;
  const DataFile* now = files.find_data(started.path);
  if (now == nullptr) {
    if (may_mask_ && std::exchange(seen_[input], std::nullopt)) {
      add_range(landed_[input], 0, started.record_count);
      has_news_ = true;
    }
    return may_mask_;
  }
  // The first commit after an upgrade to v3 gives the rows ids, which the output lacks.
  if (now->data_sequence_number != started.data_sequence_number || now->first_row_id != started.first_row_id) {
    return false;
  }
  const iceberg::DeleteFiles deletes = files.position_deletes_of(*now);
  const Fingerprint seen = fingerprint_of_positions(deletes);
  if (std::exchange(seen_[input], seen) == seen) {
    return true;
  }
  for (const auto& file : deletes) {
    newest_sequence_number_ = std::max(newest_sequence_number_, file->data_sequence_number);
  }
  const PositionSet deleted = reader.read(*now, deletes);
  const PositionSet& at_start = *output_.trace().deleted_by_position[input];
  landed_[input] = without(deleted, at_start);
  has_news_ = true;
  return without(at_start, deleted).empty();
}

std::vector<NewDeletes> Remapper::map_onto_output() {
  std::vector<std::int64_t> numbers = output_.trace().rows.find(landed_);
  std::vector<NewDeletes> changed;
  auto next = numbers.begin();
  std::int64_t first_number = 0;
  for (std::size_t i = 0; i < output_.files.size(); ++i) {
    const DataFile& file = output_.files[i];
    const auto begin = next;
    for (; next != numbers.end() && *next < first_number + file.record_count; ++next) {
      *next -= first_number;
    }
    first_number += file.record_count;
    PositionSet positions;
    positions.add(std::span(begin, next));
    if (positions.size() != mapped_[i].size() || !without(positions, mapped_[i]).empty()) {
      mapped_[i] = positions;
      changed.push_back({&file, std::move(positions), newest_sequence_number_});
    }
  }
  return changed;
}

}  // namespace floeline::maintenance::compacting
