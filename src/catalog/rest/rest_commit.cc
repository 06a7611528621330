#include "catalog/rest/rest_commit.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/common.h"
#include "catalog/rest/refusals.h"
#include "iceberg/metadata/updates_json.h"

namespace floeline::catalog {
namespace {

constexpr int kMostSendings = 5;

template <typename Kind>
const Kind* first_update(const TableCommit& commit) {
  for (const iceberg::Update& update : commit.updates) {
    if (const auto* found = std::get_if<Kind>(&update)) {
      return found;
    }
  }
  return nullptr;
}

// A server takes the id of an equal schema, or else the one after the highest, whatever id it is sent.
int id_that_servers_give(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema) {
  int next_id = 0;
  for (const iceberg::Schema& other : metadata.schemas) {
    if (other.fields == schema.fields && std::ranges::is_permutation(other.identifier_ids, schema.identifier_ids)) {
      return other.id;
    }
    next_id = std::max(next_id, other.id + 1);
  }
  return next_id;
}

Json json_with_name(const TableCommit& commit) {
  Json json = iceberg::commit_json(commit.requirements, commit.updates);
  json["identifier"] = identifier_json(commit.name);
  return json;
}

bool has_status(const RestReply& reply, std::initializer_list<int> statuses) {
  return !reply.is_throttled && std::ranges::contains(statuses, reply.status);
}

}  // namespace

Json identifier_json(const TableName& name) {
  return {{"namespace", split(name.name_space, '.')}, {"name", name.table}};
}

const iceberg::Schema* schema_added_by(const TableCommit& commit) {
  const auto* added = first_update<iceberg::AddSchema>(commit);
  return added == nullptr ? nullptr : &added->schema;
}

bool RestCommitter::has_transactions() const {
  return !has_refused_transaction_ && client_.offers("POST /v1/{prefix}/transactions/commit").value_or(true);
}

CommitResult RestCommitter::commit(std::vector<TableCommit> commits) {
  for (TableCommit& commit : commits) {
    // The protocol has no requirement that guards a schema's id, or the refs to a snapshot that is removed.
    if (schema_added_by(commit) != nullptr || first_update<iceberg::RemoveSnapshots>(commit) != nullptr) {
      if (auto obstacle = try_on_newest(commit)) {
        return std::move(*obstacle);
      }
    }
  }
  for (int sendings = 1;; ++sendings) {
    const RestReply reply = client_.send(request_for(commits));
    if (reply.is_success()) {
      return after_success(commits, reply);
    }
    if (auto result = after_failure(commits, reply)) {
      return std::move(*result);
    }
    if (sendings == kMostSendings) {
      return conflicted(commits.front().name, reply.message);
    }
  }
}

std::optional<CommitResult> RestCommitter::try_on_newest(TableCommit& commit) {
  const std::optional<iceberg::Table> table = tables_.find(commit.name);
  if (!table) {
    return conflicted(commit.name, "The table does not exist");
  }
  const iceberg::TableMetadata& metadata = *table->metadata;
  // A proxy may have sent the request twice, so that our own commit is there already.
  if (const auto* added = first_update<iceberg::AddSnapshot>(commit);
      added != nullptr && metadata.snapshots.contains(added->snapshot.id)) {
    return unknown_outcome(commit.name, fmt::format("Snapshot {} exists already", added->snapshot.id));
  }
  const auto after = iceberg::apply(metadata, commit.requirements, commit.updates, context_.clock.now_ms());
  if (!after) {
    return conflicted(commit.name, after.error().reason);
  }
  const iceberg::Schema* schema = schema_added_by(commit);
  if (schema != nullptr && std::ranges::contains(metadata.schemas, *schema)) {
    std::erase_if(commit.updates,
                  [](const auto& update) { return std::holds_alternative<iceberg::AddSchema>(update); });
  } else if (schema != nullptr && id_that_servers_give(metadata, *schema) != schema->id) {
    return conflicted(commit.name, fmt::format("Schema {} would get another id", schema->id));
  }
  return std::nullopt;
}

RestRequest RestCommitter::request_for(std::span<const TableCommit> commits) {
  if (commits.size() == 1) {
    return {.path = client_.table_path(commits.front().name),
            .body = dump_json(json_with_name(commits.front())),
            .token = tables_.token_of(commits.front().name),
            .is_repeatable = false};
  }
  Json transaction;
  for (const TableCommit& commit : commits) {
    transaction["table-changes"].push_back(json_with_name(commit));
  }
  return {.path = "transactions/commit", .body = dump_json(transaction), .is_repeatable = false};
}

CommitResult RestCommitter::after_success(std::span<const TableCommit> commits, const RestReply& reply) {
  CommitResult result;
  for (const TableCommit& commit : commits) {
    std::optional<iceberg::Table> table;
    try {
      table = commits.size() == 1 ? tables_.committed(commit.name, reply) : tables_.find(commit.name);
    } catch (const Error& error) {
      return unknown_outcome(commit.name, error.message());
    }
    if (!table) {
      return unknown_outcome(commit.name, "The table was dropped");
    }
    // The commit landed, but perhaps with another schema id than ours. The caller must then reload the table and check.
    if (const iceberg::Schema* schema = schema_added_by(commit);
        schema != nullptr && id_that_servers_give(*table->metadata, *schema) != schema->id) {
      return unknown_outcome(commit.name, fmt::format("Schema {} got another id", schema->id));
    }
    result.tables.push_back(std::move(*table));
  }
  return result;
}

std::optional<CommitResult> RestCommitter::after_failure(std::span<TableCommit> commits, const RestReply& reply) {
  const TableName& first = commits.front().name;
  // Even a 409 leaves the outcome unknown, since the commit may conflict with its own earlier try.
  if (reply.is_in_doubt) {
    return unknown_outcome(first, reply.message);
  }
  // Servers report some conflicts as invalid requests, such as a sequence number that was taken, and some answer 409 to
  // a race that broke no requirement. Their messages differ, so the commit is applied locally to find out.
  bool is_shorter = false;
  if (has_status(reply, {400, 404, 409, 422})) {
    for (TableCommit& commit : commits) {
      const std::size_t updates = commit.updates.size();
      if (auto obstacle = try_on_newest(commit)) {
        return obstacle;
      }
      is_shorter |= commit.updates.size() < updates;
    }
  }
  if (!is_shorter && learn_from(commits, reply)) {
    return conflicted(first, reply.message);
  }
  if (reply.status == 409 || is_shorter) {
    return std::nullopt;
  }
  throw tables_.failure(reply, action_on("commit to", first));
}

bool RestCommitter::learn_from(std::span<const TableCommit> commits, const RestReply& reply) {
  const auto in_any = [&](const auto& refuses) {
    return std::ranges::any_of(commits, [&](const TableCommit& commit) { return refuses(commit, reply); });
  };
  if (in_any(refuses_position_deletes) && !has_refused_position_deletes_.exchange(true)) {
    context_.events.info("The catalog takes no position deletes, so changed files are rewritten");
    return true;
  }
  if (in_any(refuses_refs) && !has_refused_refs_.exchange(true)) {
    context_.events.info("The catalog has no branches or tags, so Floeline does without them");
    return true;
  }
  // If one of the commits is at fault itself, it is refused again when it comes alone.
  if (commits.size() > 1 && has_status(reply, {400, 403, 404, 405, 406, 501})) {
    has_refused_transaction_ = true;
    context_.events.warn("The catalog cannot commit several tables at once, so they are published one by one");
    return true;
  }
  return false;
}

}  // namespace floeline::catalog
