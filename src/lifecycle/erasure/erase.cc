#include "lifecycle/erasure/erase.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "config/catalogs/catalogs.h"
#include "data/columns/arrow_types.h"
#include "lifecycle/erasure/downstream.h"
#include "lifecycle/erasure/remembering.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/observer.h"
#include "pipeline/plan/planner.h"
#include "pipeline/publish/delivery.h"
#include "sources/journal.h"
#include "sources/kept/kept_rows.h"
#include "sources/table/table_offset.h"

namespace floeline::lifecycle {
namespace {

/// The table may hold rows that an erasure could not trace. One that names the table itself clears it.
constexpr const char* kUntracedProperty = "floeline.erasure-untraced";

/// Goes down from the table that was named, clearing each table's main once its pipeline has run. Then it comes back
/// up, expiring snapshots. So until the very end, the first table's old snapshots tell a later try what to look for.
class Erasure {
 public:
  Erasure(const pipeline::Environment& environment, const EraseCommand& command,
          std::span<const config::Pipeline> pipelines, const sinks::Opener& open_sink)
      : environment_(environment),
        context_(environment.context),
        command_(command),
        pipelines_(pipelines),
        open_sink_(open_sink),
        session_(context_),
        report_{.table = command.table.to_string(), .is_done = command.consent == Consent::Given} {}

  EraseReport run() {
    erase_first_table();
    for (const config::Pipeline& pipeline : pipelines_) {
      erase_from_targets(pipeline);
    }
    for (Reached& reached : std::views::reverse(reached_)) {
      reached.erasure.clear_history();
    }
    if (report_.is_done) {
      maintenance::edit_properties(
          context_, find_reached(&command_.table)->erasure.table().subject(),
          [](iceberg::TableMetadata& metadata) { metadata.properties.erase(kUntracedProperty); });
    }
    std::ranges::reverse(report_.tables);
    return std::move(report_);
  }

 private:
  struct Reached {
    Reached(const config::TableRef& name, const pipeline::Environment& environment, sql::Session& session,
            Criteria criteria, EraseReport& report)
        : name(name), erasure(environment, session, subject_of(environment, name), std::move(criteria), report) {}

    config::TableRef name;
    TargetErasure erasure;
  };

  TargetErasure& reach(const config::TableRef& name, Criteria criteria) {
    return reached_.emplace_back(name, environment_, session_, std::move(criteria), report_).erasure;
  }

  Reached* find_reached(const config::TableRef* name) {
    const auto found = std::ranges::find_if(reached_, [&](const Reached& one) {
      return name != nullptr && one.name.name == name->name &&
             &environment_.catalogs.of(one.name) == &environment_.catalogs.of(*name);
    });
    return found == reached_.end() ? nullptr : &*found;
  }

  [[nodiscard]] exec::RowSourcePtr rows_passing(const iceberg::Table& table) {
    RowSearch search(context_, session_, {.predicate = command_.where});
    search.search(table);
    return search.found_rows();
  }

  [[nodiscard]] std::optional<Error> mistake_in_predicate(const iceberg::Table& table) try {
    const iceberg::Schema& schema = table.metadata->schema();
    match_of_predicate(context_, session_, schema, command_.where, exec::rows_of(data::to_arrow(schema.fields), {}));
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }

  /// For a predicate on columns that only the table's kept rows have. The table is made again from those that are left.
  void erase_kept_rows(const maintenance::Subject& subject, std::span<const Side> sides) {
    const auto own = std::ranges::find_if(pipelines_, [&](const config::Pipeline& one) {
      return pipeline::target_for(environment_.catalogs, command_.table, one) != nullptr;
    });
    if (own == pipelines_.end()) {
      throw Error(ErrorKind::Usage, "Those columns are in {}, from which {} must then be made again",
                  sides.front().subject.table.name, report_.table)
          .with_hint("Name its own pipeline with --downstream too.");
    }
    std::vector<Match> values;
    bool had_rows = false;
    for (const Side& side : sides) {
      TargetErasure& kept =
          reach({.catalog = command_.table.catalog, .name = side.subject.name}, {.predicate = command_.where});
      kept.search_sides();
      const exec::RowSourcePtr found = kept.table().search().found_rows();
      if (auto match =
              match_of_predicate(context_, session_, side.subject.table.metadata->schema(), command_.where, found)) {
        values.push_back(std::move(*match));
      }
      had_rows |= !kept.table().search().tainted().empty();
      if (report_.is_done) {
        remember_kept_rows(environment_, session_, command_.table, found);
        kept.clear_main();
      }
    }
    tell_of_sources(*subject.table.metadata);
    if (had_rows) {
      config::Pipeline alone = *own;
      alone.targets = {*pipeline::target_for(environment_.catalogs, command_.table, *own)};
      if (report_.is_done) {
        TargetErasure(environment_, session_, subject, {.keeps_live_rows = true}, report_)
            .clear_main(/*empties_state=*/true);
      }
      run_pipeline(alone, "true");
    }
    TargetErasure& target = reach(command_.table, {.keeps_live_rows = true, .takes_all_former_rows = had_rows});
    target.look_in_texts_for(std::move(values));
    target.search_sides();
    if (report_.is_done) {
      target.clear_main();
    }
    finish_pipeline(*own);
  }

