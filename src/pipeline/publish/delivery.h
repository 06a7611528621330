#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"
#include "sinks/sink.h"

namespace floeline::pipeline {

struct DeliveryOptions {
  enum class Pace : std::uint8_t {
    /// All sinks at once, until each has caught up or failed.
    Together,
    /// For `--follow`: one that takes long goes on while later runs publish, and one that failed is left alone a while.
    InBackground,
    /// On the caller's thread, for the simulator.
    InTurn,
  };

  Pace pace = Pace::Together;
  /// The sinks to send everything again, as is_named() takes them.
  std::vector<std::string> resync;
  sinks::Opener open = sinks::open_sink;
};

/// A sink goes by its name, its topic or index, or its kind.
bool is_named(const config::Sink& sink, std::string_view name);

/// Throws Usage unless each name means exactly one sink.
void check_sink_names(std::span<const config::Pipeline> pipelines, std::span<const std::string> names);

/// Brings a pipeline's sinks up to its published targets. A sink's failure is its own: it is reported in
/// RunResult::sinks, and holds back neither the tables nor the other sinks.
class Delivery {
 public:
  /// The references outlive it. It connects to nothing yet.
  Delivery(const Environment& environment, const config::Pipeline& pipeline, DeliveryOptions options = {});
  /// Waits for the sinks that are still sending.
  ~Delivery();
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;

  /// Settles where new sinks start, calls `publish`, and unless that fails or stops on a branch, delivers.
  RunResult around(const std::function<RunResult()>& publish);

  /// In the file's order. It changes nothing. A sink that cannot be reached has that in its entry.
  std::vector<sinks::Lag> lags();

 private:
  struct Lane;

  std::vector<std::unique_ptr<Lane>>& lanes();
  std::vector<sinks::Report> deliver();
  std::vector<sinks::Report> deliver_in_background();
  void for_each_lane(const std::function<void(std::size_t)>& body);

  const Environment& environment_;
  const config::Pipeline& pipeline_;
  DeliveryOptions options_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  bool is_enrolled_ = false;
};

}  // namespace floeline::pipeline
