#pragma once

#include "sinks/opensearch/search_client.h"
#include "sinks/sink.h"

namespace floeline::sinks {

/// A sink to an OpenSearch or Elasticsearch index. An index has no transactions, so changes may be sent twice, and
/// versions make that harmless. The position is a document, replaced by compare-and-set, with a counter that only
/// rises. Every write has the counter as its external version, so a fenced process cannot undo a later one's work.
std::unique_ptr<Sink> opensearch_sink(const Context& context, const config::OpenSearchSink& config,
                                      SearchTransport transport);

}  // namespace floeline::sinks
