#include "sources/streams.h"

#include <algorithm>
#include <ranges>

namespace floeline::sources {

Feed& Streams::feed(const std::string& pipeline, const std::string& source,
                    const std::function<std::unique_ptr<Feed>()>& open) {
  auto& feeds = feeds_[pipeline];
  if (!feeds.contains(source)) {
    feeds.emplace(source, open());
    auto all = feeds_ | std::views::values | std::views::join | std::views::values;
    const auto count = std::ranges::distance(all);
    for (const std::unique_ptr<Feed>& feed : all) {
      feed->share_memory_among(count);
    }
  }
  return *feeds.at(source);
}

bool Streams::is_behind(const std::string& pipeline) const {
  const auto found = feeds_.find(pipeline);
  return found != feeds_.end() && std::ranges::any_of(std::views::values(found->second), &Feed::is_behind);
}

bool Streams::is_gathering(const std::string& pipeline) const {
  const auto found = feeds_.find(pipeline);
  return found != feeds_.end() && !found->second.empty() &&
         std::ranges::all_of(std::views::values(found->second), &Feed::is_gathering);
}

bool Streams::has_due_batch() const {
  return std::ranges::any_of(std::views::values(feeds_), [](const auto& feeds) {
    return std::ranges::any_of(std::views::values(feeds), &Feed::is_due);
  });
}

}  // namespace floeline::sources
