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
  /// A server that does not list its endpoints is taken to have them, until it refuses one.
  [[nodiscard]] bool has_transactions() const;

 private:
  /// What the commit would meet on the newest metadata, unless it would apply. A schema that is there already is taken
  /// out of it.
  std::optional<CommitResult> try_on_newest(TableCommit& commit);
  RestRequest request_for(std::span<const TableCommit> commits);
  CommitResult after_success(std::span<const TableCommit> commits, const RestReply& reply);
  /// Nothing if it is worth sending again.
  std::optional<CommitResult> after_failure(std::span<TableCommit> commits, const RestReply& reply);

  const Context& context_;
  RestClient& client_;
  RestTables& tables_;
  std::atomic<bool> has_refused_transaction_ = false;
};

/// Null if it adds none.
const iceberg::Schema* schema_added_by(const TableCommit& commit);

}  // namespace floeline::catalog
