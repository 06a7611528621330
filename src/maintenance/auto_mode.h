#pragma once

#include <array>

#include "iceberg/metadata/metadata.h"

namespace floeline::maintenance {

/// How much maintenance a table gets from those who write it, unasked.
enum class AutoMode : std::uint8_t {
  Off,
  /// Compaction, indexes, manifests and old metadata files.
  Lossless,
  /// Also expiry, thinning and orphans.
  All,
};

constexpr const char* kAutoModeProperty = "floeline.auto-maintenance";
constexpr const char* kDeleteAfterCommitProperty = "write.metadata.delete-after-commit.enabled";
constexpr std::array<std::string_view, 3> kAutoModeNames = {"off", "lossless", "all"};

/// Throws Config, naming `setting`, for a name that is not in kAutoModeNames.
AutoMode parse_auto_mode(std::string_view name, std::string_view setting);
/// Lossless unless the table says otherwise, as those that Floeline makes do.
AutoMode auto_mode_of(const iceberg::TableMetadata& metadata);

}  // namespace floeline::maintenance