  void erase_first_table() {
    const maintenance::Subject subject = subject_of(environment_, command_.table);
    const iceberg::TableMetadata& metadata = *subject.table.metadata;
    if (metadata.properties.contains(sources::kJournalProperty)) {
      throw Error(ErrorKind::Usage, "Floeline keeps {} beside another table, which is made from it", report_.table)
          .with_hint("Erase from that table. --where may name the columns of its kept rows.");
    }
    if (const std::optional<Error> mistake = mistake_in_predicate(subject.table)) {
      std::vector<Side> kept = side_tables_of(*subject.catalog, subject.name);
      std::erase_if(kept, [&](const Side& side) {
        return side.kind != Side::Kind::KeptRows || mistake_in_predicate(side.subject.table);
      });
      if (kept.empty()) {
        throw Error(*mistake);
      }
      erase_kept_rows(subject, kept);
      return;
    }
    const exec::RowSourcePtr passing = rows_passing(subject.table);
    const std::vector<std::string> key = key_of(metadata);
    std::vector<exec::RowSourcePtr> keyed;
    for (const Side& side : side_tables_of(*subject.catalog, subject.name)) {
      const auto has_column = [&](const std::string& name) {
        return side.subject.table.metadata->schema().find(name) != nullptr;
      };
      if (side.shares_columns() && std::ranges::all_of(key, has_column)) {
        keyed.push_back(rows_passing(side.subject.table));
      }
    }
    Criteria criteria{.predicate = command_.where};
    std::optional<Match> values = match_of_predicate(context_, session_, metadata.schema(), command_.where, passing);
    if (values) {
      values->is_key = values->columns == key;
      values->covers = key.empty() || values->is_key;
      criteria.matches.push_back(*values);
    }
    // The row's other versions, and whether one that is live does not pass.
    keyed.push_back(passing);
    if (std::optional<Match> keys =
            values && values->is_key ? std::nullopt : match_of(context_, session_, key, keyed)) {
      criteria.matches.push_back({.columns = key, .values = keys->values, .takes_live_rows = false, .is_key = true});
    }
    TargetErasure& target = reach(command_.table, std::move(criteria));
    target.search_sides(keyed);
    const bool empties_state = search_kept_rows(target);
    tell_of_sources(metadata);
    if (report_.is_done) {
      remember_erased(environment_, session_, command_.table, target, passing,
                      values ? values->columns : std::vector<std::string>{});
      target.clear_main(empties_state);
    }
    for (const config::Pipeline& pipeline : pipelines_) {
      if (pipeline::target_for(environment_.catalogs, command_.table, pipeline) != nullptr) {
        if (empties_state) {
          run_pipeline(pipeline);
        }
        finish_pipeline(pipeline);
      }
    }
  }

  /// The columns of the kept rows, by the target's names for them.
  PassedColumns columns_kept_in(const Side& side, const iceberg::TableMetadata& target) {
    for (const config::Pipeline& pipeline : pipelines_) {
      const config::Target* config = pipeline::target_for(environment_.catalogs, command_.table, pipeline);
      if (config == nullptr) {
        continue;
      }
      pipeline::RunContext preview(environment_, pipeline);
      const pipeline::PlanPtr plan = pipeline::make_plan(preview, *config);
      for (const sources::VersionedInput* input : plan->versioned_inputs()) {
        if (input->source().traits.gives_batches && sources::kept_suffix(input->name()) == side.suffix) {
          return passed_columns(preview, *plan, *input).reversed();
        }
      }
    }
    std::size_t source_count = 0;
    for (const auto& [name, state] : commit::read_state(target, target.head()).pipelines) {
      source_count += state.offsets.size();
    }
    PassedColumns passed;
    for (const std::string& name :
         source_count == 1 ? sources::columns_passed_on(context_, side.subject.table) : std::vector<std::string>{}) {
      passed.names[to_lower(name)] = name;
    }
    return passed;
  }

