#pragma once

#include "base/context.h"
#include "kafka/owned.h"

namespace floeline::kafka {

/// Waits for the reply to an admin request. One always comes, if only to say that the request has timed out.
inline Reply await_reply(const Context& context, const Queue& queue) {
  constexpr int kStopCheckMs = 50;
  Reply reply;
  while (!reply) {
    context.throw_if_stopped();
    reply.reset(rd_kafka_queue_poll(queue.get(), kStopCheckMs));
  }
  return reply;
}

}  // namespace floeline::kafka
