#include "cli/lifecycle_flags.h"

namespace floeline::cli {
namespace {

CLI::Option* add_table(Flags& flags, config::TableRef& table) {
  return flags.value("TABLE", "", "namespace.table", [&table](Text text) { table = config::TableRef::parse(text); })
      ->required();
}

void add_consent(Flags& flags, Text help, lifecycle::Consent& consent) {
  flags.flag("--yes", help,
             [&consent] { consent = consent == lifecycle::Consent::DryRun ? consent : lifecycle::Consent::Given; });
  flags.flag("--dry-run", "Show what it would do", [&consent] { consent = lifecycle::Consent::DryRun; });
}

/// An empty text gives an empty list.
void add_terms(Flags& flags, Text name, Text help, std::optional<std::vector<std::string>>& terms) {
  flags.repeated(name, "EXPR", help + ". Give it once for each term, or '' for none", [&terms](Text text) {
    std::vector<std::string>& list = terms ? *terms : terms.emplace();
    if (!trim(text).empty()) {
      list.push_back(text);
    }
  });
}

}  // namespace

iceberg::Field field_of(Text text, std::string_view flag) {
  // A name may hold colons, and so may a struct's type.
  const auto [name, type] = pair_of(text, text.rfind(':', text.find('<')), flag, "NAME:TYPE, such as views:long");
  return {.name = name, .type = iceberg::parse_type(type)};
}

void add_alter(Flags& flags, lifecycle::AlterCommand& alter) {
  lifecycle::ColumnEdits& columns = alter.columns;
  add_table(flags, alter.table);
  flags.repeated("--rename-column", "OLD=NEW", "A struct's member is named as a.b, here and below", [&](Text text) {
    columns.renamed.push_back(pair_of(text, text.find('='), "--rename-column", "OLD=NEW"));
  });
  flags.repeated("--add-column", "NAME:TYPE", "It is NULL in the rows that are there",
                 [&](Text text) { columns.added.push_back(field_of(text, "--add-column")); });
  flags.repeated("--drop-column", "NAME", "Earlier snapshots keep it", columns.dropped);
  flags.repeated("--retype", "NAME:TYPE", "Rewrites the table if Iceberg has no such promotion",
                 [&](Text text) { columns.retyped.push_back(field_of(text, "--retype")); });
  flags.value("--identifier", "A,B", "The columns that identify a row, or '' for none", [&](Text text) {
    std::vector<std::string>& names = columns.identifier.emplace();
    for (Text name : trim(text).empty() ? std::vector<std::string>{} : split(text, ',')) {
      names.emplace_back(trim(name));
    }
  });
  add_terms(flags, "--partition-by", "For new files; maintain moves the old", alter.partition_by);
  add_terms(flags, "--sort-by", "For new files", alter.sort_by);
  flags.repeated("--property", "NAME=VALUE", "Set a table property", [&](Text text) {
    auto [name, value] = pair_of(text, text.find('='), "--property", "NAME=VALUE");
    alter.properties[name] = std::move(value);
  });
  flags.repeated("--remove-property", "NAME", "Remove one", alter.removed_properties);
  flags.choice("--format-version", {"2", "3"}, "There is no way back",
               [&](std::size_t place) { alter.format_version = static_cast<int>(place) + 2; });
  flags.value("--rename-to", "TABLE", "Its files stay where they are",
              [&](Text text) { alter.rename_to = config::TableRef::parse(text); });
  add_consent(flags, "Let a new identifier drop the table's tombstones", alter.consent);
}

void add_drop(Flags& flags, lifecycle::DropCommand& drop) {
  add_table(flags, drop.table)->required(false)->description("namespace.table. With --env, none");
  flags.flag("--purge", "Delete its files too", drop.purges);
  add_consent(flags, "Do it", drop.consent);
}

void add_erase(Flags& flags, lifecycle::EraseCommand& erase) {
  add_table(flags, erase.table);
  flags.text("--where", "PREDICATE", "The rows to erase", erase.where)->required();
  flags.repeated("--downstream", "PIPELINE", "A pipeline file or a folder, whose tables and sinks are to lose them too",
                 erase.downstream);
  flags.repeated("--waive", "AUDIT", "Publish there even if the audit fails", erase.waived);
  add_consent(flags, "Do it", erase.consent);
}

}  // namespace floeline::cli
