#include "data/parquet/footer_cache.h"

#include <algorithm>

namespace floeline::data {

FooterCache::Footer FooterCache::Slot::get(const std::function<Footer()>& read) {
  const std::scoped_lock lock(mutex_);
  if (!footer_) {
    footer_ = read();
  }
  return footer_;
}

std::shared_ptr<FooterCache::Slot> FooterCache::slot_of(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Slot> slot;
  if (const auto found = std::ranges::find(slots_, path, &decltype(slots_)::value_type::first); found != slots_.end()) {
    slot = std::move(found->second);
    slots_.erase(found);
  } else {
    slot = std::make_shared<Slot>();
  }
  slots_.emplace_back(path, slot);
  if (slots_.size() > most_files_) {
    slots_.pop_front();
  }
  return slot;
}

}  // namespace floeline::data
