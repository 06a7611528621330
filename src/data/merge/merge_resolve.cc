#include "data/merge/merge_resolve.h"

#include <algorithm>
#include <map>
#include <numeric>

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/merge/merge_probe.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/exchange/key_set.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using exec::Ordinal;
using exec::Record;

struct Tally {
  std::int64_t written = 0;
  std::int64_t updated = 0;
  /// One row for each identifier that comes twice in the change set, or is also stored outside its regions.
  std::vector<Ordinal> duplicates;
};

/// Unpacks only a part of a large set at a time.
void visit_in_order(const iceberg::PositionSet& ordinals, Ordinal begin, Ordinal end,
                    const std::function<void(Ordinal)>& visit) {
  constexpr std::int64_t kMostUnpacked = 65'536;
  if (ordinals.count_between(begin, end) <= kMostUnpacked) {
    std::ranges::for_each(ordinals.between(begin, end), visit);
    return;
  }
  visit_in_order(ordinals, begin, std::midpoint(begin, end), visit);
  visit_in_order(ordinals, std::midpoint(begin, end), end, visit);
}

/// Resolves the keys of one bucket. It holds each key once, since one key may have millions of changes.
class BucketResolver {
 public:
  BucketResolver(const ChangeSet& changes, const exec::HashExchange* owned, const exec::RowMarks& withheld,
                 std::size_t bucket, Resolution& resolution, PositionExchange& deletions)
      : changes_(changes),
        rules_(changes.rules()),
        owned_(owned),
        withheld_(withheld),
        bucket_(bucket),
        index_(changes.keys().mean_bucket_size() * 9 / 8),
        resolution_(resolution),
        deletions_(deletions) {}

  Tally by_identifier(const exec::HashExchange& candidates) {
    changes_.keys().for_each(bucket_, [&](const Record& record) {
      if (const std::uint32_t key = index_.insert(record.hash, record.key); key == winners_.size()) {
        hold(winners_.emplace_back(), record);
      } else {
        contest(winners_[key], record);
      }
    });
    exec::KeySet owned_without_change;
    if (owned_ != nullptr) {
      owned_->for_each(bucket_, [&](const Record& record) {
        if (const auto key = index_.find(record.hash, record.key)) {
          winners_[*key].is_owned = true;
        } else {
          owned_without_change.insert(record.hash, record.key);
        }
      });
    }
    candidates.for_each(bucket_, [&](const Record& record) {
      const StoredStub stored(record, rules_);
      if (const auto key = index_.find(record.hash, record.key)) {
        settle(winners_[*key], stored);
      } else if (stored.head.is_owned || owned_without_change.contains(record.hash, record.key)) {
        remove(stored);
      }
    });
    for (const Winner& winner : winners_) {
      conclude(winner);
    }
    return std::move(tally_);
  }

  /// Each stored row cancels one equal row of the change set, while there are any.
  Tally by_content(const exec::HashExchange& candidates) {
    struct Copies {
      std::int64_t wanted = 0;
      std::int64_t held = 0;
    };
    std::vector<Copies> copies;
    changes_.keys().for_each(bucket_, [&](const Record& record) { ++entry_for(record, copies).wanted; });
    candidates.for_each(bucket_, [&](const Record& record) {
      const StoredStub stored(record, rules_);
      if (const auto key = index_.find(record.hash, record.key); key && copies[*key].held < copies[*key].wanted) {
        ++copies[*key].held;
      } else if (stored.head.is_owned) {
        remove(stored);
      }
    });
    // The earliest copies count as held, so that the same are chosen when the merge is repeated with some withheld.
    std::map<std::uint32_t, iceberg::PositionSet> partly_held;
    changes_.keys().for_each(bucket_, [&](const Record& record) {
      const std::uint32_t key = *index_.find(record.hash, record.key);
      const Ordinal ordinal = ordinal_of(record);
      if (const auto [wanted, held] = copies[key]; held == 0 || held == wanted) {
        write_unless(held > 0, ordinal);
      } else {
        partly_held[key].add({&ordinal, 1});
      }
    });
    for (const auto& [key, ordinals] : partly_held) {
      visit_in_order(ordinals, 0, INT64_MAX, [&](Ordinal ordinal) { write_unless(copies[key].held-- > 0, ordinal); });
    }
    return std::move(tally_);
  }

