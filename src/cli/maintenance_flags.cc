#include "cli/maintenance_flags.h"

namespace floeline::cli {

void add_maintain(Flags& flags, app::MaintainCommand& maintain) {
  maintenance::MaintenanceOptions& options = maintain.options;
  flags
      .repeated("TABLE", "", "namespace.table",
                [&](Text text) { maintain.tables.push_back(config::TableRef::parse(text)); })
      ->required()
      ->expected(1, -1)
      ->allow_extra_args();
  flags.value("--only", "STEP,STEP", "Of compact, index, manifests, expire and orphans. By default, all",
              [&](Text text) {
                options.steps.clear();
                for (Text name : split(text, ',')) {
                  options.steps.insert(maintenance::parse_step(trim(name)));
                }
              });
  flags.value("--top", "N", "Compact this many of the worst partitions. By default, 1000", [&](Text text) {
    options.top = within(parse_integer(text), 1, INT64_MAX, "--top", text, "a number of partitions");
  });
  flags.text("--where", "PREDICATE", "Compact only partitions that may hold such rows", maintain.where);
  CLI::Option* per_partition = flags.flag("--manifest-per-partition", "From now on, one manifest for each partition",
                                          [&] { options.manifest_per_partition = true; });
  flags
      .flag("--no-manifest-per-partition", "Return to manifests that hold ranges of partitions",
            [&] { options.manifest_per_partition = false; })
      ->excludes(per_partition);
  flags.value(
      "--stats-columns", "A,B", "Keep statistics only for these, and strip the others' from manifests", [&](Text text) {
        // An unset shell variable must not strip everything.
        if (trim(text).empty()) {
          throw Error(ErrorKind::Usage, "--stats-columns names no column").with_hint("Give names, such as id,day.");
        }
        options.stats_columns.emplace();
        std::ranges::for_each(split(text, ','),
                              [&](Text column) { options.stats_columns->emplace_back(trim(column)); });
      });
  flags.value("--expire-older-than", "DURATION", "By default, what the table says, or 5d",
              [&](Text text) { options.expire_older_than_ms = app::age_ms_of(text); });
  flags.value("--auto", "MODE", "What the table's writers do unasked from now on: all, lossless or off",
              [&](Text text) { options.auto_mode = maintenance::parse_auto_mode(text, "--auto"); });
  CLI::Option* dry_run = flags.flag("--dry-run", "Show what would be done, and change nothing", options.is_dry_run);
  add_follow(flags, maintain.follows, maintain.interval_ms, "1m")->excludes(dry_run);
}

void add_doctor(Flags& flags, app::DoctorCommand& doctor) {
  flags.text("TABLE", "", "namespace.table, or a metadata file", doctor.table)->required();
  add_path_mapping(flags, doctor.mappings);
}

}  // namespace floeline::cli
