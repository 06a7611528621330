#include "catalog/metadata_file.h"

#include <algorithm>

#include "base/text.h"
#include "iceberg/metadata/metadata_json.h"
#include "io/compression.h"

namespace floeline::catalog {
namespace {

// After "00007-<uuid>.metadata.json" or "v7.metadata.json" comes 8.
std::int64_t version_after(std::string_view location) {
  std::string_view name = location.substr(location.rfind('/') + 1);
  name.remove_prefix(name.starts_with('v') ? 1 : 0);
  const auto version = parse_integer(name.substr(0, name.find_first_of("-.")));
  return version && *version < INT32_MAX ? *version + 1 : 0;
}

bool wants_gzip(const iceberg::TableMetadata& metadata) {
  constexpr const char* kProperty = "write.metadata.compression-codec";
  const std::string codec = to_lower(metadata.property(kProperty, "none"));
  if (codec != "none" && codec != "gzip") {
    throw Error(ErrorKind::Config, "The table property {} is '{}'", kProperty, printable(codec))
        .with_hint("Set it to none or gzip.");
  }
  return codec == "gzip";
}

}  // namespace

MetadataFile::MetadataFile(const Context& context, io::Storage& storage, iceberg::TableMetadata metadata,
                           std::optional<iceberg::MetadataLogEntry> previous)
    : context_(context), storage_(storage) {
  const std::int64_t version = previous ? version_after(previous->location) : 0;
  extend_log(metadata, std::move(previous));
  write(std::move(metadata), version);
}

MetadataFile::MetadataFile(const Context& context, io::Storage& storage, iceberg::TableMetadata metadata,
                           const std::string& previous_location)
    : context_(context), storage_(storage) {
  write(std::move(metadata), version_after(previous_location));
}

void MetadataFile::write(iceberg::TableMetadata metadata, std::int64_t version) {
  const bool gzip = wants_gzip(metadata);
  location_ = metadata.metadata_location(
      fmt::format("{:05}-{}{}.metadata.json", version, context_.random.uuid(), gzip ? ".gz" : ""));
  const std::string json = iceberg::serialize_metadata(metadata);
  if (std::ssize(json) > iceberg::kMaxMetadataBytes) {
    throw Error(ErrorKind::Unsupported, "The table's metadata would grow past {}",
                format_bytes(iceberg::kMaxMetadataBytes))
        .with_hint("Expire old snapshots.");
  }
  metadata_ = std::make_shared<const iceberg::TableMetadata>(std::move(metadata));
  if (gzip) {
    storage_.write(location_, io::compress(io::Codec::Gzip, json));
  } else {
    storage_.write(location_, json);
  }
}

MetadataFile::~MetadataFile() {
  if (!kept_) {
    remove_or_warn(location_);
  }
}

void MetadataFile::remove_superseded() {
  for (const std::string& location : superseded_) {
    remove_or_warn(location);
  }
}

void MetadataFile::extend_log(iceberg::TableMetadata& metadata, std::optional<iceberg::MetadataLogEntry> previous) {
  // Read for a new table too, so that a wrong value is refused before it is stored.
  const auto limit = std::max<std::int64_t>(1, metadata.integer_property("write.metadata.previous-versions-max", 100));
  const bool removes = metadata.boolean_property("write.metadata.delete-after-commit.enabled", false);
  if (!previous) {
    return;
  }
  auto& log = metadata.metadata_log;
  if (!log.empty()) {
    previous->timestamp_ms = std::max(previous->timestamp_ms, log.back().timestamp_ms);
  }
  log.push_back(std::move(*previous));
  const auto first_kept = log.end() - std::min(limit, std::ssize(log));
  for (auto entry = log.begin(); removes && entry != first_kept; ++entry) {
    superseded_.push_back(entry->location);
  }
  log.erase(log.begin(), first_kept);
}

void MetadataFile::remove_or_warn(const std::string& location) {
  try {
    storage_.remove(location);
  } catch (const Error& error) {
    context_.events.warn("An unused metadata file is left behind. {}", error.message());
  }
}

}  // namespace floeline::catalog