  Tally as_difference(const exec::HashExchange& candidates) {
    std::vector<std::int64_t> to_remove;
    changes_.keys().for_each(bucket_, [&](const Record& record) {
      const ChangeHead head = ChangeStub(record, rules_).head;
      if (head.is_delete) {
        ++entry_for(record, to_remove);
      }
      write_unless(head.is_delete, head.ordinal);
    });
    candidates.for_each(bucket_, [&](const Record& record) {
      if (const auto key = index_.find(record.hash, record.key); key && to_remove[*key]-- > 0) {
        remove(StoredStub(record, rules_));
      }
    });
    return std::move(tally_);
  }

 private:
  struct Winner {
    /// A copy of the value of its record.
    std::span<char> value;
    std::int64_t row_id = kNoRowId;
    bool is_owned = false;
    bool is_duplicate = false;
    bool stored_row_stays = false;
    bool replaces = false;
  };

  [[nodiscard]] Ordinal ordinal_of(const Record& record) const { return ChangeStub(record, rules_).head.ordinal; }

  [[nodiscard]] ChangeStub stub_of(const Winner& winner) const {
    return {Record{.value = std::string_view(winner.value)}, rules_};
  }

  /// The entry at the number of the record's key.
  template <typename Entry>
  Entry& entry_for(const Record& record, std::vector<Entry>& entries) {
    const std::uint32_t key = index_.insert(record.hash, record.key);
    return key == entries.size() ? entries.emplace_back() : entries[key];
  }

  void write_unless(bool is_needless, Ordinal row) {
    if (is_needless || withheld_.is_marked(row)) {
      resolution_.unwritten.mark(row);
    } else {
      ++tally_.written;
    }
  }

  void hold(Winner& winner, const Record& record) {
    const std::size_t size = record.value.size();
    winner.value = {size <= winner.value.size() ? winner.value.data() : static_cast<char*>(values_.allocate(size, 1)),
                    size};
    copy_bytes(record.value, winner.value.data());
  }

  void contest(Winner& winner, const Record& record) {
    const ChangeStub holder = stub_of(winner);
    const ChangeStub challenger(record, rules_);
    const bool one_is_delete = holder.head.is_delete != challenger.head.is_delete;
    const bool some_is_delete = holder.head.is_delete || challenger.head.is_delete;
    if (!rules_.sequence && !rules_.later_wins && !(rules_.deletes_yield && some_is_delete)) {
      winner.is_duplicate = true;
    }
    const auto rank = [&](const ChangeStub& row) {
      const bool prevails = rules_.deletes_yield && one_is_delete && !row.head.is_delete;
      return std::tuple(row.sequence, prevails, rules_.ties_by_content ? row.content : "", Ordinal{row.head.ordinal});
    };
    const bool is_overtaken = rank(challenger) > rank(holder);
    resolution_.unwritten.mark((is_overtaken ? holder : challenger).head.ordinal);
    if (is_overtaken) {
      hold(winner, record);
    }
  }

  void settle(Winner& winner, const StoredStub& stored) {
    const ChangeStub change = stub_of(winner);
    const bool is_outranked = rules_.sequence_binds_stored && stored.sequence > change.sequence;
    const bool is_unchanged = !change.head.is_delete && !change.content.empty() && change.content == stored.content;
    if (owned_ != nullptr && !stored.head.is_owned && !winner.is_owned) {
      winner.is_duplicate = true;
    } else if (is_outranked || withheld_.is_marked(change.head.ordinal) || (is_unchanged && !winner.stored_row_stays)) {
      winner.stored_row_stays = true;
    } else {
      remove(stored);
      winner.replaces = true;
      winner.row_id = std::max(winner.row_id, stored.head.row_id);
    }
  }

  void conclude(const Winner& winner) {
    const ChangeHead head = stub_of(winner).head;
    if (winner.is_duplicate) {
      tally_.duplicates.push_back(head.ordinal);
    }
    if (head.is_delete || winner.stored_row_stays || withheld_.is_marked(head.ordinal)) {
      resolution_.unwritten.mark(head.ordinal);
      return;
    }
    ++tally_.written;
    tally_.updated += winner.replaces ? 1 : 0;
    if (winner.row_id != kNoRowId) {
      resolution_.row_ids[changes_.numbering().number_of(head.ordinal)] = winner.row_id;
    }
  }