  /// True if the state of its deltas may hold some of them too.
  bool search_kept_rows(TargetErasure& target) {
    const iceberg::TableMetadata& metadata = *target.table().subject().table.metadata;
    bool keeps_rows = false;
    std::vector<Match> erased = target.matches();
    std::erase_if(erased, [](const Match& match) { return !match.takes_live_rows; });
    for (const Side& side : target.sides()) {
      if (side.kind != Side::Kind::KeptRows || erased.empty()) {
        continue;
      }
      std::vector<Match> matches = columns_kept_in(side, metadata).carry(erased);
      const bool has_pipeline = std::ranges::any_of(pipelines_, [&](const auto& one) {
        return pipeline::target_for(environment_.catalogs, command_.table, one) != nullptr;
      });
      if (matches.empty() && !has_pipeline) {
        throw Error(ErrorKind::Usage,
                    "{} is made from the rows in {}, and only its query tells which of those to erase", report_.table,
                    side.subject.table.name)
            .with_hint("Name its own pipeline with --downstream too.");
      }
      if (matches.empty()) {
        tell_untraceable(side.subject.table.name);
      }
      target.search_kept_rows(side, std::move(matches));
      keeps_rows |= !target.searched_sides().back().second.search().tainted().empty();
    }
    return keeps_rows && std::ranges::contains(target.sides(), Side::Kind::State, &Side::kind);
  }

  /// Later erasures find nothing in its source, and must still tell of it.
  void mark_untraced(const config::TableRef& name) {
    untraced_.insert(name.to_string());
    if (report_.is_done) {
      maintenance::Subject subject = subject_of(environment_, name);
      maintenance::edit_properties(
          context_, subject, [](iceberg::TableMetadata& metadata) { metadata.properties[kUntracedProperty] = "1"; });
    }
  }

  void tell_untraceable(const std::string& table) {
    report_.is_complete = false;
    report_.beyond_reach.push_back(
        fmt::format("Rows of {}, or of its quarantine table, that may have to do with them, since the columns that "
                    "pass through its "
                    "query as they are do not tell them from others. Erase from it with a --where of its own.",
                    table));
  }

  void tell_of_sources(const iceberg::TableMetadata& metadata) {
    for (const auto& [name, state] : commit::read_state(metadata, metadata.head()).pipelines) {
      if (name == pipeline::kLoadPipeline) {
        report_.beyond_reach.push_back(fmt::format("The files that were loaded into {}.", report_.table));
        continue;
      }
      for (const auto& [source, offset] : state.offsets) {
        report_.beyond_reach.push_back(
            sources::TableOffset::parse(&offset)
                ? fmt::format("The table that the pipeline {} reads as {}, and what state it keeps of that. Erase from "
                              "that table too.",
                              name, source)
                : fmt::format("The files or the topic that the pipeline {} reads as {}.", name, source));
      }
    }
  }

  /// What the target's sources say is to go from it. Nothing if it reads none that was reached.
  std::optional<Criteria> criteria_for(const config::Pipeline& pipeline, const config::Target& config) {
    pipeline::RunContext preview(environment_, pipeline, {.resume = true});
    const pipeline::PlanPtr plan = pipeline::make_plan(preview, config);
    std::optional<Criteria> criteria;
    for (const sources::VersionedInput* input : plan->versioned_inputs()) {
      Reached* source = find_reached(input->source().table());
      const bool had_rows = source != nullptr && !source->erasure.table().search().tainted().empty();
      if (!plan->target.exists() || source == nullptr || (source->erasure.matches().empty() && !had_rows)) {
        continue;
      }
      // A preview has yet to see the run remove them.
      criteria = criteria.value_or(Criteria{.keeps_live_rows = plan->mode->traits.owns_table && report_.is_done});
      if (!trace_downstream(preview, session_, *plan, *input, source->erasure, *criteria)) {
        mark_untraced(config.table);
      }
    }
    return criteria;
  }

