#pragma once

#include "engine/engine.h"

namespace floeline::engine {

/// Runs every stage on this process's threads. Stages fuse, and nothing is serialised unless it spills.
class LocalEngine final : public Engine {
 public:
  explicit LocalEngine(const Context& context) : context_(context) {}

  [[nodiscard]] std::size_t parallelism() const override { return context_.pool.threads(); }
  [[nodiscard]] bool checkpoints_tasks() const override { return false; }
  Engine& local() override { return *this; }
  data::IndexNotes& index_notes() override { return index_notes_; }
  exec::RowSourcePtr share(const exec::RowSourcePtr& rows) override { return rows; }

  [[nodiscard]] std::optional<std::int64_t> records_per_batch() const override { return std::nullopt; }
  std::shared_ptr<const formats::RecordLayout> survey_records(const TopicRange& range,
                                                              formats::RecordOptions options) override;
  formats::DecodedBatch decode_records(const TopicRange& range, const formats::RecordLayout& layout,
                                       const formats::RecordEdits& edits) override;

  exec::RowSourcePtr scan(const iceberg::Table& table, const iceberg::Snapshot* snapshot, const iceberg::Schema& schema,
                          const iceberg::Expression& filter, const std::optional<KeyMatch>& match) override;
  data::RowDiff net_changes(const iceberg::Table& table, const iceberg::Snapshot* from, const iceberg::Snapshot* to,
                            const iceberg::Schema& schema, std::span<const int> identifier,
                            std::span<const int> key) override;
  data::RowDiff diff(const exec::RowSourcePtr& before, const exec::RowSourcePtr& after,
                     std::span<const int> identifier) override;

  exec::RowSourcePtr keep(std::string_view stage, const exec::RowSourcePtr& rows) override;
  std::vector<data::ValueRanges> ranges(const exec::RowSourcePtr& rows,
                                        std::span<const iceberg::TypeId> types) override;
  std::optional<data::Region> region(const exec::RowSourcePtr& keys, std::vector<int> columns,
                                     const data::MergeRules& rules) override;

  exec::RowSourcePtr query(sql::Session& session, const std::string& select,
                           const std::optional<sql::RelationName>& ordered_by) override;
  exec::RowSourcePtr query_parts(sql::Session& session, const std::string& select) override;
  Tally tally(sql::Session& session, const std::string& select) override;
  void define(sql::Session& session, const sql::RelationName& name, const std::string& select) override;

  exec::RowSourcePtr process(const exec::Processor& processor, std::vector<exec::RowSourcePtr> inputs) override;

  std::unique_ptr<Changes> new_changes(const iceberg::Table& table, const iceberg::Schema& schema,
                                       data::MergeRules rules, std::int64_t expected_rows,
                                       Checkpoint* checkpoint) override;
  std::unique_ptr<Changes> restore_changes(const iceberg::Table& table, const iceberg::Schema& schema,
                                           const std::string& location) override;

 private:
  const Context& context_;
  data::IndexNotes index_notes_;
};

/// The rows' values, or null if they take more than `most_bytes`.
std::shared_ptr<const exec::KeySet> key_set_of(const exec::RowSource& keys, std::int64_t most_bytes = INT64_MAX);

}  // namespace floeline::engine
