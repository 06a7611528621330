#include "io/lookahead.h"

#include <algorithm>

namespace floeline::io {

void look_ahead(Storage& storage, std::size_t threads, std::size_t task, std::size_t count,
                const std::function<const std::string*(std::size_t task)>& location_of) {
  constexpr std::size_t kTasksAhead = 32;
  auto* distant = dynamic_cast<DistantStorage*>(&storage);
  if (distant == nullptr) {
    return;
  }
  // The first task opens the first window of files, and each later task one more. The files of the tasks that start at
  // once are left out.
  const std::size_t end = task + threads + kTasksAhead;
  for (std::size_t next = task == 0 ? threads : end - 1; next < std::min(end, count); ++next) {
    if (const std::string* location = location_of(next)) {
      distant->open_soon(*location);
    }
  }
}

}  // namespace floeline::io
