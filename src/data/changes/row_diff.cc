#include "data/changes/row_diff.h"

#include <algorithm>
#include <array>

#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/batch_store.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/exchange/key_set.h"
#include "exec/exchange/row_marks.h"
#include "exec/reshape.h"
#include "exec/stage.h"

namespace floeline::data {
namespace {

using exec::Batch;
using exec::Ordinal;
using exec::Record;

/// Stands for a row in the exchange. The record's key is the identifier; without one, it is hashed by its content.
struct RowStub {
  Fingerprint content;
  Ordinal ordinal;
};

RowStub stub_of(const Record& record) { return load<RowStub>(record.value.data()); }

struct Verdicts {
  explicit Verdicts(const exec::RowNumbering& numbering)
      : remains(numbering), is_update(numbering), split_has_rows(numbering.split_count()) {}

  exec::RowMarks remains;
  exec::RowMarks is_update;
  std::vector<std::atomic<bool>> split_has_rows;
  std::atomic<std::int64_t> removed = 0;
  std::atomic<std::int64_t> added = 0;
  std::atomic<std::int64_t> updates = 0;
};

exec::RowNumbering send_stubs(const Context& context, const exec::RowSource& rows, std::span<const int> identifier,
                              exec::HashExchange& exchange) {
  const std::uint64_t seed = context.random.next();
  std::vector<std::int64_t> row_counts(rows.split_count());
  exec::run_stage(context, "Comparing rows", rows.split_count(), [&](std::size_t split) {
    exec::HashExchange::Writer writer(exchange);
    exec::BatchStream stream = rows.open_all(split);
    Ordinal ordinal = exec::first_ordinal_of(split);
    while (const Batch batch = stream()) {
      context.throw_if_stopped();
      const std::vector<Fingerprint> contents = exec::row_fingerprints(batch->columns(), seed);
      std::optional<exec::EncodedRows> keys;
      if (!identifier.empty()) {
        keys.emplace(exec::columns_of(batch, identifier));
      }
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        const RowStub stub{.content = contents[row], .ordinal = ordinal++};
        const std::string_view key = keys ? (*keys)[row] : "";
        writer.add({.hash = keys ? hash_key(key) : stub.content.high, .key = key, .value = bytes_of(stub)});
      }
    }
    row_counts[split] = ordinal - exec::first_ordinal_of(split);
  });
  exchange.finish();
  exec::RowNumbering numbering;
  for (const std::int64_t count : row_counts) {
    numbering.add_split(count);
  }
  return numbering;
}

/// Nets the rows of one bucket. It holds each distinct row once, since a table may have millions of copies of one.
class BucketDiff {
 public:
  BucketDiff(const exec::HashExchange& stubs, std::size_t bucket, Ordinal first_added)
      : stubs_(stubs), bucket_(bucket), first_added_(first_added), index_(stubs.mean_bucket_size()) {
    exec::KeySet identifiers;
    stubs_.for_each(bucket_, [&](const Record& record) {
      const RowStub stub = stub_of(record);
      const std::uint32_t number = index_.insert(stub.content.low, bytes_of(stub.content));
      if (number == contents_.size()) {
        contents_.push_back({.identifier = record.key.empty() ? 0 : identifiers.insert(record.hash, record.key)});
      }
      Content& content = contents_[number];
      content.balance += sign_of(stub);
      content.first = std::min(content.first, stub.ordinal);
    });
  }

  /// Makes updates of as many removed as added rows of each identifier, and returns the number of pairs.
  std::int64_t pair_up() {
    std::vector<Content*> remaining;
    for (Content& content : contents_) {
      if (content.balance != 0) {
        remaining.push_back(&content);
      }
    }
    std::ranges::sort(remaining, {}, [](const Content* content) { return content->first; });
    // The removed and the added rows of each identifier, and then the pairs that each side has yet to fill.
    std::vector<std::array<std::int64_t, 2>> sides(contents_.size());
    for (const Content* content : remaining) {
      sides[content->identifier][content->side()] += std::abs(content->balance);
    }
    std::int64_t pairs = 0;
    for (auto& both : sides) {
      both.fill(std::ranges::min(both));
      pairs += both.front();
    }
    for (Content* content : remaining) {
      std::int64_t& unfilled = sides[content->identifier][content->side()];
      content->updates = std::min(std::abs(content->balance), unfilled);
      unfilled -= content->updates;
    }
    return pairs;
  }

  /// Marks the rows that are left when identical removed and added rows have cancelled.
  void mark(Verdicts& verdicts) {
    std::int64_t removed = 0;
    std::int64_t added = 0;
    stubs_.for_each(bucket_, [&](const Record& record) {
      const RowStub stub = stub_of(record);
      Content& content = contents_[*index_.find(stub.content.low, bytes_of(stub.content))];
      if (content.balance * sign_of(stub) <= 0) {
        return;
      }
      content.balance -= sign_of(stub);
      ++(sign_of(stub) > 0 ? added : removed);
      verdicts.remains.mark(stub.ordinal);
      verdicts.split_has_rows[stub.ordinal >> exec::kOrdinalRowBits].store(true, std::memory_order_relaxed);
      if (content.updates-- > 0) {
        verdicts.is_update.mark(stub.ordinal);
      }
    });
    verdicts.added += added;
    verdicts.removed += removed;
  }

