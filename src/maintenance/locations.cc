#include "maintenance/locations.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "remote/locations.h"

namespace floeline::maintenance {

std::string normal_location(std::string_view location) {
  std::string normal;
  if (const std::size_t colon = location.find(":/"); colon < location.find('/')) {
    const std::string scheme = to_lower(location.substr(0, colon));
    const remote::Cloud cloud = remote::cloud_of(location);
    location.remove_prefix(colon + 1);
    if (scheme != "file") {
      normal = (cloud == remote::Cloud::S3 ? "s3" : cloud == remote::Cloud::Azure ? "abfss" : scheme) + ":";
    }
  }
  const std::size_t root = normal.size();
  while (!location.empty()) {
    const std::string_view part = location.substr(0, location.find('/'));
    location.remove_prefix(std::min(part.size() + 1, location.size()));
    if (part == "..") {
      normal.resize(normal.size() > root ? normal.rfind('/') : root);
    } else if (!part.empty() && part != ".") {
      normal.append("/").append(part);
    }
  }
  return normal;
}

std::string_view file_name_of(std::string_view location) { return location.substr(location.rfind('/') + 1); }

OwnFolders::OwnFolders(const iceberg::TableMetadata& metadata) {
  for (const std::string& folder : {metadata.location, metadata.data_location(""), metadata.metadata_location("")}) {
    prefixes_.push_back(normal_location(folder) + "/");
  }
}

bool OwnFolders::contain(std::string_view location) const {
  const std::string normal = normal_location(location);
  return std::ranges::any_of(prefixes_, [&](const std::string& prefix) { return normal.starts_with(prefix); });
}

void remove_empty_folders(std::string_view folder) {
  const std::string path = normal_location(folder);
  std::error_code failure;
  if (!path.starts_with('/') || !std::filesystem::is_directory(std::filesystem::symlink_status(path, failure))) {
    return;
  }
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path, failure)) {
    // Hadoop keeps a checksum beside each local file, which would outlast the file.
    if (const std::string name = entry.path().stem();
        entry.path().extension() == ".crc" && name.starts_with('.') &&
        !std::filesystem::exists(entry.path().parent_path() / name.substr(1), failure) && !failure) {
      std::filesystem::remove(entry.path(), failure);
    }
    remove_empty_folders(entry.path().string());
  }
  // It fails on a folder that is not empty.
  std::filesystem::remove(path, failure);
}

}  // namespace floeline::maintenance
