#include "sinks/change_feed.h"

#include <algorithm>
#include <ranges>

#include <arrow/record_batch.h>

#include "base/hash.h"
#include "commit/state.h"
#include "data/changes/net_changes.h"
#include "data/scan/table_scan.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/reshape.h"
#include "exec/stage.h"
#include "sinks/row_json.h"

namespace floeline::sinks {

/// The first byte of a record's value. For Held, a HeldWrite follows. Otherwise the row's fingerprint follows if there
/// is a seed, and then its JSON if that is needed.
enum class ChangeFeed::Role : char { Added, Removed, Surviving, Held };

namespace {

using exec::Record;

/// A HeldKey in a record's value. It is big-endian, so that sorting the bytes sorts the writes.
struct [[gnu::packed]] HeldWrite {
  std::uint32_t lane;
  std::uint64_t sequence;
  bool is_deleted;
};

/// Stored positions hold values of this hash as their cursor, so it must never change.
std::uint64_t order_of(std::string_view key) { return fingerprint(key).high; }

std::size_t buckets_for(const Context& context, const data::ChangedRows& diff) {
  constexpr std::int64_t kSampleRows = 256;
  constexpr std::int64_t kMostBuckets = 16'384;
  const std::int64_t rows = diff.added->estimated_rows() + diff.removed->estimated_rows();
  std::int64_t for_bytes = 0;
  if (rows > kSampleRows) {
    const exec::Batch sample = exec::head(diff.added->estimated_rows() > 0 ? *diff.added : *diff.removed, kSampleRows);
    const std::int64_t row_bytes = exec::used_bytes(sample) / std::max<std::int64_t>(1, sample->num_rows());
    // A row takes a few times more bytes as JSON than in Arrow.
    for_bytes = std::min(rows * row_bytes * 4 / std::max<std::int64_t>(1, context.memory.task_bytes()), kMostBuckets);
  }
  return std::max(exec::HashExchange::bucket_count_for(context, rows), std::bit_ceil<std::size_t>(for_bytes));
}

bool has_unique_keys(const iceberg::TableMetadata& metadata, const iceberg::Snapshot* snapshot, const Shape& shape) {
  const std::vector<iceberg::FieldId> unique_by = commit::read_state(metadata, snapshot).unique_by;
  return !unique_by.empty() && std::ranges::all_of(unique_by, [&](iceberg::FieldId id) {
    return std::ranges::contains(shape.read.identifier_ids, id);
  });
}

/// Under merge-on-read nearly all removed and added rows differ, so it is quickest to read them once and cancel the
/// rest in the exchange. Where whole files were rewritten nearly all rows cancel, so that is done before encoding them.
data::ChangedRows rows_to_compare(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* from,
                                  const iceberg::Snapshot* to, const iceberg::Schema& schema) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (metadata.property("write.merge.mode", "") == "merge-on-read" &&
      std::ranges::contains(metadata.ancestry(to), from)) {
    return data::changed_rows(context, table, from, to, schema);
  }
  const data::RowDiff diff = data::net_changes(context, table, from, to, schema, {});
  const int columns = static_cast<int>(schema.fields.size());
  return {.removed = exec::first_columns(diff.removed, columns), .added = exec::first_columns(diff.added, columns)};
}

/// The encoded keys of a batch. Hashing them all first keeps the exchange's scattered writes from stalling each hash.
class BatchKeys {
 public:
  BatchKeys(const Shape& shape, const exec::Batch& batch) {
    std::vector<iceberg::Field> fields;
    for (const int column : shape.identifier) {
      fields.push_back(shape.read.fields[column]);
    }
    const ValueWriter write = key_writer(shape.encoding.key, fields, exec::columns_of(batch, shape.identifier));
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      write(bytes_, row);
      starts_.push_back(bytes_.view().size());
    }
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      orders.push_back(order_of((*this)[row]));
    }
  }

  std::string_view operator[](std::int32_t row) const {
    return bytes_.view().substr(starts_[row], starts_[row + 1] - starts_[row]);
  }

  std::vector<std::uint64_t> orders;

 private:
  Buffer bytes_;
  std::vector<std::size_t> starts_{0};
};

/// Removes each pair of an added and a removed row with the same fingerprint. Both lists must be sorted by it.
void cancel_identical(std::span<Record>& added, std::span<Record>& removed) {
  const auto content_of = [](const Record& record) { return record.value.substr(1, sizeof(Fingerprint)); };
  std::size_t kept_added = 0;
  std::size_t kept_removed = 0;
  for (std::size_t i = 0, j = 0; i < added.size() || j < removed.size();) {
    const auto order = i == added.size()     ? std::strong_ordering::greater
                       : j == removed.size() ? std::strong_ordering::less
                                             : content_of(added[i]) <=> content_of(removed[j]);
    if (order < 0) {
      added[kept_added++] = added[i++];
    } else if (order > 0) {
      removed[kept_removed++] = removed[j++];
    } else {
      ++i;
      ++j;
    }
  }
  added = added.first(kept_added);
  removed = removed.first(kept_removed);
}

bool is_still_held(std::span<const Record> writes) {
  for (std::size_t i = 0; i < writes.size(); ++i) {
    const auto write_at = [&](std::size_t place) { return load<HeldWrite>(writes[place].value.data() + 1); };
    if (!write_at(i).is_deleted && (i + 1 == writes.size() || write_at(i + 1).lane != write_at(i).lane)) {
      return true;
    }
  }
  return false;
}

}  // namespace

