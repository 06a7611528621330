#include "engine/checkpoint_store.h"

#include <ranges>

#include <nlohmann/json.hpp>

namespace floeline::engine {
namespace {

constexpr int kCheckpointVersion = 2;
constexpr std::int64_t kMaxCheckpointRecordBytes = std::int64_t{1} << 30;

/// A record is this line and then the body, which is CBOR because a result may hold any bytes.
std::string record_header(std::string_view body) {
  return fmt::format("floeline-checkpoint {} {}\n", kCheckpointVersion, fingerprint(body).hex());
}

Json read_record(io::Storage& storage, const std::string& location) {
  const std::string bytes = storage.read(location, kMaxCheckpointRecordBytes);
  const std::string_view body = std::string_view(bytes).substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(record_header(body))) {
    throw Error(ErrorKind::Corrupt, "{} is damaged, or of another version", location);
  }
  return Json::from_cbor(body);
}

void ignoring_errors(const std::function<void()>& action) noexcept {
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch): tidying up must not fail a run that is published.
  }
}

}  // namespace

std::optional<Error> failure_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Interrupted || error.kind() == ErrorKind::Internal) {
      throw;
    }
    return error;
  }
}

std::string CheckpointStore::relocate(const std::string& location) const {
  return fmt::format("{}/{}", folder_, location.substr(location.rfind('/') + 1));
}

/// With the version, so that a record of another version cannot take the name.
std::string CheckpointStore::location_of(const Fingerprint& unit) const {
  return fmt::format("{}/{}.v{}.result", folder_, unit.hex(), kCheckpointVersion);
}

void CheckpointStore::remember(const std::string& location) {
  if (location.starts_with(folder_ + "/")) {
    const std::scoped_lock lock(mutex_);
    known_.insert(location);
  }
}

bool CheckpointStore::contains(const Fingerprint& unit) const {
  return !failure_of([&] { storage_->open(location_of(unit)); });
}

std::optional<Json> CheckpointStore::find(const Fingerprint& unit, io::Storage* table) {
  std::optional<Json> result;
  failure_of([&] {
    Json record = read_record(*storage_, location_of(unit));
    remember(location_of(unit));
    if (table != nullptr && record.at("folder") != folder_) {
      return;
    }
    const std::vector files(std::from_range, record.at("files").get<Files>());
    context_.pool.for_each(files.size(), [&](std::size_t i) {
      const std::string location = table != nullptr ? files[i].first : relocate(files[i].first);
      remember(location);
      if ((table != nullptr ? *table : *storage_).open(location)->size() != files[i].second) {
        throw Error(ErrorKind::Corrupt, "{} is not as it was written", location);
      }
    });
    result.emplace(std::move(record.at("result")));
  });
  return result;
}

bool CheckpointStore::add(const Fingerprint& unit, const Json& result, const Files& files) {
  remember(location_of(unit));
  for (const std::string& location : std::views::keys(files)) {
    remember(location);
  }
  std::string body;
  Json::to_cbor(Json{{"folder", folder_}, {"files", files}, {"result", result}}, body);
  return storage_->write_if_absent(location_of(unit), record_header(body) + body);
}

void CheckpointStore::remove(const Fingerprint& unit) noexcept {
  ignoring_errors([&] { storage_->remove(location_of(unit)); });
}

void CheckpointStore::clear() noexcept {
  // Listing also finds the files of attempts that died before they were recorded.
  ignoring_errors([&] { storage_->list(folder_, [&](const io::ListedFile& file) { remember(file.location); }); });
  ignoring_errors([&] {
    const std::vector locations = [&] {
      const std::scoped_lock lock(mutex_);
      return std::vector(std::from_range, std::exchange(known_, {}));
    }();
    context_.pool.for_each(locations.size(), [&](std::size_t i) { storage_->remove(locations[i]); });
  });
}

}  // namespace floeline::engine
