#pragma once

#include "base/json/json.h"
#include "data/merge/change_set.h"
#include "io/storage.h"

namespace floeline::data {

/// Some splits of a change set, in files that outlast the process.
struct SavedRows {
  struct File {
    std::string location;
    std::string fingerprint;
    /// Set by save_rows(), and not part of the JSON.
    std::int64_t size_bytes = 0;
  };

  std::vector<std::int64_t> split_rows;
  std::vector<File> files;
};

/// Saves the splits from `first_split` up to `end_split`, under fresh names in `folder`.
SavedRows save_rows(const Context& context, const ChangeSet& changes, std::size_t first_split, std::size_t end_split,
                    io::Storage& storage, const std::string& folder);

/// Adds them to a change set of the same schema and spec, which has as many splits as the saved one had before them.
/// Throws Corrupt or NotFound if a file is not as it was saved.
void restore_rows(ChangeSet& changes, io::Storage& storage, const SavedRows& saved);

void to_json(Json& json, const SavedRows& saved);
void from_json(const Json& json, SavedRows& saved);

}  // namespace floeline::data
