#pragma once

#include <atomic>
#include <optional>

#include "app/host.h"
#include "app/runtime.h"
#include "sql/session.h"

namespace floeline::app {

/// What commands run in, one at a time. The Runtime is made on first use, since the host may hand the whole command
/// over to Python before that.
class Workspace {
 public:
  /// The references must outlive it.
  Workspace(RuntimeOptions options, observability::Stream& stream, const std::atomic<bool>& stop_requested,
            const Host& host)
      : host(host), options(std::move(options)), stream(stream), stop_requested_(stop_requested) {}

  Runtime& runtime();
  [[nodiscard]] bool is_open() const { return runtime_.has_value(); }
  const pipeline::Environment& environment() { return runtime().environment(); }
  /// The same, with one DuckDB at which its runs take turns. None of them may begin within another.
  pipeline::Environment sharing_sql();

  const Host& host;
  const RuntimeOptions options;
  observability::Stream& stream;

 private:
  const std::atomic<bool>& stop_requested_;
  std::optional<Runtime> runtime_;
  std::optional<sql::Session> session_;
};

}  // namespace floeline::app