 private:
  struct Content {
    std::uint32_t identifier = 0;
    /// Added copies, less removed ones.
    std::int64_t balance = 0;
    std::int64_t updates = 0;
    Ordinal first = INT64_MAX;

    [[nodiscard]] std::size_t side() const { return balance > 0 ? 1 : 0; }
  };

  [[nodiscard]] int sign_of(const RowStub& stub) const { return stub.ordinal >= first_added_ ? 1 : -1; }

  const exec::HashExchange& stubs_;
  std::size_t bucket_;
  Ordinal first_added_;
  exec::KeySet index_;
  std::vector<Content> contents_;
};

/// The rows of one side that did not cancel, with their change types.
class RemainingRows final : public exec::RowSource {
 public:
  RemainingRows(const exec::RowSource& side, std::size_t first_split, const Verdicts& verdicts, ChangeType alone,
                ChangeType paired)
      : side_(side), first_split_(first_split), verdicts_(verdicts), alone_(alone), paired_(paired) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return with_change_type(side_.schema()); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return side_.estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return side_.split_count(); }

  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    if (!verdicts_.split_has_rows[first_split_ + split]) {
      return exec::stream_of(nullptr);
    }
    return [this, stream = side_.open_all(split), next = exec::first_ordinal_of(first_split_ + split),
            columns = std::vector(std::from_range, columns)]() mutable -> Batch {
      while (const Batch batch = stream()) {
        const Batch kept = remaining_in(batch, std::exchange(next, next + batch->num_rows()));
        if (kept->num_rows() > 0) {
          return exec::select_columns(kept, columns);
        }
      }
      return nullptr;
    };
  }

 private:
  [[nodiscard]] Batch remaining_in(const Batch& batch, Ordinal first) const {
    std::vector<std::int32_t> rows;
    arrow::StringBuilder types;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      if (verdicts_.remains.is_marked(first + row)) {
        rows.push_back(row);
        exec::check(types.Append(to_string(verdicts_.is_update.is_marked(first + row) ? paired_ : alone_)));
      }
    }
    return exec::append_column(exec::keep(batch, rows), kChangeTypeColumn, exec::unwrap(types.Finish()));
  }

  const exec::RowSource& side_;
  std::size_t first_split_;
  const Verdicts& verdicts_;
  ChangeType alone_;
  ChangeType paired_;
};

}  // namespace

exec::SchemaPtr with_change_type(const exec::SchemaPtr& schema) {
  return exec::unwrap(schema->AddField(schema->num_fields(), arrow::field(kChangeTypeColumn, arrow::utf8())));
}

exec::RowSourcePtr all_as(ChangeType type, exec::RowSourcePtr rows) {
  return exec::with_constants(std::move(rows), arrow::RecordBatch::Make(with_change_type(arrow::schema({})), 1,
                                                                        {exec::repeated_string(to_string(type), 1)}));
}

exec::RowSourcePtr RowDiff::all() const { return exec::concatenate(removed->schema(), {removed, added}); }

RowDiff diff_rows(const Context& context, const exec::RowSourcePtr& before, const exec::RowSourcePtr& after,
                  std::span<const int> identifier) {
  if (before->split_count() == 0 || after->split_count() == 0) {
    return {.removed = all_as(ChangeType::Delete, before),
            .added = all_as(ChangeType::Insert, after),
            .counts = {.inserted = after->estimated_rows(), .deleted = before->estimated_rows()}};
  }
  const exec::RowSourcePtr both = exec::concatenate(before->schema(), {before, after});
  const Ordinal first_added = exec::first_ordinal_of(before->split_count());
  auto stubs = std::make_unique<exec::HashExchange>(
      context, exec::HashExchange::bucket_count_for(context, both->estimated_rows()));
  Verdicts verdicts(send_stubs(context, *both, identifier, *stubs));
  exec::run_stage(context, "Netting changes", stubs->bucket_count(), [&](std::size_t bucket) {
    BucketDiff diff(*stubs, bucket, first_added);
    verdicts.updates += identifier.empty() ? 0 : diff.pair_up();
    diff.mark(verdicts);
  });
  stubs.reset();

  const RemainingRows removed(*before, 0, verdicts, ChangeType::Delete, ChangeType::UpdateBefore);
  const RemainingRows added(*after, before->split_count(), verdicts, ChangeType::Insert, ChangeType::UpdateAfter);
  return {.removed = exec::materialize(context, "Fetching removed rows", removed),
          .added = exec::materialize(context, "Fetching added rows", added),
          .counts = {.inserted = verdicts.added - verdicts.updates,
                     .updated = verdicts.updates,
                     .deleted = verdicts.removed - verdicts.updates}};
}

}  // namespace floeline::data
