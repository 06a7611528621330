#pragma once

#include "base/context.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/metadata/table.h"

namespace floeline::iceberg {

constexpr std::size_t kMaxManifests = 2'000'000;

/// Reads the snapshot's manifests from its list or, in early v1, from the snapshot itself. A null snapshot has none.
/// Errors name the file.
std::vector<ManifestFile> read_manifest_list(const Context& context, const Table& table, const Snapshot* snapshot);

/// Writes the file that `snapshot.manifest_list` names. Every manifest must have all its counts.
void write_manifest_list(const Table& table, const Snapshot& snapshot, std::span<const ManifestFile> manifests);

}  // namespace floeline::iceberg
