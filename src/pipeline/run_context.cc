#include "pipeline/run_context.h"

#include "pipeline/observer.h"
#include "pipeline/plan/planned_tables.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/shared_reads.h"

namespace floeline::pipeline {
namespace {

iceberg::Table load_source_table(const Environment& environment, const config::TableRef& name) {
  const iceberg::Table* planned =
      environment.planned == nullptr ? nullptr : environment.planned->find(environment.catalogs, name);
  iceberg::Table table = planned != nullptr ? *planned : environment.catalogs.of(name).load(name.name);
  if (environment.shared_reads != nullptr) {
    environment.shared_reads->serve(environment.catalogs, name, table);
  }
  if (environment.observer != nullptr) {
    environment.observer->table_opened(name, table);
  }
  return table;
}

}  // namespace

RunContext::RunContext(const Environment& environment, const config::Pipeline& pipeline, RunIdentity run,
                       RunOptions options)
    : environment(environment),
      pipeline(pipeline),
      run(std::move(run)),
      options(std::move(options)),
      reading_{.context = environment.context,
               .catalogs = environment.catalogs,
               .engine = *environment.engine,
               .streams = environment.streams != nullptr ? *environment.streams : own_streams_.emplace(),
               .pipeline = pipeline.name,
               .run_id = this->run.id,
               .time_ms = this->run.time_ms,
               .is_full = this->options.full,
               .is_preview = this->run.is_preview(),
               .is_staging = this->options.stage,
               .is_erasure = this->options.is_erasure,
               .replayed = this->options.replay ? &this->options.replay->records : nullptr,
               .load_table = std::bind_front(load_source_table, std::cref(environment))} {}

RunContext::RunContext(const Environment& environment, const config::Pipeline& pipeline, RunOptions options)
    : RunContext(environment, pipeline,
                 RunIdentity{.pipeline = pipeline.name, .time_ms = environment.context.clock.now_ms()},
                 std::move(options)) {}

RunContext::~RunContext() {
  if (session_ != nullptr) {
    session_->release_sources();
  }
}

sql::Session& RunContext::session() {
  if (session_ == nullptr) {
    session_ = environment.session != nullptr ? environment.session : &own_session_.emplace(environment.context);
    session_->set_time(clock_ms());
  }
  return *session_;
}

}  // namespace floeline::pipeline