  void erase_from_targets(const config::Pipeline& pipeline) {
    if (std::ranges::none_of(pipeline.sources, [&](const sources::SourcePtr& source) {
          return find_reached(source->table()) != nullptr;
        })) {
      return;
    }
    std::vector<std::pair<const config::Target*, Criteria>> affected;
    for (const config::Target& config : pipeline.targets) {
      if (std::optional<Criteria> criteria = criteria_for(pipeline, config)) {
        affected.emplace_back(&config, std::move(*criteria));
      }
      const std::optional<iceberg::Table> table = environment_.catalogs.of(config.table).find(config.table.name);
      if (untraced_.contains(config.table.to_string()) ||
          (table && table->metadata->properties.contains(kUntracedProperty))) {
        tell_untraceable(config.table.to_string());
      }
    }
    if (affected.empty()) {
      return;
    }
    run_pipeline(pipeline);
    for (auto& [config, criteria] : affected) {
      TargetErasure& target = reach(config->table, std::move(criteria));
      target.search_sides();
      if (report_.is_done) {
        target.clear_main();
      }
    }
    finish_pipeline(pipeline);
  }

  void run_pipeline(const config::Pipeline& pipeline, const std::optional<std::string>& where = {}) {
    report_.pipelines.push_back(pipeline.name);
    if (!report_.is_done) {
      return;
    }
    const pipeline::RunResult result = pipeline::watched(environment_, pipeline, [&] {
      return pipeline::run(
          environment_, pipeline,
          {.where = where, .audits_idle_targets = false, .waived = command_.waived, .is_erasure = true});
    });
    if (result.error) {
      throw result.error->at(fmt::format("The erasure has not finished, as the pipeline {} failed", pipeline.name));
    }
    for (const pipeline::TargetResult& target : result.targets) {
      deleted_by_runs_[target.table] += target.counts.deleted;
    }
  }

  /// Sinks are fed only now, so that they never get a row that the run added and the erasure then removed.
  void finish_pipeline(const config::Pipeline& pipeline) {
    for (const config::Target& config : pipeline.targets) {
      Reached* reached = find_reached(&config.table);
      if (reached == nullptr) {
        continue;
      }
      reached->erasure.table().counts().rows += std::exchange(deleted_by_runs_[config.table.to_string()], 0);
      const config::TableRef& first = pipeline.targets.front().table;
      if (auto sibling =
              &config == &pipeline.targets.front() ? std::nullopt : environment_.catalogs.of(first).find(first.name)) {
        reached->erasure.add_sibling(std::move(*sibling));
      }
      for (const config::Sink& sink : config.sinks) {
        report_.beyond_reach.push_back(
            sink.kind_name() == "kafka"
                ? fmt::format("Earlier records in the topic {}, until Kafka compacts them away, and the keys of the "
                              "tombstones that it is sent.",
                              sink.destination())
                : fmt::format("Deleted documents in the segments of the index {}, until OpenSearch merges those.",
                              sink.destination()));
      }
    }
    if (!report_.is_done) {
      return;
    }
    using enum pipeline::DeliveryOptions::Pace;
    const pipeline::RunResult result =
        pipeline::Delivery(environment_, pipeline, {.pace = InTurn, .open = open_sink_}).around([&] {
          return pipeline::RunResult{.pipeline = pipeline.name};
        });
    if (const std::optional<Error> failure = result.failure()) {
      throw failure->at("The erasure has not finished");
    }
    report_.sinks.append_range(result.sinks);
  }

  const pipeline::Environment& environment_;
  const Context& context_;
  const EraseCommand& command_;
  std::span<const config::Pipeline> pipelines_;
  const sinks::Opener& open_sink_;
  sql::Session session_;
  EraseReport report_;
  /// Each after those that it is made from.
  std::deque<Reached> reached_;
  std::map<std::string, std::int64_t> deleted_by_runs_;
  std::set<std::string> untraced_;
};

}  // namespace

EraseReport erase(const pipeline::Environment& environment, const EraseCommand& command,
                  std::span<const config::Pipeline> pipelines, const sinks::Opener& open_sink) {
  return Erasure(environment, command, pipelines, open_sink).run();
}

}  // namespace floeline::lifecycle
