#include "maintenance/rewrite.h"

#include "base/error.h"
#include "commit/state_recovery.h"

namespace floeline::maintenance {

bool commit_replacement(const Context& context, Subject& subject,
                        const std::function<std::optional<Replacement>(const iceberg::Table&)>& propose) {
  commit::Participant participant{.catalog = subject.catalog,
                                  .name = subject.name,
                                  .table = subject.table,
                                  .schema = subject.table.metadata->schema(),
                                  .uses_branch = false};
  participant.propose = [&](const iceberg::Table& table) {
    return propose(table).transform([&](Replacement replacement) {
      const iceberg::Table known = commit::with_recovered_state(context, table, subject.abilities());
      return commit::Proposal{.files = std::move(replacement.files),
                              .state = commit::read_state(*known.metadata, known.metadata->head()),
                              .rewrite = std::move(replacement.rewrite)};
    });
  };
  const bool is_settled = commit::publish(context, {.id = commit::new_run_id(context.random)}, {&participant, 1});
  subject.table = is_settled ? participant.table : subject.catalog->load(subject.name);
  return participant.published.has_value();
}

void commit_snapshot(const Context& context, Subject& subject, commit::Participant participant) {
  participant.catalog = subject.catalog;
  participant.name = subject.name;
  participant.table = subject.table;
  participant.uses_branch = false;
  participant.propose = [&context, &subject, propose = participant.propose](const iceberg::Table& table) {
    return propose(commit::with_recovered_state(context, table, subject.abilities()));
  };
  if (!commit::publish(context, {.id = commit::new_run_id(context.random)}, {&participant, 1})) {
    throw Error(ErrorKind::Transient, "{} was altered meanwhile", subject.table.name).with_hint("Run it again.");
  }
  subject.table = participant.table;
}

}  // namespace floeline::maintenance
