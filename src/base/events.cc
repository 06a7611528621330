#include "base/events.h"

#include "base/error.h"

namespace floeline {

void Events::listen(Listener listener) {
  const std::scoped_lock lock(mutex_);
  listeners_.push_back(std::move(listener));
}

void Events::emit(const Event& event) {
  const std::scoped_lock lock(mutex_);
  for (const Listener& listener : listeners_) {
    listener(event);
  }
}

void Events::count_data_read(std::int64_t bytes) {
  if (data_bytes_read + bytes > data_bytes_limit) {
    data_bytes_limit = -1;
    throw Error(ErrorKind::Transient, "More would be read than was planned");
  }
  data_bytes_read += bytes;
}

Traffic Events::traffic_since(const Traffic& earlier) const {
  return {.reads = traffic.reads - earlier.reads,
          .writes = traffic.writes - earlier.writes,
          .lists = traffic.lists - earlier.lists,
          .deletes = traffic.deletes - earlier.deletes,
          .catalog = traffic.catalog - earlier.catalog,
          .retries = traffic.retries - earlier.retries,
          .bytes_received = traffic.bytes_received - earlier.bytes_received,
          .bytes_sent = traffic.bytes_sent - earlier.bytes_sent};
}

}  // namespace floeline
