#pragma once

#include "catalog/rest/rest_tables.h"

namespace floeline::catalog {

/// Commits to a REST catalog, and works out from its answer which of the three outcomes that was. Thread-safe.
class RestCommitter {
 public:
  RestCommitter(const Context& context, RestClient& client, RestTables& tables)
      : context_(context), client_(client), tables_(tables) {}

  /// As Catalog::commit(), for at least one commit.
  CommitResult commit(std::vector<TableCommit> commits);
  /// Whether the server commits several tables at once. One that lists no endpoints is assumed to, until it refuses.
  [[nodiscard]] bool has_transactions() const;
  [[nodiscard]] bool has_refused_refs() const { return has_refused_refs_; }
  [[nodiscard]] bool has_refused_position_deletes() const { return has_refused_position_deletes_; }

 private:
  /// Applies the commit locally to the newest metadata, and gives the outcome if that fails. A schema that the table
  /// already has is removed from the commit.
  std::optional<CommitResult> try_on_newest(TableCommit& commit);
  RestRequest request_for(std::span<const TableCommit> commits);
  CommitResult after_success(std::span<const TableCommit> commits, const RestReply& reply);
  /// The outcome of a failed request, or nothing if it should be sent again.
  std::optional<CommitResult> after_failure(std::span<TableCommit> commits, const RestReply& reply);
  /// Whether the reply shows that the server lacks something that was not known to be lacking.
  bool learn_from(std::span<const TableCommit> commits, const RestReply& reply);

  const Context& context_;
  RestClient& client_;
  RestTables& tables_;
  std::atomic<bool> has_refused_transaction_ = false;
  std::atomic<bool> has_refused_refs_ = false;
  std::atomic<bool> has_refused_position_deletes_ = false;
};

Json identifier_json(const TableName& name);

/// Null if the commit adds no schema.
const iceberg::Schema* schema_added_by(const TableCommit& commit);

}  // namespace floeline::catalog
