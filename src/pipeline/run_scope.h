#pragma once

#include "pipeline/run.h"
#include "sources/streams.h"
#include "sources/table/table_reader.h"
#include "pipeline/audits/target_audits.h"
#include "sources/topic/topic_feed.h"

namespace floeline::pipeline {

/// One batch of a topic, for all the targets that read it.
struct TopicRead {
  commit::TopicOffset from;
  /// On a cluster it has no chunks, since tasks fetch the records.
  std::optional<RecordBatch> batch;
};

/// What the targets of one run share.
struct RunScope {
  RunScope(const Environment& environment, const config::Pipeline& pipeline, RunIdentity run, RunOptions options);
  ~RunScope() { session.release_sources(); }
  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;

  /// What `now()` is in queries and audits.
  [[nodiscard]] std::int64_t clock_ms() const { return options.at_ms.value_or(run.time_ms); }

  /// The reader of a table source, opened on first use.
  TableReader& reader(const config::Source& source);
  /// Every table source, whole.
  std::vector<AuditInput> tables_for_audits();

  const Environment& environment;
  const config::Pipeline& pipeline;
  RunIdentity run;
  RunOptions options;
  /// A source that has an offset here is read as it was then.
  commit::Offsets as_of;
  std::map<std::string, TableReader> readers;
  std::optional<sql::Session> own_session;
  sql::Session& session;
  std::optional<Streams> own_streams;
  Streams& streams;
  std::map<std::string, TopicRead> topics;
};

}  // namespace floeline::pipeline
