#include "iceberg/metadata/snapshots.h"

#include <algorithm>

#include "base/error.h"

namespace floeline::iceberg {

std::string_view Snapshot::operation() const {
  const auto found = summary.find("operation");
  return found == summary.end() ? std::string_view() : found->second;
}

Snapshots::Snapshots(std::vector<Snapshot> snapshots) {
  for (Snapshot& snapshot : snapshots) {
    const SnapshotId id = snapshot.id;
    entries_.push_back({id, std::make_shared<const Snapshot>(std::move(snapshot))});
  }
  std::ranges::sort(entries_, {}, &Entry::id);
  if (const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::id); twice != entries_.end()) {
    throw Error(ErrorKind::Corrupt, "Two snapshots have the id {}", twice->id);
  }
}

const Snapshot* Snapshots::find(SnapshotId id) const {
  const auto found = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
  return found != entries_.end() && found->id == id ? found->snapshot.get() : nullptr;
}

const Snapshot& Snapshots::at(SnapshotId id) const {
  const Snapshot* found = find(id);
  ensure(found != nullptr, "the table has the snapshot");
  return *found;
}

const Snapshot& Snapshots::put(Snapshot snapshot) {
  auto place = std::ranges::lower_bound(entries_, snapshot.id, {}, &Entry::id);
  if (place == entries_.end() || place->id != snapshot.id) {
    place = entries_.insert(place, {.id = snapshot.id});
  }
  place->snapshot = std::make_shared<const Snapshot>(std::move(snapshot));
  return *place->snapshot;
}

void Snapshots::put_all(const Snapshots& others) {
  std::vector<Entry> all;
  std::ranges::set_union(others.entries_, entries_, std::back_inserter(all), {}, &Entry::id, &Entry::id);
  entries_ = std::move(all);
}

std::size_t Snapshots::remove_if(const std::function<bool(SnapshotId)>& is_removed) {
  return std::erase_if(entries_, [&](const Entry& entry) { return is_removed(entry.id); });
}

}  // namespace floeline::iceberg