ChangeFeed::ChangeFeed(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* from,
                       const iceberg::Snapshot* to, const Shape& shape, std::uint64_t cursor)
    : context_(context), shape_(shape), cursor_(cursor) {
  const data::ChangedRows rows = rows_to_compare(context, table, from, to, shape.read);
  const bool has_removed = rows.removed->split_count() > 0;
  if (has_removed && rows.added->split_count() > 0) {
    seed_ = context.random.next();
  }
  exchange_.emplace(context, buckets_for(context, rows));
  add_rows(*rows.removed, Role::Removed);
  // Iceberg lets a key repeat. When one of its rows is removed and another stays, the key must not be deleted.
  if (has_removed && !has_unique_keys(*table.metadata, from, shape)) {
    exchange_->finish();
    const exec::BloomFilter removed_keys(context, *exchange_);
    add_rows(*data::scan_table(context, table, to, shape.read), Role::Surviving, &removed_keys);
  }
  add_rows(*rows.added, Role::Added);
}

void ChangeFeed::add_rows(const exec::RowSource& rows, Role role, const exec::BloomFilter* filter) {
  const bool needs_json = role != Role::Removed || shape_.encoding.wants_before;
  exec::run_stage(context_, "Encoding changes", rows.split_count(), [&](std::size_t split) {
    exec::HashExchange::Writer writer(*exchange_);
    exec::BatchStream stream = rows.open_all(split);
    Buffer value;
    while (const exec::Batch batch = stream()) {
      context_.throw_if_stopped();
      const BatchKeys keys(shape_, batch);
      const auto contents = seed_ ? exec::row_fingerprints(batch->columns(), *seed_) : std::vector<Fingerprint>{};
      const ValueWriter write_row =
          object_writer(std::span(shape_.read.fields).first(shape_.sent_count), batch->columns());
      const auto add = [&](std::int32_t row) {
        if (keys.orders[row] < cursor_) {
          return;
        }
        value.clear();
        value.push_back(static_cast<char>(role));
        if (seed_) {
          value.append(bytes_of(contents[row]));
        }
        if (needs_json) {
          write_row(value, row);
        }
        writer.add({.hash = keys.orders[row], .key = keys[row], .value = value.view()});
      };
      if (filter != nullptr) {
        std::ranges::for_each(filter->select(keys.orders), add);
      } else {
        std::ranges::for_each(std::views::iota(0, static_cast<std::int32_t>(batch->num_rows())), add);
      }
    }
  });
}

void ChangeFeed::delete_others(Sink& sink) {
  exec::HashExchange::Writer writer(*exchange_);
  sink.list_keys([&](const HeldKey& held) {
    if (const std::uint64_t order = order_of(held.key); order >= cursor_) {
      const HeldWrite write{.lane = std::byteswap<std::uint32_t>(held.lane),
                            .sequence = std::byteswap<std::uint64_t>(held.sequence),
                            .is_deleted = held.is_deleted};
      writer.add(
          {.hash = order, .key = held.key, .value = static_cast<char>(Role::Held) + std::string(bytes_of(write))});
    }
  });
}

void ChangeFeed::settle(std::span<Record> of_one_key, std::vector<Change>& changes) const {
  Change change{.order = of_one_key.front().hash, .key = of_one_key.front().key};
  const auto take = [&](Role role) {
    const auto end = std::ranges::find_if(
        of_one_key, [&](const Record& record) { return record.value.front() != static_cast<char>(role); });
    const std::span taken(of_one_key.begin(), end);
    of_one_key = {end, of_one_key.end()};
    return taken;
  };
  const auto row_of = [&](const Record& record) { return record.value.substr(1 + (seed_ ? sizeof(Fingerprint) : 0)); };
  std::span added = take(Role::Added);
  std::span removed = take(Role::Removed);
  const std::span surviving = take(Role::Surviving);
  if (seed_) {
    cancel_identical(added, removed);
  }
  for (std::size_t i = 0; i < added.size(); ++i) {
    change.before = i < removed.size() ? row_of(removed[i]) : "";
    change.after = row_of(added[i]);
    changes.push_back(change);
  }
  if (added.empty() && !removed.empty()) {
    change.before = row_of(removed.back());
    change.after = surviving.empty() ? "" : row_of(surviving.back());
    changes.push_back(change);
  } else if (added.empty() && is_still_held(take(Role::Held))) {
    changes.push_back(change);
  }
}

void ChangeFeed::for_each(std::size_t most, const std::function<void(std::span<const Change>)>& visit) {
  exchange_->finish();
  std::vector<Change> changes;
  const auto hand_on = [&] {
    if (!changes.empty()) {
      visit(changes);
      changes.clear();
    }
  };
  Event progress{.kind = Event::Kind::Progress,
                 .text = "Sending changes",
                 .total = static_cast<std::int64_t>(exchange_->bucket_count())};
  context_.events.emit(progress);
  for (std::size_t bucket = 0; bucket < exchange_->bucket_count(); ++bucket) {
    context_.throw_if_stopped();
    exec::HashExchange::Bucket loaded = exchange_->load(bucket);
    std::ranges::sort(loaded.records, {},
                      [](const Record& record) { return std::tie(record.hash, record.key, record.value); });
    const auto same_key = [](const Record& left, const Record& right) {
      return left.hash == right.hash && left.key == right.key;
    };
    for (const auto of_one_key : loaded.records | std::views::chunk_by(same_key)) {
      if (changes.size() >= most && changes.back().order != of_one_key.front().hash) {
        hand_on();
      }
      settle(of_one_key, changes);
    }
    hand_on();
    ++progress.done;
    context_.events.emit(progress);
  }
}

}  // namespace floeline::sinks
