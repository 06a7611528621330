#include "data/merge/key_lookup.h"

#include <arrow/record_batch.h>

#include "data/merge/merge.h"
#include "exec/batch_ops.h"
#include "exec/stage.h"

namespace floeline::data {

KeyLookup::KeyLookup(const Context& context, const ChangeSet& changes) : context_(context), changes_(changes) {
  for (const iceberg::Field& field : changes.identifier_fields()) {
    ranges_.emplace_back(field.type.id);
  }
  std::mutex mutex;
  changes.for_each_slice([&](const ChangeSet::Slice& slice) {
    const std::vector<exec::Array> columns = exec::columns_of(slice.rows, changes.rules().identifier);
    const exec::EncodedRows keys(columns);
    const std::scoped_lock lock(mutex);
    keys_.add(keys);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      ranges_[i].add(*columns[i]);
    }
  });
}

std::shared_ptr<exec::RowBuckets> KeyLookup::find(const iceberg::Table& table, const iceberg::Schema& schema,
                                                  const std::vector<int>& key, IndexNotes& notes) const {
  std::vector<iceberg::Field> key_fields;
  std::vector<iceberg::Expression> terms;
  for (std::size_t i = 0; i < key.size(); ++i) {
    key_fields.push_back(schema.fields[key[i]]);
    terms.push_back(ranges_[i].covering(key_fields.back().id));
  }
  const auto select = [&](const exec::Batch& batch) {
    return keys_.select(exec::EncodedRows({batch->columns().begin(), batch->columns().begin() + std::ssize(key)}));
  };
  ScanOptions options{.filter = iceberg::Expression::all_of(std::move(terms)),
                      .test = RowTest{.columns = key, .select = select}};
  std::vector<iceberg::LiveFile> files =
      iceberg::plan_scan(context_, table, table.metadata->head(), schema, options.filter);
  const WantedKeys wanted{.fields = key_fields, .keys = identifiers_of(changes_)};
  options.found = narrow_by_indexes(context_, table, schema, {&wanted, 1}, options.filter, files, &notes);
  const TableScan scan(context_, table, schema, std::move(files), std::move(options));
  auto found = std::make_shared<exec::RowBuckets>(context_, scan.schema(), context_.pool.threads());
  exec::run_stage(context_, "Reading stored rows", scan.split_count(), [&](std::size_t split) {
    exec::BatchStream stream = scan.open_all(split);
    while (const exec::Batch batch = stream()) {
      found->add(split % found->split_count(), batch);
    }
  });
  return found;
}

std::shared_ptr<exec::RowBuckets> KeyLookup::find(const exec::RowSource& rows, const std::vector<int>& key) const {
  auto found = std::make_shared<exec::RowBuckets>(context_, rows.schema(), 1);
  exec::for_each_batch(rows, [&](const exec::Batch& batch) {
    found->add(0, exec::keep(batch, keys_.select(exec::EncodedRows(exec::columns_of(batch, key)))));
  });
  return found;
}

}  // namespace floeline::data