  void remove(const StoredStub& stored) {
    deletions_.add({.file = stored.head.file, .position = stored.head.position});
  }

  const ChangeSet& changes_;
  const MergeRules& rules_;
  const exec::HashExchange* owned_;
  const exec::RowMarks& withheld_;
  std::size_t bucket_;
  exec::KeySet index_;
  std::pmr::monotonic_buffer_resource values_;
  std::vector<Winner> winners_;
  Resolution& resolution_;
  PositionExchange::Writer deletions_;
  Tally tally_;
};

void refuse_duplicates(const ChangeSet& changes, std::vector<Ordinal> rows) {
  if (rows.empty()) {
    return;
  }
  std::ranges::sort(rows);
  throw duplicates_error(std::ssize(rows), changes.describe(rows));
}

}  // namespace

Error duplicates_error(std::int64_t count, const std::string& examples) {
  return Error(ErrorKind::Input, "{} more than one row, such as:\n{}",
               count == 1 ? "1 identifier has" : format_count(count) + " identifiers have", examples)
      .with_hint(
          "Add the columns that tell the rows apart to the identifier, or say which row wins with sequence_by "
          "(--sequence-by).");
}

std::vector<std::int32_t> Resolution::written_rows_of(const exec::Batch& batch) const {
  const std::span ordinals = exec::int64_values(batch->columns().back());
  std::vector<std::int32_t> rows;
  rows.reserve(ordinals.size());
  for (std::int32_t row = 0; row < std::ssize(ordinals); ++row) {
    if (!unwritten.is_marked(ordinals[row])) {
      rows.push_back(row);
    }
  }
  return rows;
}

exec::Array Resolution::row_ids_of(const exec::Batch& batch, const exec::RowNumbering& numbering) const {
  arrow::Int64Builder ids;
  for (const Ordinal ordinal : exec::int64_values(batch->columns().back())) {
    const std::int64_t id = row_ids.empty() ? kNoRowId : row_ids[numbering.number_of(ordinal)];
    exec::check(id == kNoRowId ? ids.AppendNull() : ids.Append(id));
  }
  return exec::unwrap(ids.Finish());
}

Resolution resolve(const Context& context, const ChangeSet& changes, const exec::HashExchange* owned,
                   const exec::RowMarks& withheld, bool has_row_ids, const exec::HashExchange& candidates,
                   PositionExchange& deletions) {
  Resolution resolution{.unwritten = exec::RowMarks(changes.numbering())};
  if (has_row_ids && candidates.record_count() > 0) {
    resolution.row_ids.assign(changes.row_count(), kNoRowId);
  }
  std::vector<Tally> tallies(changes.rules().appends() ? 0 : candidates.bucket_count());
  exec::run_stage(context, "Resolving", tallies.size(), [&](std::size_t bucket) {
    BucketResolver resolver(changes, owned, withheld, bucket, resolution, deletions);
    const MergeRules& rules = changes.rules();
    tallies[bucket] = !rules.identifier.empty() ? resolver.by_identifier(candidates)
                      : rules.is_difference     ? resolver.as_difference(candidates)
                                                : resolver.by_content(candidates);
  });
  deletions.finish();

  std::int64_t written = 0;
  if (changes.rules().appends()) {
    resolution.unwritten = withheld;
    if (changes.delete_count() > 0) {
      changes.for_each_slice([&](const ChangeSet::Slice& slice) {
        for (std::size_t row = 0; const Ordinal ordinal : exec::int64_values(slice.rows->columns().back())) {
          slice.is_delete[row++] ? resolution.unwritten.mark(ordinal) : void();
        }
      });
    }
    written = changes.row_count() - resolution.unwritten.count();
  }
  std::vector<Ordinal> duplicates;
  for (const Tally& tally : tallies) {
    written += tally.written;
    resolution.counts.updated += tally.updated;
    duplicates.insert(duplicates.end(), tally.duplicates.begin(), tally.duplicates.end());
  }
  refuse_duplicates(changes, std::move(duplicates));
  resolution.counts.inserted = written - resolution.counts.updated;
  resolution.counts.deleted = deletions.row_count() - resolution.counts.updated;
  return resolution;
}

}  // namespace floeline::data
