#include "sources/streams.h"

#include <algorithm>
#include <ranges>

#include "data/merge/row_locator.h"

namespace floeline::sources {

Streams::Streams(const Context& context, bool follows) : context_(context), follows_(follows) {}

Streams::~Streams() = default;

Feed& Streams::feed(const std::string& pipeline, const std::string& source,
                    const std::function<std::unique_ptr<Feed>()>& open) {
  auto& feeds = feeds_[pipeline];
  return *(feeds.contains(source) ? feeds.at(source) : feeds.emplace(source, open()).first->second);
}

data::RowLocator* Streams::locator(const std::string& table) {
  if (follows_ && !locators_.contains(table)) {
    locators_.emplace(table, std::make_unique<data::RowLocator>(context_));
  }
  return follows_ ? locators_.at(table).get() : nullptr;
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
