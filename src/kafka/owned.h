#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <librdkafka/rdkafka.h>

namespace floeline::kafka {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};

/// A librdkafka object with the function that frees it.
template <typename Object, auto Destroy>
using Owned = std::unique_ptr<Object, Destroyer<Destroy>>;

using AdminOptions = Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;
using Received = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Reply = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

/// Nothing for a null key or value.
inline std::optional<std::string_view> view_of(const void* bytes, std::size_t size) {
  return bytes == nullptr ? std::nullopt : std::optional(std::string_view(static_cast<const char*>(bytes), size));
}

/// Why a listed offset cannot be used. While a broker restarts, librdkafka may give neither an offset nor an error.
inline rd_kafka_resp_err_t error_of_listed(const rd_kafka_topic_partition_t& listed) {
  return listed.err == RD_KAFKA_RESP_ERR_NO_ERROR && listed.offset < 0 ? RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE
                                                                       : listed.err;
}

}  // namespace floeline::kafka
