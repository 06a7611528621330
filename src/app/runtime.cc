#include "app/runtime.h"

#include "base/text.h"
#include "config/spark_settings.h"
#include "exec/memory_growth.h"
#include "observability/emf.h"
#include "observability/history.h"
#include "observability/lineage.h"
#include "observability/prometheus.h"
#include "remote/environment.h"

namespace floeline::app {
namespace {

std::string catalog_flags(const RuntimeOptions& options) {
  return (options.config_file ? " --config " + shell_word(*options.config_file) : "") +
         (options.catalog.empty() ? "" : " --catalog " + shell_word(options.catalog));
}

int thread_count(const RuntimeOptions& options, const MemoryBudget& memory) {
  const bool is_enforced = memory.limit_bytes() >= MemoryBudget::kSmallestEnforcedLimit;
  return options.threads && !is_enforced
             ? *options.threads
             : memory.affordable_threads(options.threads.value_or(ThreadPool::available_cores()));
}

/// How far the process may grow. The default limit is half of what there is, so work goes on until most of that is
/// used.
std::int64_t most_growth_bytes(const RuntimeOptions& options, const MemoryBudget& memory) {
  const std::int64_t limit = std::max(memory.limit_bytes(), MemoryBudget::kSmallestEnforcedLimit);
  return limit + (options.memory_limit_bytes ? limit / 5 : limit / 5 * 4);
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options, observability::Stream& stream, const std::atomic<bool>& stop_requested,
                 std::unique_ptr<cluster::Scheduler> scheduler)
    : stream_(stream),
      memory_(options.memory_limit_bytes.value_or(MemoryBudget::default_limit_bytes()), options.concurrency),
      most_growth_bytes_(most_growth_bytes(options, memory_)),
      memory_watch_(exec::watch_memory(memory_, most_growth_bytes_)),
      pool_(thread_count(options, memory_)),
      context_{.clock = clock_,
               .random = random_,
               .pool = pool_,
               .memory = memory_,
               .events = stream.events(),
               .stop_requested = stop_requested,
               .spill_dir = options.spill_dir.value_or(remote::first_variable({"TMPDIR"}).value_or("/tmp"))},
      catalogs_(config::configured_catalogs(context_, options.config_file, options.catalog, options.env)),
      scheduler_(std::move(scheduler)),
      environment_{.context = context_,
                   .catalogs = catalogs_,
                   .catalog_flags = catalog_flags(options),
                   .observer = &stream,
                   .scheduler = scheduler_.get(),
                   .spark = scheduler_ ? config::configured_spark(options.config_file) : config::Spark{}} {
  if (options.threads && std::cmp_less(pool_.threads(), *options.threads)) {
    context_.events.warn("This uses {} threads, since {} would not fit in {}. Raise --memory-limit for more.",
                         pool_.threads(), *options.threads, format_bytes(memory_.limit_bytes()));
  }
  add(std::make_unique<observability::HistoryWriter>(environment_));
  // An environment's runs would pass for production's.
  if (auto lineage = options.env.empty() ? observability::lineage_outlet(context_) : nullptr) {
    add(std::move(lineage));
  }
  if (options.metrics.write_emf) {
    add(std::make_unique<observability::EmfOutlet>(environment_, options.metrics.write_emf));
  }
  if (options.metrics.prometheus_port) {
    serve_metrics(options.metrics);
  }
}

Runtime::~Runtime() {
  for (const auto& outlet : outlets_) {
    stream_.remove(*outlet);
  }
}

void Runtime::watch_memory(bool watches) {
  memory_watch_ = {};
  memory_.set_exceeded(false);
  if (watches) {
    memory_watch_ = exec::watch_memory(memory_, most_growth_bytes_);
  }
}

void Runtime::add(std::unique_ptr<observability::Outlet> outlet) {
  stream_.add(*outlets_.emplace_back(std::move(outlet)));
}

void Runtime::serve_metrics(const MetricsOptions& options) {
  try {
    auto outlet = std::make_unique<observability::PrometheusOutlet>(environment_, options.prometheus_host,
                                                                    *options.prometheus_port);
    context_.events.info("Serving metrics at http://{}:{}/metrics", options.prometheus_host, outlet->port());
    add(std::move(outlet));
  } catch (const Error& error) {
    context_.events.warn("{}, so this goes on without metrics. {}", error.message(), error.hint());
  }
}

}  // namespace floeline::app
