#include "maintenance/metadata_commit.h"

#include <algorithm>

namespace floeline::maintenance {

void reload(Subject& subject) {
  iceberg::Table table = subject.catalog->load(subject.name);
  if (table.metadata->uuid != subject.table.metadata->uuid) {
    throw Error(ErrorKind::Transient, "{} was dropped and created again during maintenance", table.name)
        .with_hint("Run it again.");
  }
  subject.table = std::move(table);
}

void commit_metadata(const Context& context, Subject& subject,
                     const std::function<catalog::TableCommit(const iceberg::TableMetadata&)>& propose) {
  for (int attempt = 0;; ++attempt) {
    context.throw_if_stopped();
    catalog::TableCommit change = propose(*subject.table.metadata);
    if (change.updates.empty()) {
      return;
    }
    change.name = subject.name;
    change.requirements.emplace_back(iceberg::AssertTableUuid{subject.table.metadata->uuid});
    catalog::CommitResult result = subject.catalog->commit({&change, 1});
    if (result.outcome == catalog::CommitResult::Outcome::Committed) {
      subject.table = std::move(result.tables.at(0));
      return;
    }
    commit::back_off(context, attempt, result.reason);
    reload(subject);
  }
}

std::vector<iceberg::Update> property_updates(const iceberg::Properties& before, const iceberg::Properties& after) {
  iceberg::SetProperties set;
  iceberg::RemoveProperties removed;
  std::ranges::set_difference(after, before, std::inserter(set.properties, set.properties.end()));
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) {
      removed.names.push_back(name);
    }
  }
  std::vector<iceberg::Update> updates;
  if (!set.properties.empty()) {
    updates.emplace_back(std::move(set));
  }
  if (!removed.names.empty()) {
    updates.emplace_back(std::move(removed));
  }
  return updates;
}

bool edit_properties(const Context& context, Subject& subject,
                     const std::function<void(iceberg::TableMetadata&)>& edit) {
  bool differed = false;
  commit_metadata(context, subject, [&](const iceberg::TableMetadata& before) {
    iceberg::TableMetadata after = before;
    edit(after);
    // Some properties name columns, so the schema must not have changed.
    catalog::TableCommit change{.requirements = {iceberg::AssertCurrentSchema{before.current_schema_id}},
                                .updates = property_updates(before.properties, after.properties)};
    differed |= !change.updates.empty();
    return change;
  });
  return differed;
}

}  // namespace floeline::maintenance
